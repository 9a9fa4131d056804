//! The clusters that a namespace can deploy to.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;

use crate::api::condition::{self, REACHABLE};
use crate::api::names::{LOCAL, identity};
use crate::api::{BundleDeployment, Cluster, ClusterGroup, Route, Window};
use crate::render::customize::ClusterFacts;
use crate::runtime::Key;

#[derive(Clone, Debug, Default)]
pub struct TargetCluster {
    pub facts: ClusterFacts,
    /// The first UID of its Cluster. It is empty for `local` if no Cluster describes that.
    pub uid: String,
    pub route: Route,
    pub paused: bool,
    pub windows: Vec<Window>,
    /// Why it cannot be reached.
    pub outage: Option<String>,
    /// Its hub namespace is not there yet.
    pub unprepared: bool,
}

/// Returns the clusters by name. `local` is always among them.
pub fn target_clusters(
    namespace: &str,
    clusters: &[Arc<Cluster>],
    groups: &[Arc<ClusterGroup>],
) -> BTreeMap<String, Arc<TargetCluster>> {
    let local = TargetCluster { facts: ClusterFacts::local(namespace), ..TargetCluster::default() };
    let mut targets = BTreeMap::from([(LOCAL.to_owned(), Arc::new(local))]);
    for cluster in clusters {
        if cluster.metadata.deletion_timestamp.is_none() {
            targets.insert(cluster.name_any(), Arc::new(TargetCluster::of(cluster, groups)));
        }
    }
    targets
}

impl TargetCluster {
    fn of(cluster: &Cluster, groups: &[Arc<ClusterGroup>]) -> Self {
        let reachable = condition::find(cluster.conditions(), REACHABLE);
        let outage = reachable.filter(|reachable| reachable.status == "False");
        let has_hub_namespace = cluster.status.as_ref().is_some_and(|status| !status.namespace.is_empty());
        Self {
            facts: ClusterFacts::of(cluster, groups.iter().map(Arc::as_ref)),
            uid: identity(cluster),
            route: cluster.route(),
            paused: cluster.spec.paused,
            windows: cluster.spec.windows.clone(),
            outage: outage.map(|reachable| reachable.message.clone()),
            unprepared: cluster.route() == Route::Agent && !has_hub_namespace,
        }
    }

    pub fn name(&self) -> &str {
        &self.facts.name
    }

    pub fn deployment_key(&self, bundle: &str) -> Key {
        let (namespace, name) = self.route.place_of(&self.facts.namespace, &self.facts.name, bundle);
        Key::new(&namespace, &name)
    }

    /// Whether a BundleDeployment was made for this very cluster.
    /// A Cluster that was made again under the same name may be another cluster altogether.
    pub fn is_target_of(&self, deployment: &BundleDeployment) -> bool {
        deployment.spec.route == self.route && (self.route == Route::Local || deployment.spec.cluster_uid == self.uid)
    }
}
