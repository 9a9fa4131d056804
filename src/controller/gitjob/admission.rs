//! The queue: which suspended Jobs may start.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use json_patch::jsonptr::PointerBuf;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;

use crate::api::GitRepo;
use crate::api::names::{run_prefix, split_run_name};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::indexes::{Unfinished, repo_of};
use crate::model::queue::{Waiting, admit, turn_of};
use crate::model::run::{Run, TURN_ANNOTATION, is_offered_to_kueue, is_unsuspended, job_key_of};
use crate::runtime::metrics::METRICS;
use crate::runtime::{Key, Next, http_status};

/// How long a pod that has done its work counts as winding up. A pod on a dead node must not hold the queue.
const WIND_UP: Duration = Duration::from_secs(30);

/// There is one queue, and so one key.
pub fn key() -> Key {
    Key::new("", "queue")
}

pub struct Reconciler {
    caches: Arc<Caches>,
    max_concurrent_jobs: usize,
    /// The Jobs whose admission may or may not have been stored.
    unconfirmed_admissions: Mutex<Vec<Key>>,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, max_concurrent_jobs: usize) -> Self {
        Self { caches, max_concurrent_jobs, unconfirmed_admissions: Mutex::default() }
    }

    pub async fn reconcile(self: Arc<Self>, _: Key) -> kube::Result<Next> {
        self.confirm_admissions().await?;

        let now = Timestamp::now();
        let Observed { waiting, running, next_back_off_end } = observe(&self.caches, now);
        let wind_up_ends = wind_up_ends(&self.caches, now);
        let limit = slots(self.max_concurrent_jobs, wind_up_ends.len());
        let next = next_back_off_end.sooner(wind_up_ends.into_iter().min().map_or(Next::Rest, Next::at));
        METRICS.queue_depth.set(waiting.len().try_into().unwrap_or(i64::MAX));
        METRICS.jobs_running.set(running.len().try_into().unwrap_or(i64::MAX));

        for chosen in admit(waiting, &running, limit, |namespace| self.last_turn(namespace)) {
            let Some(job) = self.caches.jobs.get(&chosen.job) else { continue };
            let turn = Timestamp::now();
            match self.start(&job, turn).await {
                Ok(()) => record_wait(&job, chosen.queued_at, turn),
                Err(error) if matches!(http_status(&error), 404 | 409) => return Ok(Next::NOW),
                Err(error) => return Err(error),
            }
        }
        Ok(next)
    }

    /// A write whose reply was lost may have started a Job that the cache still shows as queued.
    async fn confirm_admissions(&self) -> kube::Result<()> {
        let unconfirmed = self.unconfirmed_admissions.lock().clone();
        for job in &unconfirmed {
            self.caches.jobs.fetch(job).await?;
        }
        self.unconfirmed_admissions.lock().clear();
        Ok(())
    }

    fn last_turn(&self, namespace: &str) -> Option<Timestamp> {
        self.caches.jobs.in_namespace(namespace).iter().filter_map(|job| turn_of(job)).max()
    }

    async fn start(&self, job: &Job, turn: Timestamp) -> kube::Result<()> {
        let turn_path = PointerBuf::from_tokens(["metadata", "annotations", TURN_ANNOTATION]);
        let fields = [(turn_path.as_str(), json!(turn)), ("/spec/suspend", json!(false))];
        self.unconfirmed_admissions.lock().push(Key::of(job));
        // The write tests no resourceVersion: the Job controller marks a new Job as suspended at just this moment.
        self.caches.jobs.replace(job, &fields).await?;
        self.unconfirmed_admissions.lock().clear();
        Ok(())
    }
}

/// Records how long a Job waited while it could have started.
fn record_wait(job: &Job, queued_at: Timestamp, turn: Timestamp) {
    let not_before = Run::of(job, None).and_then(|run| run.ticket.not_before);
    let created_at = job.creation_timestamp().map(|time| time.0);
    let eligible_since = not_before.max(created_at).unwrap_or(turn).max(queued_at);
    METRICS.queue_wait.observe(turn.duration_since(eligible_since).as_secs_f64().max(0.0));
}

/// Kubelets can be slower to wind pods up than Jobs are to publish. Without this, those pods would fill the nodes.
fn slots(limit: usize, winding_up: usize) -> usize {
    limit.min((2 * limit).saturating_sub(winding_up))
}

/// Returns, for each pod that is alive though its Snapshot is there, when it stops counting.
fn wind_up_ends(caches: &Caches, now: Timestamp) -> Vec<Timestamp> {
    let pods = caches.pods.find(&Unfinished);
    let published_at = pods.iter().filter_map(|pod| caches.snapshots.get(&job_key_of(pod))?.creation_timestamp());
    published_at.map(|time| time.0 + WIND_UP).filter(|end| *end > now).collect()
}

struct Observed {
    waiting: Vec<Waiting>,
    /// The GitRepos that hold a slot.
    running: Vec<Key>,
    next_back_off_end: Next,
}

/// A Job that is unsuspended, or whose pod is alive.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Started {
    job: Key,
    repo: Key,
}

fn observe(caches: &Caches, now: Timestamp) -> Observed {
    let mut started = BTreeSet::new();
    for pod in caches.pods.find(&Unfinished) {
        started.insert(Started { job: job_key_of(&pod), repo: repo_of(&*pod) });
    }
    let mut waiting = Vec::new();
    let mut next_back_off_end = Next::Rest;
    for job in caches.jobs.find(&Unfinished) {
        let Some(run) = Run::of(&job, None) else { continue };
        let repo = repo_of(&*job);
        if is_unsuspended(&job) {
            started.insert(Started { job: Key::of(&*job), repo });
        } else if let Some(time) = run.ticket.held_until(now) {
            next_back_off_end = next_back_off_end.sooner(Next::at(time));
        } else if let Some(owner) = caches.live_repo(&repo)
            && is_highest_job(caches, &owner, &job)
        {
            waiting.extend(Waiting::of(&job, &owner, now));
        }
    }
    // The Snapshot is the Job's result; nothing waits for its pod to be wound up.
    started.retain(|started| caches.snapshots.get(&started.job).is_none());
    // Anyone can put our label on a pod, so it takes a GitRepo to hold a slot, and each holds one at most.
    started.retain(|started| caches.repos.get(&started.repo).is_some());
    // This comes before Kueue's Jobs are taken out, or their GitRepos could get a second Job.
    waiting.retain(|waiting| started.iter().all(|started| started.repo != waiting.repo));
    // A Job that Kueue started holds none of our slots.
    started.retain(|started| caches.jobs.get(&started.job).is_none_or(|job| !is_offered_to_kueue(&job)));
    let running: BTreeSet<_> = started.into_iter().map(|started| started.repo).collect();
    Observed { waiting, running: Vec::from_iter(running), next_back_off_end }
}

fn is_highest_job(caches: &Caches, owner: &GitRepo, job: &Job) -> bool {
    let key = Key::of(job);
    let siblings = caches.jobs.with_prefix(&key.namespace, &run_prefix(owner));
    let highest = siblings.iter().max_by_key(|job| split_run_name(&job.name_any()).map(|(_, sequence)| sequence));
    highest.is_some_and(|highest| Key::of(&**highest) == key)
}

#[cfg(test)]
mod tests {
    use super::slots;

    #[test]
    fn pods_that_are_winding_up_take_slots_only_past_the_limit() {
        assert_eq!([0, 10, 13, 20, 50].map(|winding_up| slots(10, winding_up)), [10, 10, 7, 0, 0]);
    }
}
