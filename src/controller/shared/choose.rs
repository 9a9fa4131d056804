//! Which Snapshot the Bundles should be at.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::names::split_run_name;
use crate::api::{Failure, GitRepo, Outcome, Reason, Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Latest(Arc<Snapshot>),
    Pinned(Arc<Snapshot>),
    RolledBack {
        from: Arc<Snapshot>,
        to: Arc<Snapshot>,
    },
    /// There is nothing to move to yet.
    Stay,
    /// Nothing may move.
    Hold(Failure),
}

impl Choice {
    pub fn snapshot(&self) -> Option<&Arc<Snapshot>> {
        match self {
            Self::Latest(snapshot) | Self::Pinned(snapshot) | Self::RolledBack { to: snapshot, .. } => Some(snapshot),
            Self::Stay | Self::Hold(_) => None,
        }
    }
}

pub fn last_healthy<'a>(snapshots: &'a [Arc<Snapshot>], before: &Snapshot) -> Option<&'a Arc<Snapshot>> {
    // Another source's bundles were not meant for the targets that are in the spec now.
    let mut earlier = snapshots
        .iter()
        .filter(|snapshot| snapshot.sequence() < before.sequence() && snapshot.spec.source == before.spec.source);
    earlier.rfind(|snapshot| snapshot.outcome() == Some(Outcome::Healthy))
}

/// `snapshots` are lowest first.
pub fn choose(repo: &GitRepo, snapshots: &[Arc<Snapshot>]) -> Choice {
    let (spec, pin) = (&repo.spec, &repo.spec.pinned_snapshot);
    if !pin.is_empty() {
        let Some(pinned) = snapshots.iter().find(|snapshot| snapshot.name_any() == *pin) else {
            return Choice::Hold(Failure::permanent(
                Reason::PinNotFound,
                format!("spec.pinnedSnapshot names {pin}, which is no kept Snapshot of this GitRepo"),
            ));
        };
        let refusal = pinned.refusal(spec).map(|refusal| {
            Failure::permanent(Reason::PinUnusable, format!("the pinned Snapshot {pin} cannot be deployed: {refusal}"))
        });
        return refusal.map_or_else(|| Choice::Pinned(pinned.clone()), Choice::Hold);
    }
    // Only since the source last changed: after main, hotfix and main again, the old main is not deployed.
    let source = spec.source().digest();
    let recent = || snapshots.iter().rev().take_while(|snapshot| snapshot.spec.source == source);
    let in_force =
        repo.status.as_ref().and_then(|status| split_run_name(&status.snapshot)).map_or(0, |(_, sequence)| sequence);
    let Some(latest) =
        recent().find(|snapshot| snapshot.refusal(spec).is_none()).filter(|latest| latest.sequence() >= in_force)
    else {
        return Choice::Stay;
    };
    // A Job that read the same commit again, by itself, brings nothing newer.
    let is_same = |other: &&Arc<Snapshot>| {
        (&other.spec.commit, other.spec.force_sync_generation)
            == (&latest.spec.commit, latest.spec.force_sync_generation)
    };
    let mut readings = recent().skip_while(|snapshot| snapshot.sequence() > latest.sequence()).take_while(is_same);
    let condemned = readings
        .find(|snapshot| snapshot.outcome() == Some(Outcome::RolledBack))
        .filter(|_| spec.auto_rollback.is_some());
    match condemned.and_then(|from| Some((from.clone(), last_healthy(snapshots, from)?.clone()))) {
        Some((from, to)) => Choice::RolledBack { from, to },
        None => Choice::Latest(latest.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::from_json;

    fn repo(branch: &str, in_force: u64) -> GitRepo {
        let spec = json!({"repo": "r", "branch": branch, "autoRollback": {}});
        from_json(json!({"metadata": {}, "spec": spec, "status": {"snapshot": format!("a-{in_force}")}}))
    }

    fn chosen(repo: &GitRepo, readings: &[(&str, &str, Value)]) -> Option<u64> {
        let snapshot = |(number, (branch, commit, outcome)): (u64, &(&str, &str, Value))| {
            let spec = json!({"commit": commit, "source": self::repo(branch, 0).spec.source().digest(), "error": (*outcome == "Failed").then(|| json!({}))});
            Arc::new(from_json(
                json!({"metadata": {"name": format!("a-{number}")}, "spec": spec, "status": {"outcome": outcome}}),
            ))
        };
        choose(repo, &(1..).zip(readings).map(snapshot).collect::<Vec<_>>())
            .snapshot()
            .map(|snapshot| snapshot.sequence())
    }

    #[test]
    fn an_old_snapshot_of_a_branch_that_came_back_is_not_deployed() {
        let history = [("main", "a", json!("Healthy")), ("hotfix", "b", json!(null)), ("main", "c", json!("Failed"))];
        assert_eq!(chosen(&repo("main", 1), &history[..2]), None);
        assert_eq!(chosen(&repo("main", 2), &history), None);
    }

    #[test]
    fn a_rollback_holds_until_another_commit_comes() {
        let history = [
            ("main", "a", json!("Healthy")),
            ("main", "b", json!("RolledBack")),
            ("main", "b", json!(null)),
            ("main", "c", json!(null)),
        ];
        assert_eq!(chosen(&repo("main", 2), &history[..2]), Some(1));
        assert_eq!(chosen(&repo("main", 1), &history[..3]), Some(1));
        assert_eq!(chosen(&repo("main", 1), &history), Some(4));
    }
}
