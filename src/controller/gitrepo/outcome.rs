//! What became of each Snapshot. Marking one `RolledBack` is the decision to roll back.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use super::ready::deployed;
use crate::api::{Bundle, GitRepo, Outcome, Snapshot, SnapshotStatus, duration};
use crate::controller::shared::choose::{Choice, last_healthy};
use crate::model::state::verdict_of;
use crate::runtime::status::{self, Owned};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

impl Owned for SnapshotStatus {
    type Resource = Snapshot;
    const WRITER: &str = "gitrepo";
    const FIELDS: &[&str] = &["startedAt", "outcome", "message"];
}

/// The statuses that change, and when a rollback may next fall due.
pub fn decide<'a>(
    repo: &GitRepo,
    choice: &Choice,
    snapshots: &'a [Arc<Snapshot>],
    bundles: &[Arc<Bundle>],
    now: Timestamp,
) -> (Vec<(&'a Snapshot, SnapshotStatus)>, Option<Timestamp>) {
    let (mut changes, mut recheck) = (Vec::new(), None);
    let in_force = choice.snapshot().map(|snapshot| snapshot.sequence());
    for snapshot in snapshots {
        let old = snapshot.status.clone().unwrap_or_default();
        let (outcome, message) = match (old.outcome, snapshot.refusal(&repo.spec)) {
            (Some(Outcome::Healthy), _) => continue,
            _ if Some(snapshot.sequence()) == in_force && deployed(bundles, "").is_ok() => {
                (Outcome::Healthy, String::new())
            }
            (Some(Outcome::RolledBack), _) => continue,
            (_, Some(refusal)) => (Outcome::Failed, refusal.message),
            _ if Some(snapshot.sequence()) == in_force => match rollback_due(repo, choice, snapshots, bundles) {
                Some((due, cause)) if due <= now => (Outcome::RolledBack, cause),
                later => {
                    recheck = later.map(|(due, _)| due);
                    (Outcome::Deploying, String::new())
                }
            },
            _ if Some(snapshot.sequence()) < in_force || (in_force.is_some() && old.outcome.is_some()) => {
                (Outcome::Superseded, String::new())
            }
            _ => continue,
        };
        let started_at = old.started_at.clone().or((Some(snapshot.sequence()) == in_force).then(status::now));
        let new = SnapshotStatus { started_at, outcome: Some(outcome), message };
        changes.extend((new != old).then_some((&**snapshot, new)));
    }
    (changes, recheck)
}

/// When the Snapshot in force is to be given up, and why.
fn rollback_due(
    repo: &GitRepo,
    choice: &Choice,
    snapshots: &[Arc<Snapshot>],
    bundles: &[Arc<Bundle>],
) -> Option<(Timestamp, String)> {
    let (Choice::Latest(current), Some(settings), false) = (choice, &repo.spec.auto_rollback, repo.spec.paused) else {
        return None;
    };
    let (healthy, started) = (last_healthy(snapshots, current)?, current.status.as_ref()?.started_at.as_ref()?.0);
    if let Some(failure) = current.failure(&repo.spec).filter(|failure| !failure.retry) {
        return Some((started, failure.message));
    }
    let timeout = duration(settings.timeout.as_deref()).unwrap_or(DEFAULT_TIMEOUT);
    // Going back would not help a bundle that the commit left alone.
    let is_changed = |bundle: &&Arc<Bundle>| {
        healthy.spec.bundles.iter().all(|old| old.name != bundle.name_any() || old.definition != bundle.spec.definition)
    };
    let due = |bundle: &Arc<Bundle>| {
        let (verdict, status) = (verdict_of(bundle)?, bundle.status.as_ref()?);
        // Unreachable, paused and held clusters are counted in neither field.
        let due = if status.failed { started } else { status.unhealthy_since.as_ref()?.0.max(started) + timeout };
        Some((due, format!("bundle {}: {}", bundle.name_any(), verdict.message)))
    };
    bundles.iter().filter(is_changed).filter_map(due).min()
}
