//! Which Snapshot the Bundles should be at. Every list of Snapshots here is sorted lowest first.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::names::{run_name, split_run_name};
use crate::api::text::short;
use crate::api::{Failure, GitRepo, GitRepoSpec, Outcome, Reason, Snapshot};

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
    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Latest(snapshot) | Self::Pinned(snapshot) | Self::RolledBack { to: snapshot, .. } => Some(snapshot),
            Self::Stay | Self::Hold(_) => None,
        }
    }
}

pub fn choose(repo: &GitRepo, snapshots: &[Arc<Snapshot>]) -> Choice {
    let spec = &repo.spec;
    if !spec.pinned_snapshot.is_empty() {
        return choose_pinned(spec, snapshots);
    }
    let recent = since_source_changed(spec, snapshots);
    let Some(latest) = recent.iter().rfind(|snapshot| snapshot.refusal(spec).is_none()) else { return Choice::Stay };
    if latest.sequence() < sequence_in_force(repo).unwrap_or(0) {
        return Choice::Stay;
    }
    if may_be_outdated(repo, latest) && snapshots.last().is_some_and(|highest| is_restored(repo, highest)) {
        return Choice::Stay;
    }
    if let Some(choice) = restored_rollback(repo, snapshots, latest) {
        return choice;
    }
    if spec.auto_rollback.is_some()
        && let Some(from) = rolled_back_reading(recent, latest)
        && let Some(to) = last_healthy(snapshots, from)
    {
        return Choice::RolledBack { from: from.clone(), to: to.clone() };
    }
    Choice::Latest(latest.clone())
}

fn is_restored(repo: &GitRepo, snapshot: &Snapshot) -> bool {
    snapshot.sequence() <= repo.checkpoint().restored_up_to
}

/// Snapshots are restored in any order, and git may have moved on. So the highest of them need not be what runs.
pub fn may_be_outdated(repo: &GitRepo, snapshot: &Snapshot) -> bool {
    let is_polled = repo.status.as_ref().is_some_and(|status| status.commit == snapshot.spec.commit);
    is_restored(repo, snapshot) && !is_polled && sequence_in_force(repo) != Some(snapshot.sequence())
}

/// A rollback holds after a restore, even if the Snapshots that tell of it have not come back.
fn restored_rollback(repo: &GitRepo, snapshots: &[Arc<Snapshot>], latest: &Arc<Snapshot>) -> Option<Choice> {
    repo.spec.auto_rollback.as_ref()?;
    let checkpoint = repo.checkpoint();
    let rolled_back = checkpoint.rolled_back.filter(|rolled_back| rolled_back.to <= checkpoint.restored_up_to)?;
    if rolled_back != latest.as_rolled_back_to(rolled_back.to) || latest.outcome() == Some(Outcome::Healthy) {
        return None;
    }
    let Some(to) = snapshots.iter().find(|snapshot| snapshot.sequence() == rolled_back.to) else {
        let message = format!(
            "commit {} was rolled back to Snapshot {}, which has not been restored; push a fix, or use `towline sync --force`",
            short(&latest.spec.commit),
            run_name(repo, rolled_back.to)
        );
        return Some(Choice::Hold(Failure::permanent(Reason::RolledBack, message)));
    };
    let from = rolled_back_reading(snapshots, latest).unwrap_or(latest);
    Some(Choice::RolledBack { from: from.clone(), to: to.clone() })
}

pub fn last_healthy<'a>(snapshots: &'a [Arc<Snapshot>], before: &Snapshot) -> Option<&'a Arc<Snapshot>> {
    let earlier = snapshots.iter().filter(|snapshot| snapshot.sequence() < before.sequence());
    // Another source's bundles were not meant for the targets that are in the spec now.
    let mut of_same_source = earlier.filter(|snapshot| snapshot.spec.source == before.spec.source);
    of_same_source.rfind(|snapshot| snapshot.outcome() == Some(Outcome::Healthy))
}

fn choose_pinned(spec: &GitRepoSpec, snapshots: &[Arc<Snapshot>]) -> Choice {
    let pin = &spec.pinned_snapshot;
    let Some(pinned) = snapshots.iter().find(|snapshot| snapshot.name_any() == *pin) else {
        let message = format!("spec.pinnedSnapshot names {pin}, which is no kept Snapshot of this GitRepo");
        return Choice::Hold(Failure::permanent(Reason::PinNotFound, message));
    };
    if let Some(refusal) = pinned.refusal(spec) {
        let message = format!("the pinned Snapshot {pin} cannot be deployed: {refusal}");
        return Choice::Hold(Failure::permanent(Reason::PinUnusable, message));
    }
    Choice::Pinned(pinned.clone())
}

/// Only these Snapshots count: after main, hotfix and main again, the old main is not deployed.
fn since_source_changed<'a>(spec: &GitRepoSpec, snapshots: &'a [Arc<Snapshot>]) -> &'a [Arc<Snapshot>] {
    let source = spec.source().digest();
    match snapshots.iter().rposition(|snapshot| snapshot.spec.source != source) {
        Some(last_of_other_source) => &snapshots[last_of_other_source + 1..],
        None => snapshots,
    }
}

fn sequence_in_force(repo: &GitRepo) -> Option<u64> {
    let (_, sequence) = split_run_name(&repo.status.as_ref()?.snapshot)?;
    Some(sequence)
}

/// Finds a reading of the latest commit that was rolled back.
/// A Job that read the same commit again, by itself, brings nothing newer.
fn rolled_back_reading<'a>(snapshots: &'a [Arc<Snapshot>], latest: &Snapshot) -> Option<&'a Arc<Snapshot>> {
    snapshots
        .iter()
        .rev()
        .skip_while(|snapshot| snapshot.sequence() > latest.sequence())
        .take_while(|snapshot| reads_the_same(snapshot, latest))
        .find(|snapshot| snapshot.outcome() == Some(Outcome::RolledBack))
}

fn reads_the_same(one: &Snapshot, other: &Snapshot) -> bool {
    one.spec.commit == other.spec.commit && one.spec.force_sync_generation == other.spec.force_sync_generation
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    fn repo(branch: &str, in_force: u64) -> GitRepo {
        let spec = json!({"repo": "r", "branch": branch, "autoRollback": {}});
        from_json(json!({"metadata": {}, "spec": spec, "status": {"snapshot": format!("a-{in_force}")}}))
    }

    fn snapshot(number: u64, branch: &str, commit: &str, outcome: Option<Outcome>) -> Arc<Snapshot> {
        let source = repo(branch, 0).spec.source().digest();
        let error = (outcome == Some(Outcome::Failed)).then(|| json!({}));
        Arc::new(from_json(json!({
            "metadata": {"name": format!("a-{number}")},
            "spec": {"commit": commit, "source": source, "error": error},
            "status": {"outcome": outcome},
        })))
    }

    fn chosen(repo: &GitRepo, snapshots: &[Arc<Snapshot>]) -> Option<u64> {
        choose(repo, snapshots).snapshot().map(Snapshot::sequence)
    }

    #[test]
    fn an_old_snapshot_of_a_branch_that_came_back_is_not_deployed() {
        let history = [
            snapshot(1, "main", "a", Some(Outcome::Healthy)),
            snapshot(2, "hotfix", "b", None),
            snapshot(3, "main", "c", Some(Outcome::Failed)),
        ];
        assert_eq!(chosen(&repo("main", 1), &history[..2]), None);
        assert_eq!(chosen(&repo("main", 2), &history), None);
    }

    #[test]
    fn a_rollback_holds_until_another_commit_comes() {
        let history = [
            snapshot(1, "main", "a", Some(Outcome::Healthy)),
            snapshot(2, "main", "b", Some(Outcome::RolledBack)),
            snapshot(3, "main", "b", None),
            snapshot(4, "main", "c", None),
        ];
        assert_eq!(chosen(&repo("main", 2), &history[..2]), Some(1));
        assert_eq!(chosen(&repo("main", 1), &history[..3]), Some(1));
        assert_eq!(chosen(&repo("main", 1), &history), Some(4));
    }
}
