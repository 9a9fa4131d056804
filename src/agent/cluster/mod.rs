//! The clusters that the agent deploys to, and its connection to the hub.

pub mod account;
mod downstream;
mod handle;
mod heartbeat;
mod ownership_locks;
mod remote;
mod watches;

use std::sync::Arc;

pub use downstream::HubLink;
pub use handle::ClusterHandle;
pub use ownership_locks::OwnershipGuard;
pub use remote::{RemoteClusters, with_new_spec};
pub use watches::WatchPosition;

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
        // On the hub its rights follow from its namespace, so this also keeps it from speaking for another.
        if deployment.is_stray() {
            return None;
        }
        match (self, spec.route) {
            (Self::Downstream { own }, Route::Agent) | (Self::Hub { own, .. }, Route::Local) => Some(own.clone()),
            (Self::Hub { remote, .. }, Route::Kubeconfig) => remote.handle_for(spec),
            _ => None,
        }
    }
}
