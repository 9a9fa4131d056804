//! The hub's copy of the cluster. Between two awaits, a reconciler sees all of it at one instant.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::{Client, ResourceExt};

use super::agent_outage::AgentOutage;
use super::indexes::{ByRepo, DependantsIn, FilledFrom, OnCluster, StrayOf, Unfinished};
use super::jobs::Jobs;
use crate::api::names::{GITREPO_LABEL, MANAGED_LABEL, hub_namespace, run_prefix, split_run_name};
use crate::api::{
    Bundle, BundleDeployment, Cluster, ClusterGroup, Content, GitRepo, Notifier, Policy, Snapshot, SourceKind,
    SourceObject,
};
use crate::model::run::slim_pod;
use crate::runtime::{Cache, Indexer, Key, Watch, Watches};

pub struct Caches {
    pub repos: Cache<GitRepo>,
    pub snapshots: Cache<Snapshot>,
    pub contents: Cache<PartialObjectMeta<Content>>,
    pub bundles: Cache<Bundle>,
    /// The BundleDeployments, with only a few samples of their inventory entries.
    pub deployments: Cache<BundleDeployment>,
    pub clusters: Cache<Cluster>,
    pub groups: Cache<ClusterGroup>,
    pub policies: Cache<Policy>,
    pub notifiers: Cache<Notifier>,
    pub jobs: Jobs,
    pub pods: Cache<Pod>,
    pub leases: Cache<Lease>,
    pub namespaces: Cache<PartialObjectMeta<Namespace>>,
    pub secrets: Cache<PartialObjectMeta<Secret>>,
    pub config_maps: Cache<PartialObjectMeta<ConfigMap>>,
    pub accounts: Cache<PartialObjectMeta<ServiceAccount>>,
    pub bindings: Cache<PartialObjectMeta<RoleBinding>>,
    pub agent_outage: AgentOutage,
}

impl Caches {
    /// Starts every watch but that of the GitRepos, which runs already. The caches fill in the background.
    pub fn start(watches: &mut Watches, repos: Cache<GitRepo>) -> Self {
        Self {
            repos,
            snapshots: watches.start(Watch::default()),
            contents: watches.start(Watch { indexes: vec![Indexer::of::<ByRepo>()], ..Watch::default() }),
            bundles: watches.start(Watch {
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<DependantsIn>(), Indexer::of::<FilledFrom>()],
                ..Watch::default()
            }),
            deployments: watches.start(Watch {
                slim: slim_deployment,
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<OnCluster>(), Indexer::of::<StrayOf>()],
                ..Watch::default()
            }),
            clusters: watches.start(Watch::default()),
            groups: watches.start(Watch::default()),
            policies: watches.start(Watch::default()),
            notifiers: watches.start(Watch::default()),
            jobs: Jobs::start(watches),
            pods: watches.start(Watch {
                labels: GITREPO_LABEL,
                slim: slim_pod,
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<Unfinished>()],
                ..Watch::default()
            }),
            leases: watches.start(Watch { labels: MANAGED_LABEL, ..Watch::default() }),
            namespaces: watches.start(Watch::default()),
            secrets: watches.start(Watch {
                fields: "type!=helm.sh/release.v1",
                slim: only_version,
                ..Watch::default()
            }),
            config_maps: watches.start(Watch { slim: only_version, ..Watch::default() }),
            accounts: watches.start(Watch { labels: MANAGED_LABEL, ..Watch::default() }),
            agent_outage: AgentOutage::default(),
            bindings: watches.start(Watch { labels: MANAGED_LABEL, ..Watch::default() }),
        }
    }

    pub fn client(&self) -> &Client {
        self.repos.client()
    }

    /// Returns a GitRepo, unless it is being deleted.
    pub fn live_repo(&self, key: &Key) -> Option<Arc<GitRepo>> {
        self.repos.get(key).filter(|repo| repo.metadata.deletion_timestamp.is_none())
    }

    /// Returns a GitRepo's Snapshots, lowest first. They go by name, which a Job cannot forge, and not by label.
    pub fn snapshots_of(&self, repo: &GitRepo) -> kube::Result<Vec<Arc<Snapshot>>> {
        let key = Key::of(repo);
        let prefix = run_prefix(repo);
        self.snapshots.require_readable(&key.sibling(&prefix))?;
        let mut snapshots = self.snapshots.with_prefix(&key.namespace, &prefix);
        snapshots.retain(|snapshot| sequence_after(&prefix, &snapshot.name_any()).is_some());
        snapshots.sort_by_key(|snapshot| snapshot.sequence());
        Ok(snapshots)
    }

    /// Fails if a BundleDeployment that may come from this namespace could not be decoded.
    /// Those of a cluster with its own agent lie in that cluster's hub namespace.
    pub fn require_readable_deployments(&self, namespace: &str) -> kube::Result<()> {
        if self.deployments.require_all_readable().is_ok() {
            return Ok(());
        }
        self.deployments.require_readable(&Key::new(namespace, ""))?;
        for cluster in self.clusters.in_namespace(namespace) {
            self.deployments.require_readable(&Key::new(&hub_namespace(namespace, &cluster.name_any()), ""))?;
        }
        Ok(())
    }

    pub fn version_of_source(&self, namespace: &str, source: &SourceObject) -> Option<String> {
        let key = Key::new(namespace, &source.name);
        match source.kind {
            SourceKind::ConfigMap => self.config_maps.get(&key)?.resource_version(),
            SourceKind::Secret => self.secrets.get(&key)?.resource_version(),
        }
    }

    pub fn namespace(&self, name: &str) -> Option<Arc<PartialObjectMeta<Namespace>>> {
        self.namespaces.get(&Key::new("", name))
    }

    pub fn is_terminating(&self, namespace: &str) -> bool {
        self.namespace(namespace).is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_some())
    }
}

/// Returns the sequence number in the name of a Job or Snapshot, if the rest of the name is this prefix.
pub fn sequence_after(prefix: &str, name: &str) -> Option<u64> {
    let (start, sequence) = split_run_name(name)?;
    (start == prefix).then_some(sequence)
}

/// The hub asks only whether an inventory has any entry of certain sorts, so one of each is enough.
fn slim_deployment(deployment: &mut BundleDeployment) {
    let is_leaving = deployment.spec.removal.is_some();
    let Some(status) = &mut deployment.status else { return };
    let entries = &status.inventory.entries;
    let samples = [
        entries.iter().find(|entry| entry.id().may_own_data()),
        entries.iter().find(|entry| entry.stale && entry.id().may_own_data()),
        entries.iter().find(|entry| entry.succeeded.is_some()),
        entries.iter().find(|entry| !entry.stale && entry.id().is_release()),
        entries.iter().find(|entry| is_leaving && !entry.id().is_holder()),
    ];
    status.inventory.entries = samples.into_iter().flatten().cloned().collect();
}

/// A cluster has many Secrets and ConfigMaps, and the hub needs to know only which version of each there is.
fn only_version<K>(object: &mut PartialObjectMeta<K>) {
    let ObjectMeta { name, namespace, resource_version, .. } = std::mem::take(&mut object.metadata);
    object.metadata = ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() };
    object.types = None;
}
