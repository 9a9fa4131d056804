//! The gitjob reconciler: from what a ref resolves to, to the Job that reads it.

pub mod admission;
mod comparisons;
mod decide;
mod memory;
pub mod metrics;
mod observe;
pub mod old_pods;
mod pod;
mod polling;
mod promotion;
mod repeat;
mod room;
mod runs;
pub mod secrets;
mod seen;
#[cfg(test)]
mod simulation;
pub mod standby;
pub mod starts;
mod status;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::{Value, json};
pub use template::sample_job;

use self::comparisons::Comparisons;
use self::decide::{Deletion, Plan, Step, Timing, decide};
use self::memory::Memory;
use self::observe::{Observed, observe};
use self::repeat::Repeater;
use self::standby::is_past_a_quota;
use self::starts::Starts;
use self::status::JobStatus;
use super::shared::access::ensure_job_account;
use super::shared::caches::Caches;
use super::shared::logs::tag_logs;
use super::shared::poller::Poller;
use super::shared::settings::Settings;
use crate::api::names::{POLL_ANNOTATION, run_name};
use crate::api::{Failure, GitRepo};
use crate::model::run::{Run, is_idle};
use crate::runtime::status::Written;
use crate::runtime::{self, Key, Next, describe, events, http_status, ignore_not_found};

pub struct Reconciler {
    caches: Arc<Caches>,
    poller: Arc<Poller>,
    settings: Arc<Settings>,
    starts: Arc<Starts>,
    pub standbys: Arc<standby::Reconciler>,
    memory: Memory,
    comparisons: Comparisons,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, poller: Arc<Poller>, settings: Arc<Settings>, starts: Arc<Starts>) -> Self {
        let standbys = Arc::new(standby::Reconciler::new(caches.clone(), settings.clone()));
        Self {
            caches,
            poller,
            settings,
            starts,
            standbys,
            memory: Memory::default(),
            comparisons: Comparisons::default(),
        }
    }

    pub fn note_deleted_job(&self, job: &Job) {
        self.memory.note_deleted(job);
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        if let Some(repo) = self.caches.live_repo(&key)
            && !self.caches.is_terminating(&key.namespace)
        {
            return self.reconcile_repo(&repo).await;
        }
        self.poller.unsubscribe(&key);
        self.memory.forget(&key);
        self.starts.forget(&key);
        Ok(Next::Rest)
    }

    pub async fn reconcile_repo(&self, repo: &GitRepo) -> kube::Result<Next> {
        tag_logs(repo);
        let observed = match observe(repo, &self.caches, &self.poller, &self.settings, &self.memory).await {
            Ok(observed) => observed,
            Err(error) => {
                runtime::status::write(&self.caches.repos, repo, &JobStatus::unobserved(repo, &error)).await?;
                return Err(error);
            }
        };
        if self.repeat_snapshot(repo, &observed).await {
            // The next pass finds the Snapshot, and reports it as it would a Job's.
            return Ok(Next::NOW);
        }
        let now = Timestamp::now();
        let plan = decide(&observed.seen, &Timing::of(&self.settings), now);
        let acted = self.act(repo, &observed, &plan).await;

        // S2: this is the one status write of the pass, whether or not acting failed. Events follow it.
        let job_limit = self.settings.max_concurrent_jobs;
        let mut refusal = acted.as_ref().err().and_then(|error| status::refusal(&plan, error));
        if acted.as_ref().is_err_and(is_past_a_quota) && self.make_room(repo, &observed, &plan).await {
            refusal = None;
        }
        let refusal = refusal.or_else(|| self.start_problem(repo, &plan));
        let status =
            JobStatus::of(repo, &observed.seen, &plan, refusal.as_ref(), job_limit).with(observed.following.as_ref());
        let written = runtime::status::write(&self.caches.repos, repo, &status).await;
        if matches!(written, Ok(Written::Stored)) {
            let notices = status.notices(repo, observed.highest_snapshot.as_deref());
            events::announce(self.caches.client(), repo, notices).await;
        }
        // S1: the pass ends with the API's own error.
        acted?;
        let written = written?;
        if observed.poll_is_fresh && matches!(written, Written::Stored | Written::Unchanged) {
            self.acknowledge_poll_request(repo).await?;
        }
        let end_of_soak = observed.following.and_then(|following| following.recheck);
        let next_lookup = observed.seen.next_lookup.filter(|due| *due > now);
        Ok(written
            .then([plan.recheck, end_of_soak, next_lookup].into_iter().flatten().min().map_or(Next::Rest, Next::at)))
    }

    /// Returns whether the wanted commit has got its Snapshot without a Job.
    async fn repeat_snapshot(&self, repo: &GitRepo, observed: &Observed) -> bool {
        let Self { caches, settings, comparisons, .. } = self;
        let repeater = Repeater { repo, observed, settings, client: caches.client(), comparisons };
        let Some(snapshot) = repeater.snapshot().await else { return false };
        if let Err(error) = caches.snapshots.create(&snapshot).await {
            tracing::warn!(error = describe(&error), "cannot repeat a Snapshot");
            // It is there if an earlier reply was lost, and otherwise a Job will meet the same refusal and report it.
            return caches.snapshots.fetch(&Key::of(&snapshot)).await.is_ok_and(|found| found.is_some());
        }
        tracing::info!(snapshot = snapshot.name_any(), "the commit changes no input, and needs no Job");
        true
    }

    fn start_problem(&self, repo: &GitRepo, plan: &Plan) -> Option<Failure> {
        let queued = plan.live.as_ref().filter(|run| run.is_queued())?;
        let key = Key::of(repo);
        self.starts.problem(&key, &key.sibling(&run_name(repo, queued.sequence)))
    }

    async fn act(&self, repo: &GitRepo, observed: &Observed, plan: &Plan) -> kube::Result<()> {
        if plan.live.is_some() {
            ensure_job_account(&self.caches, &Key::of(repo).namespace).await?;
        }
        match &plan.step {
            Step::Rest => {}
            Step::Create(run) => self.create_job(repo, observed, run).await?,
            Step::Claim(run) => {
                self.patch_job(repo, observed, run, template::first_update(repo, &self.settings, observed, run))
                    .await?;
            }
            Step::Update(run) => {
                self.patch_job(repo, observed, run, template::update(repo, &self.settings, observed, run)).await?;
            }
            Step::Abandon(run) => self.memory.note_abandoned(repo, run.clone()),
        }
        // Deletions come last, so that the highest Job stays until its successor exists.
        for deletion in &plan.deletions {
            self.delete_job(repo, deletion).await?;
        }
        Ok(())
    }

    /// Deletes the Jobs that standbys have added to a quota, and returns whether one may be why it has refused a Job.
    async fn make_room(&self, repo: &GitRepo, observed: &Observed, plan: &Plan) -> bool {
        let namespace = Key::of(repo).namespace;
        // A claim leaves the Job before it in place, so the two can fill a quota by themselves.
        let highest = observed.seen.runs.last().map_or(0, |run| run.sequence);
        for deletion in plan.deletions.iter().filter(|deletion| deletion.sequence < highest) {
            if let Err(error) = self.delete_job(repo, deletion).await {
                tracing::info!(error = describe(&error), "cannot delete an earlier Job");
                return false;
            }
            self.standbys.note_ending(namespace.clone());
        }
        self.standbys.make_room(&namespace).await
    }

    /// S1: what the API server says comes back as it is.
    async fn create_job(&self, repo: &GitRepo, observed: &Observed, run: &Run) -> kube::Result<()> {
        // A quota of two has no room for the standby as well.
        if let Some(unfit) = observed.jobs.iter().find(|job| is_idle(job)) {
            self.standbys.end(unfit).await?;
        }
        let mut job = template::job(repo, &self.settings, observed, run);
        room::read_after_other_jobs(&self.caches, &Key::of(repo)).await.fit(&mut job.data["spec"]);
        let job = self.caches.jobs.labelled.create(&job).await?;
        tracing::info!(job = job.name_any(), attempt = run.ticket.attempt, "queued a Job");
        Ok(())
    }

    /// Patches the version that was observed, so this fails if the Job has been admitted since.
    async fn patch_job(&self, repo: &GitRepo, observed: &Observed, run: &Run, patch: Value) -> kube::Result<()> {
        let name = run_name(repo, run.sequence);
        if let Some(job) = observed.jobs.iter().find(|job| job.name_any() == name) {
            let patched = self.caches.jobs.cache_of(job).patch(job, patch).await;
            match patched {
                // An ordinary Job may fare better, and otherwise it reports the refusal.
                Err(error) if run.is_standby && http_status(&error) != 409 => self.standbys.end(job).await?,
                Err(error) => return Err(error),
                Ok(_) if is_idle(job) => tracing::info!(job = name, "claimed a standby Job"),
                Ok(_) => {}
            }
        }
        Ok(())
    }

    async fn delete_job(&self, repo: &GitRepo, deletion: &Deletion) -> kube::Result<()> {
        let key = Key::of(repo).sibling(&run_name(repo, deletion.sequence));
        let Some(job) = self.caches.jobs.get(&key) else { return Ok(()) };
        // A running pod holds its slot until it is gone, so its Job is deleted in the foreground.
        let params = if deletion.may_be_running { DeleteParams::foreground() } else { DeleteParams::background() };
        self.caches.jobs.delete(&job, params).await
    }

    /// Removes the request that has been answered, but not a newer one.
    async fn acknowledge_poll_request(&self, repo: &GitRepo) -> kube::Result<()> {
        let Some(answered) = repo.annotations().get(POLL_ANNOTATION) else { return Ok(()) };
        let Some(latest) = self.caches.repos.get(&Key::of(repo)) else { return Ok(()) };
        if latest.annotations().get(POLL_ANNOTATION) == Some(answered) {
            let removal = json!({"metadata": {"annotations": {POLL_ANNOTATION: null}}});
            ignore_not_found(self.caches.repos.patch(&latest, removal).await)?;
        }
        Ok(())
    }
}
