//! Which clusters may take a change now.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::api::RolloutStrategy;
use crate::render::customize::ClusterFacts;

const DEFAULT_THRESHOLD: i32 = 200;

/// A cluster that has the bundle, or should.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub cluster: &'a ClusterFacts,
    /// It has not been given what is wanted.
    pub outdated: bool,
    /// What it has been given is not ready.
    pub unavailable: bool,
    /// Nothing but the rollout holds it back.
    pub movable: bool,
    /// It is unreachable, or its values do not render.
    pub absent: bool,
}

/// A number, or a percentage rounded down.
fn amount(given: Option<&IntOrString>, default_percent: usize, total: usize) -> usize {
    match given {
        Some(IntOrString::Int(count)) => usize::try_from(*count).unwrap_or(0),
        Some(IntOrString::String(text)) => match text.strip_suffix('%') {
            Some(percent) => total * percent.parse().unwrap_or(0) / 100,
            None => text.parse().unwrap_or(0),
        },
        None => total * default_percent / 100,
    }
}

struct Partition {
    name: String,
    members: Vec<usize>,
    /// How many may be unavailable before later partitions wait.
    tolerated: usize,
}

fn partition(name: String, members: Vec<usize>, limit: Option<&IntOrString>, default_percent: usize) -> Partition {
    // Unless the limit is 100%, a partition with no cluster ready never passes: one canary is a canary.
    let is_lenient = limit.map_or(default_percent == 100, |limit| *limit == IntOrString::String("100%".into()));
    let most = members.len().saturating_sub(usize::from(!is_lenient));
    Partition { name, tolerated: amount(limit, default_percent, members.len()).min(most), members }
}

fn partitions(strategy: &RolloutStrategy, members: &[Member<'_>]) -> Vec<Partition> {
    let (mut rest, shared): (Vec<_>, _) = ((0..members.len()).collect(), strategy.max_unavailable.as_ref());
    let mut found = Vec::new();
    for (number, listed) in (1..).zip(&strategy.partitions) {
        let own = rest.extract_if(.., |index| members[*index].cluster.matches(&listed.target)).collect();
        let name = if listed.target.name.is_empty() { number.to_string() } else { listed.target.name.clone() };
        found.push(partition(name, own, listed.max_unavailable.as_ref().or(shared), 10));
    }
    let threshold = usize::try_from(strategy.auto_partition_threshold.unwrap_or(DEFAULT_THRESHOLD)).unwrap_or(0);
    let is_split = found.is_empty()
        && threshold > 0
        && rest.len() >= threshold
        && !matches!(strategy.auto_partition_size, Some(IntOrString::Int(..=0)));
    let size = if is_split { amount(strategy.auto_partition_size.as_ref(), 25, rest.len()) } else { rest.len() };
    let first = found.len() + 1;
    found.extend(
        (first..)
            .zip(rest.chunks(size.max(1)))
            .map(|(number, own)| partition(number.to_string(), own.to_vec(), shared, 100)),
    );
    found.retain(|partition| !partition.members.is_empty());
    found
}

/// For each member, why the rollout holds it back.
pub fn holds(strategy: &RolloutStrategy, members: &[Member<'_>]) -> Vec<Option<String>> {
    let mut holds = vec![None; members.len()];
    if strategy.max_unavailable.is_none() && strategy.partitions.is_empty() {
        return holds;
    }
    // A cluster that was away before the change holds up no other. One that went away after it may be its victim.
    let is_down = |index: &usize| members[*index].unavailable && !(members[*index].absent && members[*index].outdated);
    let partitions = partitions(strategy, members);
    let most_down = amount(strategy.max_unavailable.as_ref(), 100, members.len()).max(1);
    let most_failing = amount(strategy.max_unavailable_partitions.as_ref(), 0, partitions.len());
    let (mut down, mut failing) = ((0..members.len()).filter(is_down).count(), Vec::new());
    for Partition { name, members: own, tolerated } in &partitions {
        let mut down_here = own.iter().copied().filter(is_down).count();
        for &index in own.iter().filter(|index| members[**index].outdated && members[**index].movable) {
            holds[index] = if failing.len() > most_failing {
                Some(format!("the rollout waits for partition {}", failing.join(", ")))
            } else if members[index].absent {
                Some("the rollout waits for this cluster to answer".into())
            } else if members[index].unavailable {
                None
            } else if down >= most_down || down_here >= (*tolerated).max(1) {
                Some("the rollout waits for other clusters to be ready (maxUnavailable)".into())
            } else {
                (down, down_here) = (down + 1, down_here + 1);
                None
            };
        }
        let behind = own
            .iter()
            .filter(|index| is_down(index) || (members[**index].outdated && !members[**index].absent))
            .count();
        let is_untried =
            *tolerated < own.len() && own.iter().all(|index| members[*index].outdated || members[*index].unavailable);
        if failing.len() <= most_failing && (behind > *tolerated || is_untried) {
            failing.push(name.as_str());
        }
    }
    holds
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// One letter a cluster: o is old and healthy, b old and broken, a old and away; N is new and healthy, F new and failing.
    fn moved(strategy: Value, clusters: &str) -> Vec<usize> {
        let facts: Vec<_> = (0..clusters.len())
            .map(|index| ClusterFacts { name: format!("c{index}"), ..ClusterFacts::default() })
            .collect();
        let member = |(cluster, c): (_, char)| Member {
            cluster,
            outdated: c.is_lowercase(),
            unavailable: "baF".contains(c),
            movable: true,
            absent: c == 'a',
        };
        let members: Vec<_> = facts.iter().zip(clusters.chars()).map(member).collect();
        let holds = holds(&crate::testing::from_json(strategy), &members);
        (0..members.len()).filter(|index| members[*index].outdated && holds[*index].is_none()).collect()
    }

    #[test]
    fn by_default_nothing_is_held() {
        assert_eq!(moved(json!({}), "Foao"), [1, 2, 3]);
    }

    #[test]
    fn a_bad_commit_stops_at_the_canary_and_a_fix_flows_on() {
        for limit in [json!(null), json!(0), json!(1), json!("10%")] {
            let canary = || json!({"partitions": [{"clusterName": "c0", "maxUnavailable": limit}]});
            assert_eq!(moved(canary(), "ooo"), [0]);
            assert!(moved(canary(), "Foo").is_empty() && moved(canary(), "aoo").is_empty());
            assert_eq!(moved(canary(), "boo"), [0]);
            assert_eq!(moved(canary(), "Noo"), [1, 2]);
        }
    }

    #[test]
    fn max_unavailable_counts_failures_but_not_a_cluster_that_was_away() {
        assert_eq!(moved(json!({"maxUnavailable": 2}), "Fooo"), [1]);
        assert_eq!(moved(json!({"maxUnavailable": "50%"}), "oooo"), [0, 1]);
        assert_eq!(moved(json!({"maxUnavailable": 0}), "aooo"), [1]);
    }

    #[test]
    fn automatic_partitions_go_in_order_with_some_failures_tolerated() {
        let split = |tolerated| json!({"maxUnavailable": 4, "autoPartitionThreshold": 4, "autoPartitionSize": 2, "maxUnavailablePartitions": tolerated});
        assert_eq!(moved(split(0), "oooooo"), [0]);
        assert_eq!(moved(split(0), "NNoooo"), [2]);
        assert!(moved(split(0), "FFoooo").is_empty());
        assert_eq!(moved(split(1), "FFoooo"), [2]);
    }
}
