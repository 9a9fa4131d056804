//! A standby waits by watching its own Job, which is all that it may read. The controller wakes it by a label.

use std::pin::pin;

use futures::TryStreamExt;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{ObjectMeta, PartialObjectMeta, WatchEvent, WatchParams};
use kube::{Api, Client};
use tokio::time::{Duration, timeout};

use super::container::Task;
use crate::api::names::{COMMIT_ANNOTATION, GITREPO_LABEL, REQUEST_ANNOTATION};
use crate::api::request::Request;
use crate::api::{Failure, Reason};
use crate::runtime::{self, describe, retry};

/// Nothing tells of a connection that has silently died, so each watch is short.
const WATCH_SECONDS: u32 = 30;
const WATCH_DEADLINE: Duration = Duration::from_secs(35);
/// With the back-off, the pod gives up after some ten seconds without a watch, and an ordinary Job takes its place.
const ATTEMPTS: u32 = 7;

pub async fn await_task(client: &Client, standby: &Request) -> Result<Task, Failure> {
    tracing::info!("waiting for a commit");
    let jobs = Api::namespaced(client.clone(), &standby.namespace);
    let watch_once = |_| async {
        let watched = timeout(WATCH_DEADLINE, watch(&jobs, &standby.name)).await;
        watched.unwrap_or_else(|_| Err(runtime::error("the API server did not answer")))
    };
    loop {
        let woken = retry::WATCH.retry(ATTEMPTS, |_| true, watch_once).await;
        if let Some(job) = woken.map_err(|error| Failure::transient(Reason::APIError, describe(&error)))? {
            return task_in(job).ok_or_else(|| Failure::transient(Reason::InternalError, "the Job has no request"));
        }
    }
}

/// Returns the Job's metadata once it is woken, or `None` if the watch ends first.
async fn watch(jobs: &Api<PartialObjectMeta<Job>>, name: &str) -> kube::Result<Option<ObjectMeta>> {
    let params = WatchParams::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
    // With no version to start from, a watch begins with the Job as it is.
    let mut events = pin!(jobs.watch(&params.disable_bookmarks(), "").await?);
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(job) | WatchEvent::Modified(job) if is_woken(&job.metadata) => {
                return Ok(Some(job.metadata));
            }
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            _ => {}
        }
    }
    Ok(None)
}

fn is_woken(job: &ObjectMeta) -> bool {
    job.labels.as_ref().is_some_and(|labels| labels.contains_key(GITREPO_LABEL))
}

fn task_in(job: ObjectMeta) -> Option<Task> {
    let mut annotations = job.annotations?;
    let request = serde_json::from_str(annotations.get(REQUEST_ANNOTATION)?).ok()?;
    Some(Task { request, commit: annotations.remove(COMMIT_ANNOTATION)? })
}
