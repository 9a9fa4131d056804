//! The limits on how much the agent does at once.

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::agent::cluster::ClusterHandle;

/// A pass's place among those that work on one cluster.
pub struct Worker(Mutex<Option<OwnedSemaphorePermit>>);

impl Worker {
    pub async fn acquire(cluster: &ClusterHandle) -> Self {
        Self(Mutex::new(cluster.workers.clone().acquire_owned().await.ok()))
    }

    /// A pass calls this before Helm runs, so that a slow release blocks no other pass.
    pub fn release(&self) {
        *self.0.lock() = None;
    }
}

/// Helm runs that wait for a release have slots of their own, so that they do not hold up the quick ones.
pub struct HelmSlots {
    pub working: Semaphore,
    pub waiting: Semaphore,
}

impl HelmSlots {
    pub fn new(each: usize) -> Self {
        Self { working: Semaphore::new(each), waiting: Semaphore::new(each) }
    }
}
