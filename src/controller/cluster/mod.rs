//! The cluster controller: hub namespaces, heartbeats and sums.

pub mod group;
mod heartbeat;
mod hub;
mod status;

pub use hub::owner_of;

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;

use self::heartbeat::{Beat, Heartbeats, Reachability};
use self::status::ClusterResult;
use super::shared::caches::Caches;
use super::shared::indexes::OnCluster;
use crate::api::Route;
use crate::api::names::hub_namespace;
use crate::runtime::{self, Key, Next, Scope};

pub struct Reconciler {
    caches: Arc<Caches>,
    scope: Scope,
    heartbeats: Heartbeats,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, scope: Scope) -> Self {
        Self { caches, scope, heartbeats: Heartbeats::default() }
    }

    /// Returns the Cluster whose heartbeat this is.
    /// An agent can edit its Lease's labels, so they count only if the Lease is where that Cluster's belongs.
    pub fn owner_of_lease(&self, lease: &Lease) -> Option<Key> {
        let key = owner_of(lease)?;
        let cluster = self.caches.clusters.get(&key)?;
        (hub::lease_key(&cluster) == Key::of(lease)).then_some(key)
    }

    pub fn note_lease_changed(&self, cluster: Key) {
        self.heartbeats.note(cluster, Beat::witnessed());
    }

    pub fn note_lease_found(&self, cluster: Key) {
        self.heartbeats.note(cluster, Beat::found());
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        let caches = &self.caches;
        let cluster = caches.clusters.get(&key).filter(|cluster| cluster.metadata.deletion_timestamp.is_none());
        let prepared = hub::sync(caches, &self.scope, &key, cluster.as_deref()).await;
        let Some(cluster) = cluster else {
            self.heartbeats.forget(&key);
            prepared?;
            return Ok(Next::Rest);
        };
        let reachability = match &prepared {
            Ok(()) if cluster.route() == Route::Local => Reachability::of_local(caches.agent_outage.get()),
            Ok(()) => self.heartbeats.judge(&cluster, caches.leases.get(&hub::lease_key(&cluster)).as_deref()),
            Err(error) => Reachability::unprepared(error),
        };
        let was_prepared = cluster.status.as_ref().is_some_and(|status| !status.namespace.is_empty());
        let has_hub_namespace = cluster.route() == Route::Agent && (prepared.is_ok() || was_prepared);
        let namespace = has_hub_namespace.then(|| hub_namespace(&key.namespace, &key.name));
        let readable = caches.require_readable_deployments(&key.namespace);
        let mut result = ClusterResult::of(namespace, reachability.verdict, &caches.deployments.find(&OnCluster(key)));
        if let Err(error) = &readable {
            result.forget_readiness(error);
        }
        let written = runtime::status::write(&caches.clusters, &*cluster, &result).await;
        prepared.and(readable)?;
        Ok(written?.then(reachability.recheck))
    }
}
