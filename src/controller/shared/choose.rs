//! Which Snapshot the Bundles should be at. Every list of Snapshots here is sorted lowest first.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::names::{run_name, split_run_name};
use crate::api::text::short;
use crate::api::{Failure, GitRepo, GitRepoSpec, Outcome, Reason, Snapshot};
use crate::model::releases::back_from;

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Latest(Arc<Snapshot>),
    Pinned(Arc<Snapshot>),
    RolledBack {
        from: Arc<Snapshot>,
        to: Arc<Snapshot>,
    },
    /// A newer release waits for a window.
    Waiting {
        running: Option<Arc<Snapshot>>,
        why: Failure,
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
            Self::Waiting { .. } | Self::Stay | Self::Hold(_) => None,
        }
    }

    /// The Snapshot whose deploy is followed. One that has started is judged even while the next must wait.
    pub fn in_force(&self) -> Option<&Snapshot> {
        if let Self::Waiting { running, .. } = self { running.as_deref() } else { self.snapshot() }
    }
}

pub fn choose(repo: &GitRepo, snapshots: &[Arc<Snapshot>]) -> Choice {
    let spec = &repo.spec;
    if !spec.pinned_snapshot.is_empty() {
        let pinned = find_pinned("pinnedSnapshot", &spec.pinned_snapshot, spec, snapshots);
        return pinned.map_or_else(Choice::Hold, Choice::Pinned);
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
    automatic_rollback(spec, snapshots, latest).unwrap_or_else(|| Choice::Latest(latest.clone()))
}

/// Returns what takes a Snapshot's place, if its release has been given up.
pub fn automatic_rollback(spec: &GitRepoSpec, snapshots: &[Arc<Snapshot>], snapshot: &Snapshot) -> Option<Choice> {
    spec.auto_rollback.as_ref()?;
    let from = rolled_back_reading(spec, snapshots, snapshot)?;
    let to = last_healthy(spec, snapshots, from)?;
    Some(Choice::RolledBack { from: from.clone(), to: to.clone() })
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
    let from = rolled_back_reading(&repo.spec, snapshots, latest).unwrap_or(latest);
    Some(Choice::RolledBack { from: from.clone(), to: to.clone() })
}

pub fn last_healthy<'a>(
    spec: &GitRepoSpec,
    snapshots: &'a [Arc<Snapshot>],
    before: &Snapshot,
) -> Option<&'a Arc<Snapshot>> {
    let earlier = snapshots.iter().filter(|snapshot| snapshot.sequence() < before.sequence());
    // Another source's bundles were not meant for the targets that are in the spec now.
    let mut of_same_origin = earlier.filter(|snapshot| snapshot.has_origin_of(before));
    of_same_origin.rfind(|snapshot| snapshot.is_known_good(spec))
}

/// Finds the Snapshot that a field of the spec names.
pub fn find_pinned(
    field: &str,
    pin: &str,
    spec: &GitRepoSpec,
    snapshots: &[Arc<Snapshot>],
) -> Result<Arc<Snapshot>, Failure> {
    let Some(pinned) = snapshots.iter().find(|snapshot| snapshot.name_any() == pin) else {
        let message = format!("spec.{field} names {pin}, which is no kept Snapshot of this GitRepo");
        return Err(Failure::permanent(Reason::PinNotFound, message));
    };
    if let Some(refusal) = pinned.refusal(spec) {
        let message = format!("the pinned Snapshot {pin} cannot be deployed: {refusal}");
        return Err(Failure::permanent(Reason::PinUnusable, message));
    }
    Ok(pinned.clone())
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

/// Finds the Snapshot whose rollback holds for the latest too. Only a forced sync tries the same bundles again.
fn rolled_back_reading<'a>(
    spec: &GitRepoSpec,
    snapshots: &'a [Arc<Snapshot>],
    latest: &Snapshot,
) -> Option<&'a Arc<Snapshot>> {
    let usable = back_from(snapshots, latest).filter(|snapshot| snapshot.refusal(spec).is_none());
    let mut since_healthy = usable.take_while(|snapshot| {
        snapshot.outcome() != Some(Outcome::Healthy)
            && snapshot.spec.force_sync_generation == latest.spec.force_sync_generation
            && (snapshot.has_origin_of(latest) || snapshot.has_bundles_of(latest))
    });
    // A pin keeps what failed off the clusters too, and lets the rest follow git.
    let is_pinned_away = |snapshot: &Snapshot| {
        let failed = snapshot.failed_bundles();
        !failed.is_empty() && failed.iter().all(|bundle| spec.pinned_bundles.contains_key(bundle))
    };
    since_healthy.find(|snapshot| {
        snapshot.outcome() == Some(Outcome::RolledBack) && latest.brings_back(snapshot) && !is_pinned_away(snapshot)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::SnapshotSpec;
    use crate::testing::{from_json, history};

    fn repo(in_force: u64) -> GitRepo {
        let spec = json!({"repo": "", "autoRollback": {}});
        from_json(json!({"metadata": {}, "spec": spec, "status": {"snapshot": format!("app-{in_force}")}}))
    }

    fn spec_of(snapshot: &mut Arc<Snapshot>) -> &mut SnapshotSpec {
        &mut Arc::make_mut(snapshot).spec
    }

    fn chosen(repo: &GitRepo, snapshots: &[Arc<Snapshot>]) -> Option<u64> {
        choose(repo, snapshots).snapshot().map(Snapshot::sequence)
    }

    #[test]
    fn an_old_snapshot_of_a_branch_that_came_back_is_not_deployed() {
        let mut snapshots = history("a:Healthy b refused");
        spec_of(&mut snapshots[1]).source = "hotfix".into();
        assert_eq!(chosen(&repo(1), &snapshots[..2]), None);
        assert_eq!(chosen(&repo(2), &snapshots), None);
    }

    #[test]
    fn a_rollback_holds_until_other_bundles_come() {
        for (words, expected) in [
            ("a:Healthy b:RolledBack", 1),
            ("a:Healthy b:RolledBack b refused b", 1),
            ("a:Healthy b:RolledBack b c", 4),
            ("a:Healthy b:RolledBack b:Healthy b", 4),
            ("a:Healthy b:RolledBack c:Healthy b", 4),
        ] {
            assert_eq!(chosen(&repo(1), &history(words)), Some(expected), "{words}");
        }
    }

    #[test]
    fn a_forced_sync_tries_a_release_again() {
        let mut snapshots = history("a:Healthy b:RolledBack b");
        spec_of(&mut snapshots[2]).force_sync_generation = 1;
        assert_eq!(chosen(&repo(1), &snapshots), Some(3));
    }

    #[test]
    fn new_credentials_neither_end_a_rollback_nor_hide_the_healthy_release() {
        let mut snapshots = history("a:Healthy b:RolledBack b c:RolledBack");
        for snapshot in &mut snapshots {
            spec_of(snapshot).origin = "same".into();
        }
        for snapshot in &mut snapshots[..2] {
            spec_of(snapshot).source = "old credentials".into();
        }
        assert_eq!(chosen(&repo(1), &snapshots[..3]), Some(1));
        assert_eq!(chosen(&repo(1), &snapshots), Some(1));
    }

    #[test]
    fn a_change_to_another_bundle_does_not_bring_back_the_one_that_failed() {
        for (later, expected) in [("bb", 1), ("b", 1), ("ca ba", 1), ("cb", 3)] {
            let mut snapshots = history(&format!("aa:Healthy ba:RolledBack {later}"));
            Arc::make_mut(&mut snapshots[1]).status.as_mut().unwrap().failed_bundles = vec!["web".into()];
            assert_eq!(chosen(&repo(1), &snapshots), Some(expected), "{later}");
        }
    }

    #[test]
    fn a_rollback_outlasts_a_mistyped_path_and_ends_for_the_rest_when_the_failed_bundle_is_pinned() {
        let mut snapshots = history("aa:Healthy ba:RolledBack refused bb");
        Arc::make_mut(&mut snapshots[1]).status.as_mut().unwrap().failed_bundles = vec!["web".into()];
        spec_of(&mut snapshots[2]).source = "mistyped".into();
        let mut repo = repo(1);
        assert_eq!(chosen(&repo, &snapshots), Some(1));
        repo.spec.pinned_bundles.insert("web".into(), "app-1".into());
        assert_eq!(chosen(&repo, &snapshots), Some(4));
    }
}
