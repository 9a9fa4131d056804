//! Collects the Snapshots and Contents that nothing needs, and discards Contents that are corrupt.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DeleteParams, PartialObjectMeta};

use super::shared::caches::Caches;
use super::shared::contents::discard_if_corrupt;
use super::shared::indexes::{ByRepo, FollowersOf};
use super::shared::logs::tag_logs;
use crate::api::checkpoint::end_of_restore;
use crate::api::names::MANAGED_LABEL;
use crate::api::{Bundle, BundleDeployment, Content, Definition, GitRepo, Outcome, Snapshot};
use crate::content::archive_name;
use crate::model::promotion::{Tested, may_follow};
use crate::model::releases::releases;
use crate::model::run::Run;
use crate::runtime::{Key, Next};

/// This many releases are kept, and this many of the newest Snapshots.
const HISTORY: usize = 10;
/// This many of the commits that a follower has yet to take are kept for it.
const WAITING_COMMITS: usize = 50;
/// The bundle controller stores a cluster's values a moment before a BundleDeployment names them.
const GRACE: Duration = Duration::from_mins(1);

pub struct Reconciler {
    caches: Arc<Caches>,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>) -> Self {
        Self { caches }
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        let Some(repo) = self.caches.live_repo(&key) else { return Ok(Next::Rest) };
        tag_logs(&repo);
        self.discard_corrupt_contents(&key).await?;
        self.collect_snapshots(&repo).await?;
        self.collect_contents(&repo).await
    }

    /// Checks each Content that an agent could not read.
    async fn discard_corrupt_contents(&self, repo: &Key) -> kube::Result<()> {
        let deployments = self.caches.deployments.find(&ByRepo(repo.clone()));
        let statuses = deployments.iter().filter_map(|deployment| deployment.status.as_ref());
        let reported: HashSet<_> = statuses.map(|status| &status.unreadable_content).collect();
        for name in reported {
            if !name.is_empty() {
                discard_if_corrupt(&self.caches.contents, &repo.sibling(name)).await?;
            }
        }
        Ok(())
    }

    async fn collect_snapshots(&self, repo: &GitRepo) -> kube::Result<()> {
        let snapshots = self.caches.snapshots_of(repo)?;
        let mut kept = snapshots_to_keep(repo, &snapshots);
        for follower in self.caches.repos.find(&FollowersOf(Key::of(repo))) {
            if may_follow(&follower, repo) {
                kept.extend(kept_for(&follower, repo, &snapshots, Timestamp::now()));
            }
        }
        for snapshot in &snapshots {
            if kept.iter().all(|kept| kept.sequence() != snapshot.sequence()) {
                self.caches.snapshots.delete(snapshot, DeleteParams::default()).await?;
            }
        }
        Ok(())
    }

    async fn collect_contents(&self, repo: &GitRepo) -> kube::Result<Next> {
        let caches = &self.caches;
        let key = Key::of(repo);
        caches.bundles.require_readable(&key.sibling(""))?;
        caches.require_readable_deployments(&key.namespace)?;
        let snapshots = caches.snapshots_of(repo)?;
        let bundles = caches.bundles.find(&ByRepo(key.clone()));
        let deployments = caches.deployments.find(&ByRepo(key.clone()));
        let in_use = contents_in_use(&snapshots, &bundles, &deployments);

        let mut next = Next::Rest;
        // Contents are sorted by name, so a first chunk goes first and never vouches for chunks that are gone.
        for content in caches.contents.find(&ByRepo(key.clone())) {
            if in_use.contains(archive_name(&content.name_any())) {
                continue;
            }
            if let Some(end) = end_of_grace(&content)
                && end > Timestamp::now()
            {
                next = next.sooner(Next::at(end));
                continue;
            }
            if self.may_be_storing(&key).await? || caches.snapshots_of(repo)?.last() != snapshots.last() {
                break;
            }
            caches.contents.delete(&content, DeleteParams::default()).await?;
        }
        Ok(next)
    }

    /// Whether a Job may be storing Contents for a Snapshot that is not in the cache.
    async fn may_be_storing(&self, repo: &Key) -> kube::Result<bool> {
        for job in self.caches.jobs.find(&ByRepo(repo.clone())) {
            let snapshot = Key::of(&*job);
            if self.caches.snapshots.get(&snapshot).is_some() {
                continue;
            }
            let Some(run) = Run::of(&job, None) else { continue };
            if run.is_queued() {
                continue;
            }
            if run.is_admitted() || self.caches.snapshots.fetch(&snapshot).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns the Snapshots to keep, given all of them, lowest first.
fn snapshots_to_keep<'a>(repo: &GitRepo, snapshots: &'a [Arc<Snapshot>]) -> Vec<&'a Snapshot> {
    let newest_first = || snapshots.iter().rev().map(Arc::as_ref);
    let in_force = repo.status.as_ref().map_or("", |status| &status.snapshot);
    let mut kept: Vec<_> = newest_first().take(HISTORY).collect();
    for release in releases(&repo.spec, snapshots).iter().rev().take(HISTORY) {
        let telling = [Some(release.first()), release.first_healthy(), release.last_judged()];
        kept.extend(telling.into_iter().flatten().map(Arc::as_ref));
    }
    kept.extend(newest_first().find(|snapshot| snapshot.refusal(&repo.spec).is_none()));
    kept.extend(newest_first().find(|snapshot| snapshot.failure(&repo.spec).is_none()));
    kept.extend(newest_first().find(|snapshot| snapshot.is_known_good(&repo.spec)));
    kept.extend(newest_first().find(|snapshot| snapshot.outcome() == Some(Outcome::RolledBack)));
    kept.extend(newest_first().find(|snapshot| snapshot.name_any() == in_force));
    kept.extend(newest_first().find(|snapshot| snapshot.name_any() == repo.running_snapshot()));
    kept.extend(newest_first().filter(|snapshot| repo.spec.pins(&snapshot.name_any())));
    kept
}

/// Returns the source's Snapshots that a follower runs, has been approved for, or may yet want.
fn kept_for<'a>(
    follower: &GitRepo,
    source: &GitRepo,
    snapshots: &'a [Arc<Snapshot>],
    now: Timestamp,
) -> Vec<&'a Snapshot> {
    let tested = Tested::of(follower, source, snapshots, now);
    let promotion = follower.spec.promotion.clone().unwrap_or_default();
    let status = follower.status.clone().unwrap_or_default();
    let reading_of =
        |commit: &str| snapshots.iter().rfind(|one| !commit.is_empty() && one.spec.commit.starts_with(commit));
    let position = reading_of(&status.running_commit).map(|running| running.sequence());

    let soaking = tested.soaking.iter().map(|soak| soak.snapshot);
    let newest_first = tested.qualified.iter().copied().chain(soaking).rev();
    let mut kept: Vec<_> = newest_first.filter(|one| Some(one.sequence()) > position).take(WAITING_COMMITS).collect();
    // However busy the source is, the oldest soak must be left to finish.
    kept.extend(tested.soaking.first().map(|soak| soak.snapshot));
    kept.extend(tested.qualified.last());
    for commit in [&status.running_commit, &promotion.approved, &promotion.forced] {
        kept.extend(reading_of(commit));
        kept.extend(tested.qualified_reading(commit).filter(|_| !commit.is_empty()));
    }
    kept.into_iter().map(Arc::as_ref).collect()
}

fn contents_in_use<'a>(
    snapshots: &'a [Arc<Snapshot>],
    bundles: &'a [Arc<Bundle>],
    deployments: &'a [Arc<BundleDeployment>],
) -> HashSet<&'a str> {
    let definitions = bundles.iter().filter_map(|bundle| bundle.spec.definition.as_ref());
    let by_snapshots = snapshots.iter().flat_map(|snapshot| snapshot.contents());
    let by_bundles = definitions.flat_map(Definition::contents);
    let by_deployments = deployments.iter().flat_map(|deployment| deployment.contents());
    by_snapshots.chain(by_bundles).chain(by_deployments).map(String::as_str).collect()
}

/// Only the Contents that the bundle controller stores have a time of grace, and those that have been restored.
fn end_of_grace(content: &PartialObjectMeta<Content>) -> Option<Timestamp> {
    if content.owner_references().is_empty() {
        return Some(end_of_restore(content));
    }
    if !content.labels().contains_key(MANAGED_LABEL) {
        return None;
    }
    Some(content.creation_timestamp()?.0 + GRACE)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::api::GitRepoSpec;
    use crate::api::names::run_name;
    use crate::testing::{from_json, history};

    fn kept(repo: &GitRepo, words: &str) -> BTreeSet<u64> {
        snapshots_to_keep(repo, &history(words)).into_iter().map(Snapshot::sequence).collect()
    }

    #[test]
    fn ten_releases_are_kept_and_the_healthy_the_deployed_and_the_pinned() {
        let spec = json!({"repo": "", "pinnedSnapshot": "app-1"});
        let repo = from_json(json!({"metadata": {}, "spec": spec, "status": {"snapshot": "app-5"}}));
        let words = "a:Healthy b:Healthy c:Healthy d e f g h i j k l m n o p refused refused";
        assert_eq!(kept(&repo, words), [1, 3, 5].into_iter().chain(7..=18).collect());
    }

    #[test]
    fn commits_that_change_nothing_push_no_release_out() {
        let words = format!("a a:Healthy a:Healthy a:Healthy b:RolledBack{}", " b".repeat(20));
        let repo = GitRepo::new("app", GitRepoSpec::default());
        assert_eq!(kept(&repo, &words), [1, 2, 4, 5].into_iter().chain(16..=25).collect());
    }

    #[test]
    fn a_busy_source_keeps_what_its_follower_runs_waits_for_and_was_approved_for() {
        let snapshots = history(&["a:Healthy"; 70].join(" "));
        let source = GitRepo::new("dev", GitRepoSpec::default());
        let spec = json!({"repo": "", "promotion": {"from": "dev", "soak": "1h", "approval": true, "approved": "c8"}});
        let status = json!({"runningCommit": "c9", "promotion": {"soakedUpTo": run_name(&source, 12)}});
        let follower = from_json(json!({"metadata": {}, "spec": spec, "status": status}));
        let kept = kept_for(&follower, &source, &snapshots, Timestamp::default());
        let numbers: BTreeSet<_> = kept.into_iter().map(Snapshot::sequence).collect();
        assert_eq!(numbers, [8, 9, 12, 13].into_iter().chain(21..=70).collect());
    }
}
