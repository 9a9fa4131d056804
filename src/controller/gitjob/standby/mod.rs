//! Keeps a Job with a running pod for each of the GitRepos that were synced last.
//!
//! A standby only saves time, so nothing here writes status, and nothing that goes wrong here is a failure.

mod access;
mod decide;
mod observe;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::DeleteParams;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use self::decide::{Candidate, Idle, Load, RETRY, USUAL_RUN_TIME, decide};
use self::observe::{QUOTA_REFUSAL, candidates};
use super::observe::live_pods;
use super::runs::read_standby;
use super::secrets::Secrets;
use super::{room, template};
use crate::api::condition::{self, ADMITTED};
use crate::api::names::run_prefix;
use crate::api::{GitRepo, Inputs, Reason};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::indexes::{Unfinished, repo_of};
use crate::controller::shared::settings::Settings;
use crate::model::queue::Waiting;
use crate::model::run::{Fitness, Run, is_unsuspended};
use crate::runtime::{Key, Next, describe, http_status, vitals};

/// A standby's number leaves this much room for Snapshots that are repeated while it waits.
const ROOM_FOR_REPEATS: u64 = 9;
/// One namespace's slow admission webhook holds the others' standbys up no longer than this.
const DEADLINE: Duration = Duration::from_secs(3);
/// A quota counts a Job for a moment after its deletion.
const QUOTA_LAG: Duration = Duration::from_secs(10);

/// The limit is for the whole cluster, so there is one key.
pub fn key() -> Key {
    Key::new("", "standby")
}

pub fn is_past_a_quota(error: &kube::Error) -> bool {
    http_status(error) == 403 && describe(error).contains(QUOTA_REFUSAL)
}

/// What a standby was made after, and for.
#[derive(PartialEq)]
struct Attempt {
    synced_at: Timestamp,
    last_job: u64,
    fitness: Fitness,
}

impl Attempt {
    fn of(candidate: &Candidate) -> Self {
        Self { synced_at: candidate.synced_at, last_job: candidate.last_job, fitness: candidate.fitness.clone() }
    }
}

pub struct Reconciler {
    caches: Arc<Caches>,
    settings: Arc<Settings>,
    /// The last attempt for each GitRepo.
    attempts: Mutex<HashMap<Key, Attempt>>,
    /// When a standby, or the Job before a claimed one, was last deleted, by namespace.
    endings: Mutex<HashMap<Arc<str>, Instant>>,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, settings: Arc<Settings>) -> Self {
        Self { caches, settings, attempts: Mutex::default(), endings: Mutex::default() }
    }

    pub async fn reconcile(self: Arc<Self>, _: Key) -> kube::Result<Next> {
        let now = Timestamp::now();
        let idle_time = Duration::from_secs(self.settings.standby_seconds.into());
        let jobs = self.caches.jobs.idle_standbys();
        let is_a_job_queued = self.is_a_job_queued(now);
        // No standby starts while a Job is queued. With none to end either, finding candidates would read every Job for nothing.
        if jobs.is_empty() && is_a_job_queued {
            return Ok(Next::After(RETRY));
        }
        let candidates = self.candidates(now - idle_time);
        let idle: Vec<_> = jobs.iter().filter_map(|job| self.idle(job)).collect();
        let load = Load { is_a_job_queued, is_a_job_at_work: self.is_a_job_at_work(now) };
        let plan = decide(candidates.clone(), &idle, load, idle_time, now);

        let ending = jobs.iter().filter(|job| plan.endings.contains(&Key::of(&***job)));
        let ended = join_all(ending.map(|job| self.try_to_end(job))).await;
        // One that could not be ended keeps its place.
        let staying = ended.iter().filter(|has_ended| !**has_ended).count();
        let starting = candidates.iter().filter(|candidate| plan.starts.contains(&candidate.repo)).skip(staying);
        // A start that is cut short would leave a pod that may not watch its Job, so a slow one runs on by itself.
        let starts =
            starting.map(|candidate| vitals::spawn("the start of a standby", self.clone().start(candidate.clone())));
        let _ = timeout(DEADLINE, join_all(starts)).await;
        let next = plan.recheck.map_or(Next::Rest, Next::at);
        Ok(if staying > 0 { next.sooner(Next::After(RETRY)) } else { next })
    }

    pub async fn end(&self, standby: &Job) -> kube::Result<()> {
        self.note_ending(Key::of(standby).namespace);
        self.caches.jobs.delete(standby, DeleteParams::background()).await
    }

    /// Notes that a Job which a standby has added to the namespace's quota is being deleted.
    pub fn note_ending(&self, namespace: Arc<str>) {
        self.endings.lock().insert(namespace, Instant::now());
    }

    /// Returns whether it has ended.
    async fn try_to_end(&self, standby: &Job) -> bool {
        let problem = match timeout(DEADLINE, self.end(standby)).await {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => describe(&error),
            Err(_) => "the API server is slow".into(),
        };
        tracing::info!(job = %Key::of(standby), error = problem, "cannot end a standby Job");
        false
    }

    /// Ends a namespace's standbys, and returns whether one may be why its quota has refused a Job.
    pub async fn make_room(&self, namespace: &Arc<str>) -> bool {
        for standby in self.caches.jobs.idle_standbys() {
            if Key::of(&*standby).namespace == *namespace && !self.try_to_end(&standby).await {
                return false;
            }
        }
        self.endings.lock().get(namespace).is_some_and(|ended_at| ended_at.elapsed() < QUOTA_LAG)
    }

    fn candidates(&self, since: Timestamp) -> Vec<Candidate> {
        self.endings.lock().retain(|_, ended_at| ended_at.elapsed() < QUOTA_LAG);
        let mut attempts = self.attempts.lock();
        attempts.retain(|_, attempt| attempt.synced_at > since);
        if self.settings.standby_jobs == 0 {
            return Vec::new();
        }
        let mut candidates = candidates(&self.caches, &self.settings, since);
        for candidate in &mut candidates {
            candidate.has_been_tried = attempts.get(&candidate.repo) == Some(&Attempt::of(candidate));
        }
        candidates
    }

    fn idle(&self, job: &Job) -> Option<Idle> {
        Some(Idle { job: Key::of(job), repo: repo_of(job), standby: read_standby(job, &self.caches)? })
    }

    /// A Job that is refused its start, waits out a back-off or waits for Kueue is in nobody's way.
    fn is_a_job_queued(&self, now: Timestamp) -> bool {
        let is_waiting = |job: &Arc<Job>| {
            let owner = self.caches.live_repo(&repo_of(&**job));
            owner.is_some_and(|owner| is_queued(&owner) && Waiting::of(job, &owner, now).is_some())
        };
        self.caches.jobs.find(&Unfinished).iter().any(is_waiting)
    }

    /// Whether a sync began lately and has no Snapshot yet.
    fn is_a_job_at_work(&self, now: Timestamp) -> bool {
        let lately = now - USUAL_RUN_TIME..=now;
        let is_at_work = |job: &Arc<Job>| {
            is_unsuspended(job)
                && Run::of(job, None).and_then(|run| run.synced_at()).is_some_and(|time| lately.contains(&time))
                && self.caches.live_repo(&repo_of(&**job)).is_some()
                && self.caches.snapshots.get(&Key::of(&**job)).is_none()
        };
        self.caches.jobs.find(&Unfinished).iter().any(is_at_work)
    }

    async fn start(self: Arc<Self>, candidate: Candidate) {
        self.attempts.lock().insert(candidate.repo.clone(), Attempt::of(&candidate));
        if let Err(error) = self.create(&candidate).await {
            tracing::info!(gitrepo = %candidate.repo, error = describe(&error), "cannot start a standby Job");
        }
    }

    async fn create(&self, candidate: &Candidate) -> kube::Result<()> {
        let Some(repo) = self.caches.live_repo(&candidate.repo) else { return Ok(()) };
        let snapshots = self.caches.snapshots_of(&repo)?;
        let inputs = snapshots.last().and_then(|highest| highest.spec.inputs.as_ref());
        let room = if inputs.is_some_and(Inputs::leave_something_out) { ROOM_FOR_REPEATS } else { 0 };
        // The pod of a standby that has just ended may still bear the next number.
        let pods = live_pods(&self.caches, candidate.repo.clone(), &run_prefix(&repo));
        let sequence = pods.into_iter().fold(candidate.highest_sequence + room, u64::max) + 1;

        let secrets = Secrets::of(&repo, &self.caches.secrets);
        let mut job = template::standby(&repo, &self.settings, &secrets, sequence);
        let is_cramped = room::read(self.caches.client(), &candidate.repo.namespace).await.fit(&mut job.data["spec"]);
        // What little a quota has left is for workloads.
        if is_cramped {
            return Ok(());
        }
        let job = self.caches.jobs.standbys.create(&job).await?;
        if let Err(error) = access::let_watch_itself(&job, &self.caches).await {
            self.end(&job).await?;
            return Err(error);
        }
        tracing::info!(job = job.name_any(), "started a standby Job");
        Ok(())
    }
}

fn is_queued(repo: &GitRepo) -> bool {
    condition::find(repo.conditions(), ADMITTED).is_some_and(|admitted| admitted.reason == Reason::Queued.as_str())
}
