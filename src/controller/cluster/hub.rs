//! What a Cluster needs on the hub: a Lease, and for one with its own agent a namespace and two accounts.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DeleteParams, ObjectMeta};
use kube::{Resource, ResourceExt};

use crate::api::names::{
    AGENT_ACCOUNT, CLUSTER_LABEL, MANAGED_LABEL, NAMESPACE_LABEL, RENEWAL_ACCOUNT, heartbeat, hub_namespace, labelled,
};
use crate::api::{Cluster, Route};
use crate::controller::Context;
use crate::controller::shared::access::{account, binding};
use crate::runtime::{self, Key, Kind};

const UID_LABEL: &str = "towline.dev/cluster-uid";

/// The Cluster that a hub namespace, or something in one, was made for.
pub fn of_hub_object(object: &impl Kind) -> Option<Key> {
    let labels = object.labels();
    Some(Key::new(labels.get(NAMESPACE_LABEL)?, labels.get(CLUSTER_LABEL)?))
}

pub fn lease_key(cluster: &Cluster) -> Key {
    let key = Key::of(cluster);
    let namespace = if cluster.route() == Route::Agent {
        hub_namespace(&key.namespace, &key.name)
    } else {
        key.namespace.to_string()
    };
    Key::new(&namespace, &heartbeat(&key.name))
}

pub async fn sync(context: &Context, key: &Key, cluster: Option<&Cluster>) -> kube::Result<()> {
    let hub = hub_namespace(&key.namespace, &key.name);
    if let Some(namespace) =
        context.namespaces.get(&Key::new("", &hub)).filter(|_| context.settings.process.scope.contains(&key.namespace))
    {
        let is_for = |cluster: &Cluster| {
            cluster.route() == Route::Agent && cluster.uid().as_ref() == namespace.labels().get(UID_LABEL)
        };
        if !cluster.is_some_and(is_for) {
            if of_hub_object(&*namespace).as_ref() == Some(key) && namespace.metadata.deletion_timestamp.is_none() {
                dismantle(context, key, &namespace).await?;
            }
            if cluster.is_some_and(|cluster| cluster.route() == Route::Agent) {
                return Err(runtime::error(format!("the namespace {hub} of an earlier Cluster is still there")));
            }
        }
    }
    let Some(cluster) = cluster.filter(|cluster| cluster.route() != Route::Local) else { return Ok(()) };
    let uid = cluster.uid().unwrap_or_default();
    let labels =
        [(MANAGED_LABEL, "true"), (NAMESPACE_LABEL, &key.namespace), (CLUSTER_LABEL, &key.name), (UID_LABEL, &uid)];
    let metadata = |namespace: &str, name: &str| ObjectMeta {
        owner_references: cluster.owner_ref(&()).filter(|_| *namespace == *key.namespace).map(|owner| vec![owner]),
        ..labelled(namespace, name, &labels)
    };
    if cluster.route() == Route::Agent {
        context.namespaces.ensure(&Namespace { metadata: metadata("", &hub), ..Namespace::default() }).await?;
        for (name, role) in [(AGENT_ACCOUNT, "towline-cluster-agent"), (RENEWAL_ACCOUNT, "towline-cluster-renewal")] {
            context.accounts.ensure(&account(metadata(&hub, name))).await?;
            context.bindings.ensure(&binding(metadata(&hub, name), role, &Key::new(&hub, name))).await?;
        }
        let contents =
            binding(metadata(&key.namespace, &hub), "towline-cluster-contents", &Key::new(&hub, AGENT_ACCOUNT));
        context.bindings.ensure(&contents).await?;
    }
    let lease = lease_key(cluster);
    context.leases.ensure(&Lease { metadata: metadata(&lease.namespace, &lease.name), spec: None }).await
}

async fn dismantle(
    context: &Context,
    key: &Key,
    namespace: &kube::api::PartialObjectMeta<Namespace>,
) -> kube::Result<()> {
    // A Cluster that cannot be decoded has not been deleted.
    context.clusters.require_readable(key)?;
    let hub = namespace.name_any();
    // First, because that ends the agent's credentials at once.
    for account in context.accounts.in_namespace(&hub) {
        context.accounts.delete(&account, DeleteParams::default()).await?;
    }
    if let Some(binding) = context.bindings.get(&key.sibling(&hub)) {
        context.bindings.delete(&binding, DeleteParams::default()).await?;
    }
    context.namespaces.delete(namespace, DeleteParams::default()).await
}
