//! Unsuspends or wakes the Jobs that the queue has admitted. Each request runs by itself, since it may be slow or refused.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use json_patch::jsonptr::PointerBuf;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::DeleteParams;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use crate::api::names::GITREPO_LABEL;
use crate::api::{Failure, Reason};
use crate::controller::shared::indexes::repo_of;
use crate::controller::shared::jobs::Jobs;
use crate::model::queue::Waiting;
use crate::model::run::{Run, TURN_ANNOTATION, is_asleep, start_time};
use crate::runtime::metrics::METRICS;
use crate::runtime::{self, Key, describe, retry, vitals};

const SLOW_AFTER: Duration = Duration::from_secs(3);
/// The API server itself gives up after a minute.
const DEADLINE: Duration = Duration::from_secs(65);

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Sent,
    Slow,
    Refused { until: Timestamp },
}

/// The attempts to start one Job.
struct Start {
    job: Key,
    progress: Progress,
    refusals: u32,
    /// It stays during the next attempt, so that status keeps still.
    problem: Option<Failure>,
}

pub struct Starts {
    jobs: Jobs,
    job_deadline_seconds: u32,
    by_repo: Mutex<HashMap<Key, Start>>,
    on_change: Box<dyn Fn(&Key) + Send + Sync>,
}

impl Starts {
    /// `on_change` is told of each GitRepo whose start has made progress.
    pub fn new(jobs: Jobs, job_deadline_seconds: u32, on_change: impl Fn(&Key) + Send + Sync + 'static) -> Self {
        Self { jobs, job_deadline_seconds, by_repo: Mutex::default(), on_change: Box::new(on_change) }
    }

    pub fn progress(&self, repo: &Key, job: &Key) -> Option<Progress> {
        self.by_repo.lock().get(repo).filter(|start| start.job == *job).map(|start| start.progress)
    }

    /// Why this Job has not started, though it was admitted.
    pub fn problem(&self, repo: &Key, job: &Key) -> Option<Failure> {
        self.by_repo.lock().get(repo).filter(|start| start.job == *job)?.problem.clone()
    }

    pub fn forget(&self, repo: &Key) {
        self.by_repo.lock().remove(repo);
    }

    pub fn begin(self: &Arc<Self>, chosen: Waiting) {
        let Some(job) = self.jobs.get(&chosen.job) else { return };
        let mut by_repo = self.by_repo.lock();
        let first = Start { job: chosen.job.clone(), progress: Progress::Sent, refusals: 0, problem: None };
        let earlier = by_repo.remove(&chosen.repo).filter(|earlier| earlier.job == chosen.job);
        by_repo.insert(chosen.repo.clone(), Start { progress: Progress::Sent, ..earlier.unwrap_or(first) });
        vitals::spawn("the start of a Job", self.clone().send(chosen, job));
    }

    async fn send(self: Arc<Self>, chosen: Waiting, job: Arc<Job>) {
        let mut request = std::pin::pin!(self.unsuspend(&job, chosen.queued_at));
        let result = if let Ok(result) = timeout(SLOW_AFTER, &mut request).await {
            result
        } else {
            self.note_slow(&chosen);
            request.await
        };
        // An ordinary Job takes the place of a standby that cannot be woken.
        let result = match result {
            Err(_) if is_asleep(&job) => within_deadline(self.jobs.delete(&job, DeleteParams::background())).await,
            other => other,
        };
        match result {
            Err(error) => self.note_refusal(&chosen, &error),
            Ok(()) => self.by_repo.lock().retain(|_, start| start.job != chosen.job),
        }
        (self.on_change)(&chosen.repo);
    }

    async fn unsuspend(&self, job: &Job, queued_at: Timestamp) -> kube::Result<()> {
        let turn = Timestamp::now();
        let turn_path = PointerBuf::from_tokens(["metadata", "annotations", TURN_ANNOTATION]);
        let label_path = PointerBuf::from_tokens(["metadata", "labels", GITREPO_LABEL]);
        let mut fields = vec![(turn_path.as_str(), json!(turn)), ("/spec/suspend", json!(false))];
        if is_asleep(job) {
            // The deadline runs from the Job's start, and the time asleep must not count.
            let slept = start_time(job).map_or(0, |start| turn.duration_since(start).as_secs().max(0));
            fields.push(("/spec/activeDeadlineSeconds", json!(slept + i64::from(self.job_deadline_seconds))));
            fields.push((label_path.as_str(), json!(*repo_of(job).name)));
        }
        let cache = self.jobs.cache_of(job);
        // The write tests no resourceVersion: the Job controller marks a new Job as suspended at just this moment.
        let result = within_deadline(cache.replace(job, &fields)).await;
        let Err(error) = result else {
            record_wait(job, queued_at, turn);
            return Ok(());
        };
        // A write whose reply was lost may have started a Job that the cache still shows as queued.
        let key = Key::of(job);
        let fresh = retry::WATCH.retry(u32::MAX, |_| true, |_| within_deadline(cache.fetch(&key))).await?;
        // If the Job has changed, the cache was only behind.
        let is_unchanged = fresh.is_some_and(|fresh| fresh.metadata.generation == job.metadata.generation);
        if is_unchanged { Err(error) } else { Ok(()) }
    }

    fn note_slow(&self, chosen: &Waiting) {
        self.change(chosen, |start| {
            let message = format!(
                "the API server is slow to start Job {}; an admission webhook may be the cause",
                start.job.name
            );
            start.progress = Progress::Slow;
            start.problem.get_or_insert(Failure::transient(Reason::JobNotStarted, message));
        });
        (self.on_change)(&chosen.repo);
    }

    fn note_refusal(&self, chosen: &Waiting, error: &kube::Error) {
        tracing::warn!(job = %chosen.job, error = describe(error), "cannot start a Job");
        self.change(chosen, |start| {
            start.refusals += 1;
            let back_off = retry::RECONCILE.delay(start.refusals, fastrand::u64(..));
            start.progress = Progress::Refused { until: Timestamp::now() + back_off };
            start.problem = Some(Failure::transient(Reason::JobNotStarted, describe(error)));
        });
    }

    /// The GitRepo may have another Job by now.
    fn change(&self, chosen: &Waiting, change: impl FnOnce(&mut Start)) {
        if let Some(start) = self.by_repo.lock().get_mut(&chosen.repo).filter(|start| start.job == chosen.job) {
            change(start);
        }
    }
}

async fn within_deadline<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    timeout(DEADLINE, request).await.map_err(|_| runtime::error("the API server did not answer in time"))?
}

/// Records how long a Job waited while it could have started.
fn record_wait(job: &Job, queued_at: Timestamp, turn: Timestamp) {
    let not_before = Run::of(job, None).and_then(|run| run.ticket.not_before);
    let created_at = job.creation_timestamp().map(|time| time.0);
    let eligible_since = not_before.max(created_at).unwrap_or(turn).max(queued_at);
    METRICS.queue_wait.observe(turn.duration_since(eligible_since).as_secs_f64().max(0.0));
}
