//! Which of a source's commits a follower may deploy. Every list of Snapshots here is sorted lowest first.
//!
//! A soak runs on while newer commits replace the one that started it. Otherwise a busy source would starve its follower.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::names::{run_name, split_run_name};
use crate::api::text::wildcard;
use crate::api::{GitRepo, Outcome, Snapshot, duration};
use crate::runtime::Key;

/// Returns the GitRepo that this one follows.
pub fn source_of(follower: &GitRepo) -> Option<Key> {
    let from = &follower.spec.promotion.as_ref()?.from;
    Some(match from.split_once('/') {
        Some((namespace, name)) => Key::new(namespace, name),
        None => Key::of(follower).sibling(from),
    })
}

pub fn may_follow(follower: &GitRepo, source: &GitRepo) -> bool {
    let namespace = follower.namespace().unwrap_or_default();
    source.namespace().unwrap_or_default() == namespace
        || source.spec.follower_namespaces.iter().any(|pattern| wildcard(pattern, &namespace))
}

/// The source's Snapshots that were healthy there, and have not been rolled back.
#[derive(Default)]
pub struct Tested<'a> {
    /// These have finished their soak.
    pub qualified: Vec<&'a Arc<Snapshot>>,
    pub soaking: Vec<Soak<'a>>,
    /// The name of the newest Snapshot that has finished its soak.
    pub soaked_up_to: String,
}

pub struct Soak<'a> {
    pub snapshot: &'a Arc<Snapshot>,
    /// This is not known while the source is unhealthy.
    pub ends_at: Option<Timestamp>,
}

impl<'a> Tested<'a> {
    pub fn of(follower: &GitRepo, source: &GitRepo, snapshots: &'a [Arc<Snapshot>], now: Timestamp) -> Self {
        let soak = follower.spec.promotion.as_ref().and_then(|promotion| duration(promotion.soak.as_deref()));
        let healthy_since = source.status.as_ref().and_then(|status| status.healthy_since.as_ref());
        let end_of_soak = |snapshot: &Snapshot| Some(healthy_at(snapshot).max(healthy_since?.0) + soak?);
        let healthy_until = healthy_until(source, snapshots, now);
        let has_soaked =
            |snapshot: &Snapshot| soak.is_none() || end_of_soak(snapshot).is_some_and(|end| end <= healthy_until);

        let good: Vec<_> = snapshots.iter().filter(|snapshot| snapshot.is_tested()).collect();
        let soaked = good.iter().filter(|snapshot| has_soaked(snapshot)).map(|snapshot| snapshot.sequence());
        let soaked_up_to = soaked.chain(soaked_before(follower, source)).max();
        let (qualified, soaking): (Vec<_>, Vec<_>) =
            good.into_iter().partition(|snapshot| Some(snapshot.sequence()) <= soaked_up_to);
        Self {
            qualified,
            soaking: soaking.into_iter().map(|snapshot| Soak { snapshot, ends_at: end_of_soak(snapshot) }).collect(),
            soaked_up_to: soaked_up_to.map(|sequence| run_name(source, sequence)).unwrap_or_default(),
        }
    }

    /// `commit` may be the start of an id.
    pub fn qualified_reading(&self, commit: &str) -> Option<&'a Arc<Snapshot>> {
        self.qualified.iter().copied().rfind(|snapshot| snapshot.spec.commit.starts_with(commit))
    }

    pub fn soak_of(&self, commit: &str) -> Option<&Soak<'a>> {
        self.soaking.iter().find(|soak| soak.snapshot.spec.commit.starts_with(commit))
    }
}

/// An earlier version of Towline did not record this time.
fn healthy_at(snapshot: &Snapshot) -> Timestamp {
    let recorded = snapshot.status.as_ref().and_then(|status| status.healthy_at.clone());
    recorded.or_else(|| snapshot.creation_timestamp()).map(|time| time.0).unwrap_or_default()
}

/// While a newer commit is on its way, nothing is known beyond the last one that turned healthy.
fn healthy_until(source: &GitRepo, snapshots: &[Arc<Snapshot>], now: Timestamp) -> Timestamp {
    let in_force = source.status.as_ref().map_or("", |status| &status.snapshot);
    let healthy = snapshots.iter().filter(|snapshot| snapshot.outcome() == Some(Outcome::Healthy));
    let times = healthy.map(|snapshot| if snapshot.name_any() == in_force { now } else { healthy_at(snapshot) });
    times.max().unwrap_or_default()
}

/// What status says may be of another source, or of an earlier GitRepo of the same name.
fn soaked_before(follower: &GitRepo, source: &GitRepo) -> Option<u64> {
    let name = &follower.status.as_ref()?.promotion.as_ref()?.soaked_up_to;
    let (_, sequence) = split_run_name(name)?;
    (run_name(source, sequence) == *name).then_some(sequence)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use serde_json::json;

    use super::*;
    use crate::testing::{from_json, history};

    fn minute(number: u64) -> Timestamp {
        Timestamp::from_second(60 * number.cast_signed()).unwrap()
    }

    /// Snapshot N turned healthy in minute N, if it did, and the last is in force. The soak takes ten minutes.
    fn qualified(words: &str, healthy_since: Option<u64>, soaked_before: Option<u64>, now: u64) -> Vec<u64> {
        let mut snapshots = history(words);
        for snapshot in &mut snapshots {
            let time = Time(minute(snapshot.sequence()));
            Arc::make_mut(snapshot).status.get_or_insert_default().healthy_at = Some(time);
        }
        let status =
            json!({"snapshot": snapshots.last().unwrap().name_any(), "healthySince": healthy_since.map(minute)});
        let source = from_json(json!({"metadata": {"name": "dev"}, "spec": {"repo": ""}, "status": status}));
        let spec = json!({"repo": "", "promotion": {"from": "dev", "soak": "10m"}});
        let status =
            json!({"promotion": {"soakedUpTo": soaked_before.map(|n| run_name(&source, n)).unwrap_or_default()}});
        let follower = from_json(json!({"metadata": {}, "spec": spec, "status": status}));
        Tested::of(&follower, &source, &snapshots, minute(now)).qualified.iter().map(|one| one.sequence()).collect()
    }

    #[test]
    fn a_soak_ends_on_time_and_starts_again_after_trouble() {
        assert_eq!(qualified("a:Healthy", Some(0), None, 10), [0; 0]);
        assert_eq!(qualified("a:Healthy", Some(0), None, 11), [1]);
        assert_eq!(qualified("a:Healthy", None, None, 99), [0; 0]);
        assert_eq!(qualified("a:Healthy", Some(5), None, 14), [0; 0]);
        assert_eq!(qualified("a:Healthy", Some(5), None, 15), [1]);
    }

    #[test]
    fn a_finished_soak_is_not_forgotten() {
        assert_eq!(qualified("a:Healthy b:Healthy", None, Some(1), 99), [1]);
    }

    #[test]
    fn a_busy_source_starves_nobody_and_a_stuck_one_vouches_for_nothing() {
        let busy = format!("{}z:Deploying", "a:Healthy b:Healthy ".repeat(6));
        assert_eq!(qualified(&busy, Some(0), None, 13), [1, 2]);
        assert_eq!(qualified("a:Healthy b:Deploying", Some(0), None, 99), [0; 0]);
        assert_eq!(qualified("a:Healthy b:RolledBack c:Superseded d:Healthy", Some(0), None, 99), [1, 4]);
    }

    #[test]
    fn another_namespace_needs_consent() {
        let repo = |namespace, followers: &[&str]| -> GitRepo {
            from_json(
                json!({"metadata": {"namespace": namespace}, "spec": {"repo": "", "followerNamespaces": followers}}),
            )
        };
        for (namespace, followers, expected) in [("dev", "", true), ("prod", "", false), ("prod-eu", "prod-*", true)] {
            assert_eq!(may_follow(&repo(namespace, &[]), &repo("dev", &[followers])), expected, "{namespace}");
        }
    }
}
