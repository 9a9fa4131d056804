//! Metrics that follow from what the caches see.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;

use crate::api::GitRepo;
use crate::api::condition::{self, READY, STALLED};
use crate::controller::Context;
use crate::model::run::job_end;
use crate::runtime::Key;
use crate::runtime::metrics::{self, job_ended};

fn ended(job: &Job, succeeded: bool) {
    let started = job.status.as_ref().and_then(|status| status.start_time.as_ref()).map(|time| time.0);
    if let Some(start) = started.max(crate::model::queue::turn_of(job)) {
        job_ended(succeeded, Timestamp::now().duration_since(start).try_into().unwrap_or_default());
    }
}

fn count(repo: &GitRepo, change: i64) {
    let is = |kind| condition::find(repo.conditions(), kind).is_some_and(|condition| condition.status == "True");
    let state = if is(READY) {
        "ready"
    } else if is(STALLED) {
        "stalled"
    } else {
        "not_ready"
    };
    metrics::count_gitrepos(state, change);
}

pub fn connect(context: &Arc<Context>) {
    let (jobs, snapshots) = (context.jobs.clone(), context.snapshots.clone());
    context.snapshots.subscribe(move |old, new| {
        if let Some((snapshot, job)) =
            new.filter(|_| old.is_none()).and_then(|new| Some((new, jobs.get(&Key::of(new))?)))
        {
            ended(
                &job,
                snapshot.spec.error.is_none() && snapshot.spec.bundles.iter().all(|bundle| bundle.error.is_none()),
            );
        }
    });
    context.jobs.subscribe(move |old, new| {
        let Some(job) = old.filter(|old| job_end(old).is_none() && snapshots.get(&Key::of(*old)).is_none()) else {
            return;
        };
        let was_running = job.spec.as_ref().is_some_and(|spec| spec.suspend != Some(true));
        if new.map_or(was_running, |new| job_end(new).is_some_and(|end| end.type_.starts_with("Fail"))) {
            ended(job, false);
        }
    });
    context.repos.all().iter().for_each(|repo| count(repo, 1));
    context.repos.subscribe(|old, new| {
        old.into_iter().zip([-1]).chain(new.zip(Some(1))).for_each(|(repo, change)| count(repo, change));
    });
}
