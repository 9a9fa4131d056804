//! Metrics that follow from what the caches see.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;

use crate::api::condition::{self, READY, STALLED};
use crate::api::{GitRepo, Snapshot};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::jobs::Jobs;
use crate::model::run::{end_condition, is_standby, is_unsuspended, start_time, turn_of};
use crate::runtime::metrics::{count_gitrepos, job_ended};
use crate::runtime::{Cache, Key};

pub fn connect(caches: &Caches) {
    let jobs = caches.jobs.clone();
    caches.snapshots.subscribe(move |old, new| {
        if old.is_none()
            && let Some(snapshot) = new
        {
            record_published_job(snapshot, &jobs);
        }
    });

    let snapshots = caches.snapshots.clone();
    caches.jobs.labelled.subscribe(move |old, new| {
        if let Some(old) = old {
            record_if_failed(old, new, &snapshots);
        }
    });

    for repo in caches.repos.all() {
        count_gitrepos(state_label(&repo), 1);
    }
    caches.repos.subscribe(|old, new| {
        if let Some(repo) = old {
            count_gitrepos(state_label(repo), -1);
        }
        if let Some(repo) = new {
            count_gitrepos(state_label(repo), 1);
        }
    });
}

fn record_published_job(snapshot: &Snapshot, jobs: &Jobs) {
    let Some(job) = jobs.get(&Key::of(snapshot)) else { return };
    let Some(duration) = time_since_start(&job) else { return };
    let spec = &snapshot.spec;
    let succeeded = spec.error.is_none() && spec.bundles.iter().all(|bundle| bundle.error.is_none());
    job_ended(succeeded, duration);
}

/// Records a Job that fails, or is deleted while it runs, before it has published.
fn record_if_failed(old: &Job, new: Option<&Job>, snapshots: &Cache<Snapshot>) {
    let is_recorded = end_condition(old).is_some() || snapshots.get(&Key::of(old)).is_some();
    // An ordinary Job takes the place of a standby that fails, and counts instead.
    if is_recorded || is_standby(old) {
        return;
    }
    let has_failed = match new {
        Some(new) => end_condition(new).is_some_and(|end| end.type_.starts_with("Fail")),
        None => is_unsuspended(old),
    };
    if has_failed && let Some(duration) = time_since_start(old) {
        let succeeded = false;
        job_ended(succeeded, duration);
    }
}

fn time_since_start(job: &Job) -> Option<Duration> {
    let start = start_time(job).max(turn_of(job))?;
    Some(Timestamp::now().duration_since(start).try_into().unwrap_or_default())
}

fn state_label(repo: &GitRepo) -> &'static str {
    let is_true = |kind| condition::find(repo.conditions(), kind).is_some_and(|condition| condition.status == "True");
    if is_true(READY) {
        "ready"
    } else if is_true(STALLED) {
        "stalled"
    } else {
        "not_ready"
    }
}
