//! The clusters that a namespace can deploy to.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;

use crate::api::condition::{self, REACHABLE};
use crate::api::names::{LOCAL, hub_namespace, joined};
use crate::api::{BundleDeployment, Cluster, ClusterGroup, Route};
use crate::render::customize::ClusterFacts;
use crate::runtime::Key;

#[derive(Clone, Debug, Default)]
pub struct TargetCluster {
    pub facts: ClusterFacts,
    /// Of its Cluster; empty for `local` without one.
    pub uid: String,
    pub route: Route,
    pub paused: bool,
    /// Why it cannot be reached.
    pub outage: Option<String>,
    /// Its hub namespace is not there yet.
    pub unprepared: bool,
}

/// By name. `local` is always among them.
pub fn target_clusters(
    namespace: &str,
    clusters: &[Arc<Cluster>],
    groups: &[Arc<ClusterGroup>],
) -> BTreeMap<String, Arc<TargetCluster>> {
    let site = |cluster: &Arc<Cluster>| {
        let outage = condition::find(cluster.conditions(), REACHABLE).filter(|reachable| reachable.status == "False");
        let site = TargetCluster {
            facts: ClusterFacts::of(cluster, groups.iter().map(|group| &**group)),
            uid: cluster.uid().unwrap_or_default(),
            route: cluster.route(),
            paused: cluster.spec.paused,
            outage: outage.map(|reachable| reachable.message.clone()),
            unprepared: cluster.route() == Route::Agent
                && cluster.status.as_ref().is_none_or(|status| status.namespace.is_empty()),
        };
        (cluster.name_any(), Arc::new(site))
    };
    let implicit = (
        LOCAL.to_owned(),
        Arc::new(TargetCluster { facts: ClusterFacts::local(namespace), ..TargetCluster::default() }),
    );
    [implicit]
        .into_iter()
        .chain(clusters.iter().filter(|cluster| cluster.metadata.deletion_timestamp.is_none()).map(site))
        .collect()
}

impl TargetCluster {
    pub fn deployment_key(&self, bundle: &str) -> Key {
        let ClusterFacts { namespace, name, .. } = &self.facts;
        match self.route {
            Route::Local => Key::new(namespace, bundle),
            Route::Kubeconfig => Key::new(namespace, &joined("", bundle, name)),
            Route::Agent => Key::new(&hub_namespace(namespace, name), bundle),
        }
    }

    /// A Cluster that was made again under the same name may be another cluster altogether.
    pub fn holds(&self, deployment: &BundleDeployment) -> bool {
        deployment.spec.route == self.route && (self.route == Route::Local || deployment.spec.cluster_uid == self.uid)
    }
}
