//! Which clusters may take a change now.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::api::RolloutStrategy;
use crate::render::customize::ClusterFacts;

const DEFAULT_AUTO_PARTITION_THRESHOLD: i32 = 200;
const DEFAULT_AUTO_PARTITION_PERCENT: usize = 25;
/// How much of a listed partition may be unavailable by default.
const DEFAULT_LISTED_UNAVAILABLE_PERCENT: usize = 10;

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
    pub away: bool,
}

impl Member<'_> {
    /// A cluster that was away before the change holds up no other. One that went away after it may be its victim.
    fn is_down(&self) -> bool {
        self.unavailable && !(self.away && self.outdated)
    }

    fn is_behind(&self) -> bool {
        self.is_down() || (self.outdated && !self.away)
    }

    fn has_proved_the_change(&self) -> bool {
        !self.outdated && !self.unavailable
    }
}

/// Returns, for each member, why the rollout holds it back.
pub fn holds(strategy: &RolloutStrategy, members: &[Member<'_>]) -> Vec<Option<String>> {
    let no_holds = vec![None; members.len()];
    if strategy.max_unavailable.is_none() && strategy.partitions.is_empty() {
        return no_holds;
    }
    let partitions = partitions(strategy, members);
    let max_unready_partitions = amount(strategy.max_unavailable_partitions.as_ref(), 0, partitions.len());
    let mut rollout = Rollout {
        members,
        holds: no_holds,
        down: members.iter().filter(|member| member.is_down()).count(),
        max_down: amount(strategy.max_unavailable.as_ref(), 100, members.len()).max(1),
    };
    let mut unready_partitions = Vec::new();
    for partition in &partitions {
        if unready_partitions.len() > max_unready_partitions {
            rollout.hold_all(partition, &format!("the rollout waits for partition {}", unready_partitions.join(", ")));
            continue;
        }
        rollout.advance(partition);
        if !partition.is_ready(members) {
            unready_partitions.push(partition.name.as_str());
        }
    }
    rollout.holds
}

struct Rollout<'a> {
    members: &'a [Member<'a>],
    holds: Vec<Option<String>>,
    /// How many clusters are down, or have been let go ahead and may soon be.
    down: usize,
    max_down: usize,
}

impl Rollout<'_> {
    fn hold_all(&mut self, partition: &Partition, why: &str) {
        for position in partition.waiting(self.members) {
            self.holds[position] = Some(why.to_owned());
        }
    }

    /// Lets as many of a partition's clusters go ahead as the limits allow, and holds the others.
    fn advance(&mut self, partition: &Partition) {
        let mut down_here = partition.members(self.members).filter(|member| member.is_down()).count();
        let max_down_here = partition.tolerated.max(1);
        for position in partition.waiting(self.members) {
            let member = &self.members[position];
            if member.away {
                self.holds[position] = Some("the rollout waits for this cluster to answer".into());
            } else if member.unavailable {
                // The cluster is down already, so the change costs nothing and may be its fix.
            } else if self.down >= self.max_down || down_here >= max_down_here {
                self.holds[position] = Some("the rollout waits for other clusters to be ready (maxUnavailable)".into());
            } else {
                self.down += 1;
                down_here += 1;
            }
        }
    }
}

struct Partition {
    name: String,
    /// The positions of its clusters among all members.
    positions: Vec<usize>,
    /// How many may be unavailable before later partitions wait.
    tolerated: usize,
}

impl Partition {
    fn new(name: String, positions: Vec<usize>, limit: Option<&IntOrString>, default_percent: usize) -> Self {
        let size = positions.len();
        let tolerates_all = match limit {
            Some(limit) => *limit == IntOrString::String("100%".into()),
            None => default_percent == 100,
        };
        // Unless the limit is 100%, a partition with no cluster ready never passes: one canary is a canary.
        let most = if tolerates_all { size } else { size.saturating_sub(1) };
        Self { name, positions, tolerated: amount(limit, default_percent, size).min(most) }
    }

    fn members<'a>(&self, all: &'a [Member<'a>]) -> impl Iterator<Item = &'a Member<'a>> {
        self.positions.iter().map(move |position| &all[*position])
    }

    /// Returns the positions of the clusters that wait for the rollout alone.
    fn waiting(&self, all: &[Member<'_>]) -> impl Iterator<Item = usize> {
        self.positions.iter().copied().filter(move |position| all[*position].outdated && all[*position].movable)
    }

    fn is_ready(&self, all: &[Member<'_>]) -> bool {
        let behind = self.members(all).filter(|member| member.is_behind()).count();
        let needs_no_proof = self.tolerated >= self.positions.len();
        behind <= self.tolerated && (needs_no_proof || self.members(all).any(Member::has_proved_the_change))
    }
}

/// Returns the listed partitions, and then automatic ones for the other clusters.
fn partitions(strategy: &RolloutStrategy, members: &[Member<'_>]) -> Vec<Partition> {
    let shared_limit = strategy.max_unavailable.as_ref();
    let mut unlisted: Vec<_> = (0..members.len()).collect();
    let mut partitions = Vec::new();
    for listed in &strategy.partitions {
        let target = &listed.target;
        let positions = unlisted.extract_if(.., |position| members[*position].cluster.matches(target)).collect();
        let number = partitions.len() + 1;
        let name = if target.name.is_empty() { number.to_string() } else { target.name.clone() };
        let limit = listed.max_unavailable.as_ref().or(shared_limit);
        partitions.push(Partition::new(name, positions, limit, DEFAULT_LISTED_UNAVAILABLE_PERCENT));
    }
    for positions in unlisted.chunks(auto_partition_size(strategy, unlisted.len()).max(1)) {
        let number = partitions.len() + 1;
        partitions.push(Partition::new(number.to_string(), positions.to_vec(), shared_limit, 100));
    }
    partitions.retain(|partition| !partition.positions.is_empty());
    partitions
}

fn auto_partition_size(strategy: &RolloutStrategy, clusters: usize) -> usize {
    let threshold = strategy.auto_partition_threshold.unwrap_or(DEFAULT_AUTO_PARTITION_THRESHOLD);
    let threshold = usize::try_from(threshold).unwrap_or(0);
    let is_switched_off = threshold == 0 || matches!(strategy.auto_partition_size, Some(IntOrString::Int(..=0)));
    if is_switched_off || !strategy.partitions.is_empty() || clusters < threshold {
        return clusters;
    }
    amount(strategy.auto_partition_size.as_ref(), DEFAULT_AUTO_PARTITION_PERCENT, clusters)
}

/// Reads a number, or a percentage of `total` rounded down.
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::from_json;

    /// `o` is old and healthy, `b` old and broken, `a` old and away; `N` is new and healthy, `F` new and failing.
    fn member(cluster: &ClusterFacts, letter: char) -> Member<'_> {
        Member {
            cluster,
            outdated: letter.is_lowercase(),
            unavailable: "baF".contains(letter),
            movable: true,
            away: letter == 'a',
        }
    }

    /// Returns the positions of the clusters that may take the change. Each letter stands for one cluster.
    fn moved(strategy: Value, letters: &str) -> Vec<usize> {
        let cluster = |position| ClusterFacts { name: format!("c{position}"), ..ClusterFacts::default() };
        let clusters: Vec<_> = (0..letters.len()).map(cluster).collect();
        let members: Vec<_> =
            clusters.iter().zip(letters.chars()).map(|(cluster, letter)| member(cluster, letter)).collect();
        let holds = holds(&from_json(strategy), &members);
        (0..members.len()).filter(|position| members[*position].outdated && holds[*position].is_none()).collect()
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
