//! The gitrepo controller: moves Bundles to a Snapshot, and says whether the GitRepo is Ready.

mod annotations;
mod bundles;
mod checkpoints;
mod finalize;
mod observe;
mod outcome;
mod pins;
mod ready;
mod running;
mod status;
mod undecodable;
mod windows;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use self::finalize::finalize;
use self::observe::{Observed, observe};
use self::status::RepoStatus;
use super::shared::caches::Caches;
use super::shared::choose::Choice;
use super::shared::indexes::ByRepo;
use super::shared::logs::tag_logs;
use super::shared::poller::Poller;
use crate::api::names::FINALIZER;
use crate::api::{Bundle, Failure, GitRepo, Reason};
use crate::runtime::metrics::METRICS;
use crate::runtime::status::Written;
use crate::runtime::{self, Key, Next, describe, events, http_status, ignore_not_found};

/// How often a name that is taken is tried again. Nothing announces that another GitRepo has given it up.
const NAME_RETRY: Duration = Duration::from_secs(5);

pub struct Reconciler {
    caches: Arc<Caches>,
    poller: Arc<Poller>,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, poller: Arc<Poller>) -> Self {
        Self { caches, poller }
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        let Some(repo) = self.caches.repos.get(&key) else {
            undecodable::report(&self.caches.repos, &key).await?;
            return Ok(Next::Rest);
        };
        tag_logs(&repo);
        if repo.metadata.deletion_timestamp.is_some() {
            return finalize(&repo, &self.caches).await;
        }
        if self.caches.is_terminating(&key.namespace) {
            return Ok(Next::Rest);
        }
        let checkpoint =
            self.caches.snapshots_of(&repo).ok().and_then(|snapshots| checkpoints::repo_patch(&repo, &snapshots));
        if !repo.finalizers().iter().any(|name| name == FINALIZER) {
            self.add_finalizer(&repo, checkpoint).await?;
            return Ok(Next::NOW);
        }
        let Some(patch) = checkpoint.or_else(|| annotations::removal_patch(&repo)) else {
            return self.reconcile_repo(&repo).await;
        };
        match self.caches.repos.patch(&repo, patch).await {
            Ok(patched) => self.reconcile_repo(&patched).await,
            Err(error) if http_status(&error) == 409 => Err(error),
            // Deploying needs none of these annotations, so it goes on.
            Err(error) => self.reconcile_repo(&repo).await.and(Err(error)),
        }
    }

    /// The first checkpoint shares that write, since each change to a GitRepo wakes all its controllers.
    async fn add_finalizer(&self, repo: &GitRepo, checkpoint: Option<Value>) -> kube::Result<()> {
        if let Some(mut patch) = checkpoint {
            patch["metadata"]["finalizers"] = [repo.finalizers(), &[FINALIZER.to_owned()]].concat().into();
            match self.caches.repos.patch(repo, patch).await {
                Ok(_) => return Ok(()),
                Err(error) if http_status(&error) == 409 => return Err(error),
                // The annotation may be what was refused. The next pass tries it again, and reports that.
                Err(_) => {}
            }
        }
        self.caches.repos.set_finalizer(repo, true).await
    }

    pub async fn reconcile_repo(&self, repo: &GitRepo) -> kube::Result<Next> {
        let moved = self.move_bundles(repo).await;
        let bundles = self.caches.bundles.find(&ByRepo(Key::of(repo)));
        let observed = match moved {
            Ok(observed) => observed,
            // A conflict is no news to anyone; the next pass follows at once.
            Err(error) if http_status(&error) == 409 => return Err(error),
            Err(error) => {
                let hold = Choice::Hold(Failure::transient(Reason::APIError, describe(&error)));
                // The pass ends with the first error, even if reporting it fails too.
                let _ = self.report(repo, &RepoStatus::of(repo, &Observed::new(Vec::new(), hold), &bundles)).await;
                return Err(error);
            }
        };
        let status = RepoStatus::of(repo, &observed, &bundles);
        let written = self.report(repo, &status).await?;
        if matches!(written, Written::Dropped | Written::Gone) {
            return Ok(written.then(Next::Rest));
        }
        let next = self.record_outcomes(repo, &observed, &bundles).await?.sooner(observed.next);
        if matches!(&observed.choice, Choice::Hold(why) if why.reason == Reason::NameTaken) {
            return Ok(next.sooner(Next::After(NAME_RETRY)));
        }
        Ok(next)
    }

    async fn move_bundles(&self, repo: &GitRepo) -> kube::Result<Observed> {
        let mut observed = observe(repo, &self.caches, &self.poller)?;
        windows::apply(&mut observed, repo, &self.caches.bundles.find(&ByRepo(Key::of(repo))), Timestamp::now());
        bundles::sync(&self.caches.bundles, repo, &observed).await?;
        Ok(observed)
    }

    /// Writes the status, and then announces what it changed.
    async fn report(&self, repo: &GitRepo, status: &RepoStatus) -> kube::Result<Written> {
        let written = runtime::status::write(&self.caches.repos, repo, status).await?;
        if written == Written::Stored {
            if let Some(commit) = status.newly_deployed(repo)
                && let Some(age) = self.poller.age(&Key::of(repo), commit)
            {
                METRICS.commit_to_ready.observe(age.as_secs_f64());
            }
            events::announce(self.caches.client(), repo, status.notices(repo)).await;
        }
        Ok(written)
    }

    async fn record_outcomes(
        &self,
        repo: &GitRepo,
        observed: &Observed,
        bundles: &[Arc<Bundle>],
    ) -> kube::Result<Next> {
        let outcomes = outcome::decide(repo, observed, bundles, Timestamp::now());
        let mut next = outcomes.recheck.map_or(Next::Rest, Next::at);
        let mut refusal = None;
        for snapshot in &observed.snapshots {
            let change = outcomes.changes.iter().find(|change| change.snapshot.sequence() == snapshot.sequence());
            let Some(status) = change.map(|change| &change.status).or(snapshot.status.as_ref()) else { continue };
            // The checkpoint comes first, so that a backup has whatever status has shown.
            let patched = match checkpoints::snapshot_patch(snapshot, status) {
                Some(patch) => ignore_not_found(self.caches.snapshots.patch(snapshot, patch).await),
                None => Ok(None),
            };
            // Only a backup needs it, so its failure must not stop a rollback.
            let patched = patched.unwrap_or_else(|error| {
                refusal = Some(error);
                None
            });
            if change.is_some() {
                let read = patched.as_ref().unwrap_or(snapshot);
                next =
                    next.sooner(runtime::status::write(&self.caches.snapshots, read, status).await?.then(Next::Rest));
            }
        }
        refusal.map_or(Ok(next), Err)
    }
}
