//! Bounds how many pods stay for their logs. Each costs its kubelet time in every look at the node's containers.

use std::cmp::Reverse;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::DeleteParams;

use crate::controller::shared::caches::Caches;
use crate::model::run::{has_ended, is_pod_of, job_key_of};
use crate::runtime::{Key, Next};

/// The bound is for the whole cluster, so there is one key.
pub fn key() -> Key {
    Key::new("", "pods")
}

pub struct Reconciler {
    caches: Arc<Caches>,
    pods_to_keep: usize,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, pods_to_keep: usize) -> Self {
        Self { caches, pods_to_keep }
    }

    pub async fn reconcile(self: Arc<Self>, _: Key) -> kube::Result<Next> {
        let mut pods = self.caches.pods.all();
        pods.retain(|pod| self.may_be_deleted(pod));
        pods.sort_by_key(|pod| Reverse(pod.creation_timestamp()));
        let mut first_error = None;
        for pod in pods.iter().skip(self.pods_to_keep) {
            // A deletion that is refused must not stop the others.
            let deleted = self.caches.pods.delete(pod, DeleteParams::default()).await;
            first_error = first_error.or(deleted.err());
        }
        first_error.map_or(Ok(Next::Rest), Err)
    }

    /// A failure is explained from its pod, and a Job that has not counted its pod would make another.
    fn may_be_deleted(&self, pod: &Pod) -> bool {
        let job = job_key_of(pod);
        pod.metadata.deletion_timestamp.is_none()
            && pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Succeeded"))
            && self.caches.snapshots.get(&job).is_some()
            && self.caches.jobs.get(&job).is_some_and(|job| has_ended(&job) && is_pod_of(pod, &job))
    }
}
