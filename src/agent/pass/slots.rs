//! The limits on how much the agent does at once.

use parking_lot::Mutex;

use crate::agent::cluster::ClusterHandle;
use crate::api::DeploymentSpec;
use crate::runtime::{Key, Turn, TurnLimits, Turns};

/// A pass's place among those that work on one cluster.
pub struct Worker(Mutex<Option<Turn>>);

impl Worker {
    pub async fn acquire(cluster: &ClusterHandle, namespace: &str) -> Self {
        Self(Mutex::new(Some(cluster.workers.take(namespace).await)))
    }

    /// A pass calls this before Helm runs, so that a slow release blocks no other pass.
    pub fn release(&self) {
        *self.0.lock() = None;
    }
}

/// Helm runs that wait for a release have slots of their own, so that they do not hold up the quick ones.
pub struct HelmSlots {
    working: Turns,
    waiting: Turns,
}

impl HelmSlots {
    pub fn new(each: usize) -> Self {
        let limits = TurnLimits::of_processes(each);
        Self { working: Turns::new(limits), waiting: Turns::new(limits) }
    }

    pub async fn take(&self, spec: &DeploymentSpec) -> Turn {
        let slots = if spec.options.helm.waits_for_health() { &self.waiting } else { &self.working };
        slots.take_for(Key::new(&spec.source_namespace, &spec.cluster)).await
    }
}
