//! How far a GitRepo's commit has come on its way from the remote to the clusters.

use std::sync::Arc;

use kube::{Client, ResourceExt};
use serde::Serialize;

use super::history::RepoHistory;
use super::logs::is_rendering;
use super::lookup;
use super::queue::{QueuePosition, queue_position};
use super::readiness::Readiness;
use crate::api::condition::{self, FETCHED, GIT_POLLING, PODS_READY, STALLED, Verdict};
use crate::api::names::{DEPLOY_NOW_ANNOTATION, POLL_ANNOTATION};
use crate::api::text::short;
use crate::api::{Bundle, GitRepo, Reason, Snapshot};
use crate::model::state::lasting_failure;

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SyncStage {
    /// No new commit is deployed until the pin is released.
    Pinned {
        snapshot: String,
    },
    Polling,
    /// The ref is not known to contain the wanted commit yet.
    WaitingForCommit {
        wanted: String,
        actual: String,
    },
    Retrying {
        message: String,
    },
    Queued(QueuePosition),
    WaitingForKueue {
        message: String,
    },
    StartingJob,
    Cloning,
    Rendering,
    /// The commit has a Snapshot, but the Bundles have not been moved to it.
    Published,
    WaitingForWindow {
        message: String,
    },
    Deploying {
        ready: u32,
        desired: u32,
        problem: Option<String>,
    },
    Healthy {
        commit: String,
        summary: String,
    },
    /// Waiting any longer is of no use.
    Failed {
        message: String,
    },
}

impl SyncStage {
    /// Whether the commit in status is the one that the sync is about.
    pub fn knows_its_commit(&self) -> bool {
        !matches!(self, Self::Pinned { .. } | Self::Polling | Self::WaitingForCommit { .. })
    }
}

/// `wanted_commit` may be a prefix, and a later commit that contains it counts too. Without one, whatever the ref is at will do.
pub async fn sync_stage(client: &Client, repo: &GitRepo, wanted_commit: Option<&str>) -> kube::Result<SyncStage> {
    let mut stage = stage_from_status(repo, wanted_commit);
    if let Some(SyncStage::WaitingForCommit { wanted, actual }) = &stage {
        let snapshots: Vec<Snapshot> = lookup::runs(client, repo).await?;
        let contains_it = |commit: &str| snapshots.iter().any(|one| one.spec.commit == commit && one.contains(wanted));
        if contains_it(actual) {
            stage = stage_from_status(repo, None);
        }
    }
    if let Some(stage) = stage {
        return Ok(stage);
    }
    if !is_true(repo, FETCHED) {
        return Ok(job_stage(client, repo).await);
    }
    let history = RepoHistory::of(client, repo.clone()).await?;
    if let Some(stage) = stage_beside_pinned_bundles(&history, wanted_commit) {
        return Ok(stage);
    }
    let bundles: Vec<Bundle> = lookup::owned(client, repo).await?;
    Ok(deploy_stage(repo, &history.snapshots, &bundles))
}

/// Once a requested poll has been answered and its commit read, says whether that went well, or why not.
pub fn head_is_read(repo: &GitRepo) -> Option<Result<(), String>> {
    if repo.annotations().contains_key(POLL_ANNOTATION) {
        return None;
    }
    let fetched = current(repo, FETCHED)?;
    Some(if fetched.status? { Ok(()) } else { Err(fetched.message) })
}

/// The rest follows git, so a commit succeeds unless it has changed a bundle that is pinned.
fn stage_beside_pinned_bundles(history: &RepoHistory, wanted_commit: Option<&str>) -> Option<SyncStage> {
    let repo = &history.repo;
    let head = history.snapshots.last().filter(|head| lookup::is_in_force(repo, head))?;
    if repo.spec.pinned_bundles.is_empty() || !Readiness::of_repo(repo).is_ready {
        return None;
    }
    let first_with_it = wanted_commit.and_then(|commit| history.snapshots.iter().find(|one| one.contains(commit)));
    let reading = first_with_it.unwrap_or(head);
    let is_held_back = |name: &&String| {
        let pinned = repo.spec.pinned_bundles.get(*name).and_then(|pin| history.named(pin));
        pinned
            .is_some_and(|pinned| pinned.sequence() < reading.sequence() && pinned.bundle(name) != reading.bundle(name))
    };
    if let Some(bundle) = history.changed_by(reading).iter().find(is_held_back) {
        let advice = format!("`towline unpin {}` releases it", repo.name_any());
        return Some(SyncStage::Failed { message: format!("the rest is deployed, but {bundle} is pinned; {advice}") });
    }
    let summary = repo.status.as_ref()?.summary.display.clone();
    Some(SyncStage::Healthy { commit: head.spec.commit.clone(), summary })
}

/// Returns the stage if the GitRepo alone tells it.
fn stage_from_status(repo: &GitRepo, wanted_commit: Option<&str>) -> Option<SyncStage> {
    if !repo.spec.pinned_snapshot.is_empty() {
        return Some(SyncStage::Pinned { snapshot: repo.spec.pinned_snapshot.clone() });
    }
    // Until the request is gone, status speaks of an earlier poll.
    if repo.annotations().contains_key(POLL_ANNOTATION) {
        return Some(SyncStage::Polling);
    }
    let Some(polling) = current(repo, GIT_POLLING) else { return Some(SyncStage::Polling) };
    let Some(fetched) = current(repo, FETCHED) else { return Some(SyncStage::Polling) };
    if polling.status == Some(false) {
        return Some(SyncStage::Failed { message: polling.message });
    }
    let status = repo.status.clone().unwrap_or_default();
    if let Some(wanted) = wanted_commit
        && !status.commit.starts_with(wanted)
    {
        return Some(SyncStage::WaitingForCommit { wanted: wanted.to_owned(), actual: status.commit });
    }
    let is_deployed = status.deployed_commit == status.commit && repo.spec.pinned_bundles.is_empty();
    if Readiness::of_repo(repo).is_ready && fetched.is_true() && is_deployed {
        return Some(SyncStage::Healthy { commit: status.commit, summary: status.summary.display });
    }
    if is_true(repo, STALLED) {
        return Some(SyncStage::Failed { message: fetched.message });
    }
    None
}

/// Returns the stage of a commit that no Job has published yet.
async fn job_stage(client: &Client, repo: &GitRepo) -> SyncStage {
    let position = queue_position(client, repo).await;
    if let Some(fetched) = current(repo, FETCHED)
        && fetched.status == Some(false)
    {
        return SyncStage::Retrying { message: fetched.message };
    }
    if let Some(position) = position {
        return SyncStage::Queued(position);
    }
    let readiness = Readiness::of_repo(repo);
    if readiness.reason == Reason::WaitingForKueue {
        return SyncStage::WaitingForKueue { message: readiness.message };
    }
    if !is_true(repo, PODS_READY) {
        return SyncStage::StartingJob;
    }
    if is_rendering(client, repo).await { SyncStage::Rendering } else { SyncStage::Cloning }
}

/// Returns the stage of a commit that a Job has published.
fn deploy_stage(repo: &GitRepo, snapshots: &[Arc<Snapshot>], bundles: &[Bundle]) -> SyncStage {
    let status = repo.status.clone().unwrap_or_default();
    let readiness = Readiness::of_repo(repo);
    let is_in_force = snapshots.last().is_some_and(|newest| lookup::is_in_force(repo, newest));
    let has_failed = match &readiness.reason {
        Reason::RolledBack => readiness.message.starts_with(&format!("commit {}", short(&status.commit))),
        Reason::Paused => repo.spec.paused && (is_in_force || !repo.spec.windows.is_empty()),
        // A request to deploy now is there until it has been carried out.
        Reason::WindowClosed if !repo.annotations().contains_key(DEPLOY_NOW_ANNOTATION) => {
            return SyncStage::WaitingForWindow { message: readiness.message };
        }
        Reason::InvalidWindow => !repo.annotations().contains_key(DEPLOY_NOW_ANNOTATION),
        reason => reason.ends_a_sync(),
    };
    if has_failed {
        return SyncStage::Failed { message: readiness.message };
    }
    if !is_in_force {
        return SyncStage::Published;
    }
    // The GitRepo's own message may still be the one from before the failure.
    if !is_routine(&readiness.reason)
        && let Some(Verdict { message, .. }) = bundles.iter().find_map(lasting_failure)
    {
        return SyncStage::Failed { message };
    }
    let problem = if is_routine(&readiness.reason) { None } else { Some(readiness.message) };
    SyncStage::Deploying { ready: status.summary.ready, desired: status.summary.desired_ready, problem }
}

fn is_routine(reason: &Reason) -> bool {
    reason.is_under_way() || *reason == Reason::Deployed
}

fn current(repo: &GitRepo, condition_type: &str) -> Option<Verdict> {
    condition::current(repo.conditions(), condition_type, repo.metadata.generation)
}

fn is_true(repo: &GitRepo, condition_type: &str) -> bool {
    current(repo, condition_type).is_some_and(|verdict| verdict.is_true())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::condition::READY;
    use crate::api::{BundleSpec, BundleStatus, SnapshotSpec};
    use crate::testing::from_json;

    const COMMIT: &str = "abcdef0123";

    /// A GitRepo whose commit is deployed and healthy, but for the patch.
    fn repo(patch: &Value) -> GitRepo {
        let condition = |condition_type| {
            json!({
                "type": condition_type, "status": "True", "reason": "Deployed", "message": condition_type,
                "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
            })
        };
        let mut repo = json!({
            "metadata": {"name": "web", "generation": 1},
            "spec": {"repo": "https://example.com/web"},
            "status": {
                "commit": COMMIT, "deployedCommit": COMMIT, "snapshot": "web-1",
                "summary": {"ready": 1, "desiredReady": 2, "display": "1/2"},
                "conditions": ([GIT_POLLING, FETCHED, READY, STALLED].map(condition)),
            },
        });
        json_patch::merge(&mut repo, patch);
        with_status(from_json(repo), STALLED, "False")
    }

    fn with_status(mut repo: GitRepo, condition_type: &str, status: &str) -> GitRepo {
        condition_mut(&mut repo, condition_type).status = status.into();
        repo
    }

    fn condition_mut<'a>(repo: &'a mut GitRepo, condition_type: &str) -> &'a mut condition::Condition {
        let conditions = &mut repo.status.as_mut().unwrap().conditions;
        conditions.iter_mut().find(|condition| condition.type_ == condition_type).unwrap()
    }

    fn not_ready(reason: &Reason, message: &str) -> GitRepo {
        let mut repo = with_status(repo(&json!({})), READY, "False");
        let ready = condition_mut(&mut repo, READY);
        ready.reason = reason.to_string();
        ready.message = message.into();
        repo
    }

    fn failed(message: &str) -> SyncStage {
        SyncStage::Failed { message: message.into() }
    }

    fn deploying(problem: Option<&str>) -> SyncStage {
        SyncStage::Deploying { ready: 1, desired: 2, problem: problem.map(String::from) }
    }

    #[test]
    fn status_alone_tells_the_first_and_last_stages() {
        let healthy = || repo(&json!({}));
        let behind = || repo(&json!({"status": {"deployedCommit": "0000000"}}));
        let cases = [
            (healthy(), Some(SyncStage::Healthy { commit: COMMIT.into(), summary: "1/2".into() })),
            (repo(&json!({"spec": {"pinnedSnapshot": "web-1"}})), Some(SyncStage::Pinned { snapshot: "web-1".into() })),
            (repo(&json!({"metadata": {"annotations": {POLL_ANNOTATION: "now"}}})), Some(SyncStage::Polling)),
            (repo(&json!({"metadata": {"generation": 2}})), Some(SyncStage::Polling)),
            (with_status(healthy(), GIT_POLLING, "False"), Some(failed(GIT_POLLING))),
            (with_status(behind(), STALLED, "True"), Some(failed(FETCHED))),
            (with_status(healthy(), FETCHED, "Unknown"), None),
            (behind(), None),
        ];
        for (repo, expected) in cases {
            assert_eq!(stage_from_status(&repo, Some("abcdef0")), expected);
        }
    }

    #[test]
    fn another_commit_is_no_success() {
        let expected = SyncStage::WaitingForCommit { wanted: "1234567".into(), actual: COMMIT.into() };
        assert_eq!(stage_from_status(&repo(&json!({})), Some("1234567")), Some(expected));
    }

    #[test]
    fn a_deployment_fails_only_when_waiting_is_of_no_use() {
        let in_force = [Arc::new(Snapshot::new("web-1", SnapshotSpec::default()))];
        let cases = [
            (Reason::Deploying, "busy", deploying(None)),
            (Reason::NotHealthy, "sick", deploying(Some("sick"))),
            (Reason::Paused, "a Cluster is paused", deploying(Some("a Cluster is paused"))),
            (Reason::NoClusters, "none", failed("none")),
            (Reason::RolledBack, "commit abcdef0 broke", failed("commit abcdef0 broke")),
            (Reason::RolledBack, "commit 0000000 broke", deploying(Some("commit 0000000 broke"))),
        ];
        for (reason, message, expected) in cases {
            assert_eq!(deploy_stage(&not_ready(&reason, message), &in_force, &[]), expected);
        }
    }

    #[test]
    fn a_failed_bundle_counts_only_for_the_newest_snapshot_and_its_own_spec() {
        let repo = not_ready(&Reason::NotHealthy, "sick");
        let cases = [
            ("web-1", 1, failed("bundle web: the cause")),
            ("web-1", 2, deploying(Some("sick"))),
            ("web-2", 1, SyncStage::Published),
        ];
        for (newest_snapshot, bundle_generation, expected) in cases {
            let mut bundle = Bundle::new("web", BundleSpec::default());
            bundle.metadata.generation = Some(bundle_generation);
            let conditions = not_ready(&Reason::HealthFailed, "the cause").conditions().to_vec();
            bundle.status = Some(BundleStatus { failed: true, conditions, ..BundleStatus::default() });
            let snapshots = [Arc::new(Snapshot::new(newest_snapshot, SnapshotSpec::default()))];
            assert_eq!(deploy_stage(&repo, &snapshots, &[bundle]), expected);
        }
    }
}
