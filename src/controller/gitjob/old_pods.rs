//! Bounds how many pods stay for their logs. Each costs its kubelet time in every look at the node's containers.

use std::cmp::Reverse;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::DeleteParams;

use crate::controller::context::Context;
use crate::model::run;
use crate::runtime::{Key, Next};

/// The bound is for the whole cluster, so there is one key.
pub fn key() -> Key {
    Key::new("", "pods")
}

/// A failure is explained from its pod, and a Job that has not counted its pod would make another.
fn is_spent(context: &Context, pod: &Pod) -> bool {
    let job = Key::of(pod).sibling(run::job_of(pod));
    pod.metadata.deletion_timestamp.is_none()
        && pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Succeeded"))
        && context.snapshots.get(&job).is_some()
        && context.jobs.get(&job).is_some_and(|job| run::has_ended(&job) && run::is_pod_of(pod, &job))
}

pub async fn reconcile(context: Arc<Context>, _: Key) -> kube::Result<Next> {
    let mut pods = context.pods.all();
    pods.retain(|pod| is_spent(&context, pod));
    pods.sort_by_key(|pod| Reverse(pod.creation_timestamp()));
    let mut result = Ok(());
    for pod in pods.iter().skip(context.settings.kept_job_pods) {
        // One that is refused must not keep the others.
        result = result.and(context.pods.delete(pod, DeleteParams::default()).await);
    }
    result.map(|()| Next::Rest)
}
