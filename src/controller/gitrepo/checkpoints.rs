//! Keeps in annotations what a GitRepo and its Snapshots need after a restore from backup.

use std::sync::Arc;

use serde_json::Value;

use crate::api::checkpoint::{RepoCheckpoint, patch_for};
use crate::api::names::identity_patch;
use crate::api::{GitRepo, Outcome, Snapshot, SnapshotStatus};
use crate::controller::shared::choose::{Choice, choose};

/// Snapshot numbers are reserved this many at a time.
const BLOCK: u64 = 100;

/// The merge patch that brings a GitRepo's annotations up to date, if they are not.
pub fn repo_patch(repo: &GitRepo, snapshots: &[Arc<Snapshot>]) -> Option<Value> {
    let stored = repo.checkpoint();
    let highest = snapshots.last().map_or(0, |highest| highest.sequence()).max(stored.restored_up_to);
    let reserved = stored.reserved.max(highest.saturating_add(BLOCK / 2).next_multiple_of(BLOCK));
    let rolled_back = match choose(repo, snapshots) {
        Choice::RolledBack { to, .. } => {
            let latest = snapshots.iter().rfind(|snapshot| snapshot.refusal(&repo.spec).is_none());
            latest.map(|latest| latest.as_rolled_back_to(to.sequence()))
        }
        Choice::Latest(_) => None,
        _ => stored.rolled_back.clone(),
    };
    let mut patch = patch_for(repo, &RepoCheckpoint { reserved, rolled_back, ..stored })?;
    json_patch::merge(&mut patch, &identity_patch(repo));
    Some(patch)
}

/// The merge patch that keeps a Snapshot's status, if later decisions rest on that.
pub fn snapshot_patch(snapshot: &Snapshot, status: &SnapshotStatus) -> Option<Value> {
    let is_lasting = matches!(status.outcome, Some(Outcome::Healthy | Outcome::RolledBack));
    patch_for(snapshot, status).filter(|_| is_lasting || snapshot.checkpoint().is_some())
}
