//! The clusters that the agent deploys to, and its connection to the hub.

pub mod account;
mod downstream;
mod handle;
mod heartbeat;
mod ownership_locks;
mod remote;
mod watches;

pub use downstream::HubLink;
pub use handle::ClusterHandle;
pub use ownership_locks::OwnershipGuard;
pub use remote::{RemoteClusters, with_new_spec};
pub use watches::WatchPosition;

use std::sync::Arc;

use crate::api::{BundleDeployment, Route};

/// The clusters that this agent can reach. `own` is the one that it runs in.
pub enum Clusters {
    Hub { own: Arc<ClusterHandle>, remote: Arc<RemoteClusters> },
    Downstream { own: Arc<ClusterHandle> },
}

impl Clusters {
    /// The cluster that a BundleDeployment goes to, once there is a way to it.
    pub fn target_of(&self, deployment: &BundleDeployment) -> Option<Arc<ClusterHandle>> {
        let spec = &deployment.spec;
        // On the hub its rights follow from its namespace, so it must not speak for another.
        let is_in_source_namespace = deployment.metadata.namespace.as_ref() == Some(&spec.source_namespace);
        match (self, spec.route) {
            (Self::Downstream { own }, Route::Agent) => Some(own.clone()),
            (Self::Hub { own, .. }, Route::Local) if is_in_source_namespace => Some(own.clone()),
            (Self::Hub { remote, .. }, Route::Kubeconfig) if is_in_source_namespace => remote.handle_for(spec),
            _ => None,
        }
    }
}
