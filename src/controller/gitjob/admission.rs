//! The queue: which suspended Jobs may start.

use std::collections::BTreeSet;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;

use super::starts::{Progress, Starts};
use crate::api::GitRepo;
use crate::api::condition::{self, PODS_READY};
use crate::api::names::{run_prefix, split_run_name};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::indexes::{Unfinished, repo_of};
use crate::model::queue::{Slots, Waiting, admit, turn_of};
use crate::model::run::{Run, is_of_a_standby, is_offered_to_kueue, is_unsuspended, job_key_of};
use crate::runtime::metrics::METRICS;
use crate::runtime::{Key, Next};

/// How long a pod that has done its work counts as winding up. A pod on a dead node must not hold the queue.
const WIND_UP: Duration = Duration::from_secs(30);
/// Stuck Jobs beyond this many for each slot hold slots again, since a fault of the whole cluster would otherwise admit all.
const STUCK_PER_SLOT: usize = 10;

/// There is one queue, and so one key.
pub fn key() -> Key {
    Key::new("", "queue")
}

pub struct Reconciler {
    caches: Arc<Caches>,
    starts: Arc<Starts>,
    max_concurrent_jobs: usize,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, starts: Arc<Starts>, max_concurrent_jobs: usize) -> Self {
        Self { caches, starts, max_concurrent_jobs }
    }

    /// A pass waits for no request, so no namespace's admission control can hold the queue.
    pub fn reconcile(self: Arc<Self>, _: Key) -> Ready<kube::Result<Next>> {
        let now = Timestamp::now();
        let Observed { waiting, running, stuck, next_back_off_end } =
            observe(&self.caches, &self.starts, self.max_concurrent_jobs * STUCK_PER_SLOT, now);
        let winding_up = winding_up(&self.caches, now);
        let next = winding_up.iter().map(|pod| Next::at(pod.counts_until)).fold(next_back_off_end, Next::sooner);
        METRICS.queue_depth.set(waiting.len().try_into().unwrap_or(i64::MAX));
        METRICS.jobs_running.set(running.len().try_into().unwrap_or(i64::MAX));

        let slots = Slots {
            limit: self.max_concurrent_jobs,
            are_shared: self.caches.repos.spans_namespaces(),
            running,
            stuck,
            winding_up: winding_up.into_iter().map(|pod| pod.repo).collect(),
        };
        for chosen in admit(waiting, &slots, |namespace| self.last_turn(namespace)) {
            self.starts.begin(chosen);
        }
        ready(Ok(next))
    }

    fn last_turn(&self, namespace: &str) -> Option<Timestamp> {
        self.caches.jobs.with_prefix(namespace, "").iter().filter_map(|job| turn_of(job)).max()
    }
}

/// A pod that is alive though its Snapshot is there.
struct WindingUp {
    repo: Key,
    counts_until: Timestamp,
}

fn winding_up(caches: &Caches, now: Timestamp) -> Vec<WindingUp> {
    let mut found = Vec::new();
    for pod in caches.pods.find(&Unfinished) {
        let published_at = caches.snapshots.get(&job_key_of(&pod)).and_then(|snapshot| snapshot.creation_timestamp());
        if let Some(counts_until) = published_at.map(|time| time.0 + WIND_UP).filter(|end| *end > now) {
            found.push(WindingUp { repo: repo_of(&*pod), counts_until });
        }
    }
    found
}

struct Observed {
    waiting: Vec<Waiting>,
    /// The GitRepos that hold a slot.
    running: Vec<Key>,
    /// The GitRepos whose Jobs have been admitted, and cannot get a pod.
    stuck: Vec<Key>,
    next_back_off_end: Next,
}

/// A Job that is unsuspended, or whose pod is alive.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Started {
    job: Key,
    repo: Key,
}

fn observe(caches: &Caches, starts: &Starts, most_stuck: usize, now: Timestamp) -> Observed {
    let mut started = BTreeSet::new();
    // A standby's pod is alive long before it has a slot, so only its Job counts.
    for pod in caches.pods.find(&Unfinished).into_iter().filter(|pod| !is_of_a_standby(pod)) {
        started.insert(Started { job: job_key_of(&pod), repo: repo_of(&*pod) });
    }
    let mut waiting = Vec::new();
    let mut next_back_off_end = Next::Rest;
    for job in caches.jobs.find(&Unfinished) {
        let Some(run) = Run::of(&job, None) else { continue };
        let repo = repo_of(&*job);
        let start = starts.progress(&repo, &Key::of(&*job));
        let held_until = match start {
            Some(Progress::Refused { until }) if until > now => Some(until),
            _ => run.ticket.held_until(now),
        };
        if is_unsuspended(&job) || matches!(start, Some(Progress::Sent | Progress::Slow)) {
            started.insert(Started { job: Key::of(&*job), repo });
        } else if let Some(time) = held_until {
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
    let is_stuck = |Started { job, repo }: &&Started| {
        starts.progress(repo, job) == Some(Progress::Slow) || cannot_get_a_pod(caches, repo)
    };
    let stuck: BTreeSet<_> =
        started.iter().filter(is_stuck).take(most_stuck).map(|started| started.repo.clone()).collect();
    let admitted: BTreeSet<_> = started.into_iter().map(|started| started.repo).collect();
    let running = admitted.difference(&stuck).cloned().collect();
    Observed { waiting, running, stuck: Vec::from_iter(stuck), next_back_off_end }
}

/// Whether the Job's pod is refused or cannot start. Often only an Event tells, which the gitjob reconciler has read.
fn cannot_get_a_pod(caches: &Caches, repo: &Key) -> bool {
    let Some(repo) = caches.repos.get(repo) else { return false };
    let reason = condition::find(repo.conditions(), PODS_READY).map_or("", |pods| &pods.reason);
    matches!(reason, "FailedCreate" | "FailedMount" | "Unschedulable" | "ErrImagePull" | "ImagePullBackOff")
}

fn is_highest_job(caches: &Caches, owner: &GitRepo, job: &Job) -> bool {
    let key = Key::of(job);
    let siblings = caches.jobs.with_prefix(&key.namespace, &run_prefix(owner));
    let highest = siblings.iter().max_by_key(|job| split_run_name(&job.name_any()).map(|(_, sequence)| sequence));
    highest.is_some_and(|highest| Key::of(&**highest) == key)
}
