//! The queue: which suspended Jobs may start.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use crate::api::names::{KUEUE_LABEL, run_prefix, split_run_name};
use crate::controller::context::Context;
use crate::controller::shared::indexes::{Unfinished, repo_of};
use crate::model::queue::{Waiting, admit, turn_of};
use crate::model::run::{self, Run, TURN_ANNOTATION};
use crate::runtime::metrics::METRICS;
use crate::runtime::{Key, Next, http_status};

/// How long a pod that has done its work counts as winding up. One on a dead node must not hold the queue.
const WIND_UP: Duration = Duration::from_secs(30);

/// There is one queue, and so one key.
pub fn key() -> Key {
    Key::new("", "queue")
}

/// Kubelets can be slower to wind pods up than Jobs are to publish. Without this, those pods would fill the nodes.
fn slots(limit: usize, winding_up: usize) -> usize {
    limit.min((2 * limit).saturating_sub(winding_up))
}

/// For each pod that is alive though its Snapshot is there, when it stops counting.
fn winding_up(context: &Context, now: Timestamp) -> Vec<Timestamp> {
    let published =
        |pod: &Arc<Pod>| context.snapshots.get(&Key::of(&**pod).sibling(run::job_of(pod)))?.creation_timestamp();
    context
        .pods
        .find(&Unfinished)
        .iter()
        .filter_map(published)
        .map(|at| at.0 + WIND_UP)
        .filter(|end| *end > now)
        .collect()
}

pub async fn reconcile(context: Arc<Context>, _: Key) -> kube::Result<Next> {
    // A write whose reply was lost may have started a Job that the cache still shows as queued.
    let unconfirmed_admissions = context.job_memory.unconfirmed_admissions.lock().clone();
    for job in &unconfirmed_admissions {
        context.jobs.fetch(job).await?;
    }
    context.job_memory.unconfirmed_admissions.lock().clear();

    let now = Timestamp::now();
    let ((waiting, running, next), winding_up) = (observe(&context, now), winding_up(&context, now));
    let limit = slots(context.settings.max_concurrent_jobs as usize, winding_up.len());
    let next = next.sooner(winding_up.into_iter().min().map_or(Next::Rest, Next::at));
    METRICS.queue_depth.set(waiting.len().try_into().unwrap_or(i64::MAX));
    METRICS.jobs_running.set(running.len().try_into().unwrap_or(i64::MAX));
    let last_turn = |namespace: &str| context.jobs.in_namespace(namespace).iter().filter_map(|job| turn_of(job)).max();
    for chosen in admit(waiting, &running, limit, last_turn) {
        let Some(job) = context.jobs.get(&chosen.job) else { continue };
        let turn = Timestamp::now();
        context.job_memory.unconfirmed_admissions.lock().push(chosen.job.clone());
        // Not by resourceVersion: the Job controller marks a new Job as suspended at just this moment.
        let annotation = format!("/metadata/annotations/{}", TURN_ANNOTATION.replace('/', "~1"));
        match context.jobs.replace(&job, &[(&annotation, json!(turn)), ("/spec/suspend", json!(false))]).await {
            Ok(_) => context.job_memory.unconfirmed_admissions.lock().clear(),
            Err(error) if matches!(http_status(&error), 404 | 409) => return Ok(Next::NOW),
            Err(error) => return Err(error),
        }
        let eligible =
            Run::of(&job, None).and_then(|run| run.ticket.not_before).max(job.creation_timestamp().map(|time| time.0));
        METRICS
            .queue_wait
            .observe(turn.duration_since(eligible.unwrap_or(turn).max(chosen.queued_at)).as_secs_f64().max(0.0));
    }
    Ok(next)
}

fn observe(context: &Context, now: Timestamp) -> (Vec<Waiting>, Vec<Key>, Next) {
    let pods = context.pods.find(&Unfinished);
    let mut holders: BTreeSet<_> =
        pods.iter().map(|pod| (Key::of(&**pod).sibling(run::job_of(pod)), repo_of(&**pod))).collect();
    let (mut waiting, mut next) = (Vec::new(), Next::Rest);
    for job in context.jobs.find(&Unfinished) {
        let (key, repo) = (Key::of(&*job), repo_of(&*job));
        let Some(run) = Run::of(&job, None) else { continue };
        if job.spec.as_ref().is_some_and(|spec| spec.suspend != Some(true)) {
            holders.insert((key, repo));
        } else if let Some(time) = run.ticket.not_before.filter(|time| *time > now) {
            next = next.sooner(Next::at(time));
        } else if let Some(owner) = context.repos.get(&repo).filter(|owner| owner.metadata.deletion_timestamp.is_none())
        {
            let own = context.jobs.with_prefix(&key.namespace, &run_prefix(&owner));
            let highest = own.iter().max_by_key(|job| split_run_name(&job.name_any()).map(|(_, sequence)| sequence));
            if highest.is_some_and(|job| Key::of(&**job) == key) {
                waiting.extend(Waiting::of(&job, &owner, now));
            }
        }
    }
    // The Snapshot is the Job's result; nothing waits for its pod to be wound up.
    holders.retain(|(job, _)| context.snapshots.get(job).is_none());
    // Anyone can put our label on a pod, so it takes a GitRepo to hold a slot, and each holds one at most.
    holders.retain(|(_, repo)| context.repos.get(repo).is_some());
    waiting.retain(|job| holders.iter().all(|(_, repo)| *repo != job.repo));
    holders.retain(|(job, _)| context.jobs.get(job).is_none_or(|job| !job.labels().contains_key(KUEUE_LABEL)));
    let running: BTreeSet<_> = holders.into_iter().map(|(_, repo)| repo).collect();
    (waiting, running.into_iter().collect(), next)
}

#[cfg(test)]
mod tests {
    #[test]
    fn pods_that_are_winding_up_take_slots_only_past_the_limit() {
        assert_eq!([0, 10, 13, 20, 50].map(|winding_up| super::slots(10, winding_up)), [10, 10, 7, 0, 0]);
    }
}
