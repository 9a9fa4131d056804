//! What a Cluster needs on the hub: a Lease, and for one with its own agent a namespace and two accounts.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DeleteParams, ObjectMeta, PartialObjectMeta};
use kube::{Resource, ResourceExt};

use crate::api::names::{
    AGENT_ACCOUNT, CLUSTER_LABEL, MANAGED_LABEL, NAMESPACE_LABEL, RENEWAL_ACCOUNT, heartbeat, hub_namespace, identity,
    labelled,
};
use crate::api::{Cluster, Route};
use crate::controller::shared::access::{account, binding};
use crate::controller::shared::caches::Caches;
use crate::runtime::{self, Key, Kind, Scope};

const UID_LABEL: &str = "towline.dev/cluster-uid";

/// Returns the Cluster that a hub namespace, or something in one, was made for.
pub fn owner_of(object: &impl Kind) -> Option<Key> {
    let labels = object.labels();
    Some(Key::new(labels.get(NAMESPACE_LABEL)?, labels.get(CLUSTER_LABEL)?))
}

pub fn lease_key(cluster: &Cluster) -> Key {
    let key = Key::of(cluster);
    let name = heartbeat(&key.name);
    if cluster.route() == Route::Agent {
        Key::new(&hub_namespace(&key.namespace, &key.name), &name)
    } else {
        key.sibling(&name)
    }
}

/// Makes what the Cluster with this key needs, and removes what an earlier one left.
pub async fn sync(caches: &Caches, scope: &Scope, key: &Key, cluster: Option<&Cluster>) -> kube::Result<()> {
    if scope.contains(&key.namespace) {
        remove_stale_namespace(caches, key, cluster).await?;
    }
    let Some(cluster) = cluster else { return Ok(()) };
    match cluster.route() {
        Route::Local => return Ok(()),
        Route::Agent => ensure_agent_access(caches, cluster).await?,
        Route::Kubeconfig => {}
    }
    let lease = lease_key(cluster);
    caches.leases.ensure(&Lease { metadata: metadata_for(cluster, &lease.namespace, &lease.name), spec: None }).await
}

/// Fails if the Cluster needs a hub namespace, and that of an earlier Cluster is in the way.
async fn remove_stale_namespace(caches: &Caches, key: &Key, cluster: Option<&Cluster>) -> kube::Result<()> {
    let name = hub_namespace(&key.namespace, &key.name);
    let Some(namespace) = caches.namespace(&name) else { return Ok(()) };
    let with_agent = cluster.filter(|cluster| cluster.route() == Route::Agent);
    if with_agent.is_some_and(|cluster| Some(&identity(cluster)) == namespace.labels().get(UID_LABEL)) {
        return Ok(());
    }
    let is_ours = owner_of(&*namespace).as_ref() == Some(key);
    if is_ours && namespace.metadata.deletion_timestamp.is_none() {
        remove_agent_access(caches, key, &namespace).await?;
    }
    if with_agent.is_some() {
        return Err(runtime::error(format!("the namespace {name} of an earlier Cluster is still there")));
    }
    Ok(())
}

async fn ensure_agent_access(caches: &Caches, cluster: &Cluster) -> kube::Result<()> {
    let key = Key::of(cluster);
    let hub = hub_namespace(&key.namespace, &key.name);
    let namespace = Namespace { metadata: metadata_for(cluster, "", &hub), ..Namespace::default() };
    caches.namespaces.ensure(&namespace).await?;
    for (name, role) in [(AGENT_ACCOUNT, "towline-cluster-agent"), (RENEWAL_ACCOUNT, "towline-cluster-renewal")] {
        let metadata = metadata_for(cluster, &hub, name);
        caches.accounts.ensure(&account(metadata.clone())).await?;
        caches.bindings.ensure(&binding(metadata, role, &Key::new(&hub, name))).await?;
    }
    let metadata = metadata_for(cluster, &key.namespace, &hub);
    caches.bindings.ensure(&binding(metadata, "towline-cluster-contents", &Key::new(&hub, AGENT_ACCOUNT))).await
}

async fn remove_agent_access(
    caches: &Caches,
    cluster: &Key,
    namespace: &PartialObjectMeta<Namespace>,
) -> kube::Result<()> {
    let hub = namespace.name_any();
    end_credentials(caches, cluster).await?;
    if let Some(binding) = caches.bindings.get(&cluster.sibling(&hub)) {
        caches.bindings.delete(&binding, DeleteParams::default()).await?;
    }
    caches.namespaces.delete(namespace, DeleteParams::default()).await
}

/// Deleting its accounts locks an agent out at once.
pub async fn end_credentials(caches: &Caches, cluster: &Key) -> kube::Result<()> {
    // A Cluster that cannot be decoded has not been deleted.
    caches.clusters.require_readable(cluster)?;
    for account in caches.accounts.in_namespace(&hub_namespace(&cluster.namespace, &cluster.name)) {
        caches.accounts.delete(&account, DeleteParams::default()).await?;
    }
    Ok(())
}

/// Returns the metadata of an object that is made for a Cluster.
fn metadata_for(cluster: &Cluster, namespace: &str, name: &str) -> ObjectMeta {
    let key = Key::of(cluster);
    let uid = identity(cluster);
    let labels =
        [(MANAGED_LABEL, "true"), (NAMESPACE_LABEL, &key.namespace), (CLUSTER_LABEL, &key.name), (UID_LABEL, &uid)];
    let mut metadata = labelled(namespace, name, &labels);
    // An owner must be in the object's own namespace.
    if *namespace == *key.namespace {
        metadata.owner_references = cluster.owner_ref(&()).map(|owner| vec![owner]);
    }
    metadata
}
