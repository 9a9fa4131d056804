//! All that a pass reads from the caches. But for `crds` and `lags`, it is read at one instant, before anything is awaited.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use super::crds::Crds;
use super::depends::Graph;
use super::lags::Lags;
use crate::api::names::LOCAL;
use crate::api::{Bundle, BundleDeployment, GitRepo, Route};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::in_step::are_in_step;
use crate::controller::shared::indexes::ByRepo;
use crate::controller::shared::policy::Rules;
use crate::model::clusters::{TargetCluster, target_clusters};
use crate::runtime::Key;

/// The clusters of a namespace, by name.
pub type Clusters = BTreeMap<String, Arc<TargetCluster>>;

pub struct Inputs {
    pub now: Timestamp,
    pub repo: Arc<GitRepo>,
    pub clusters: Clusters,
    pub rules: Rules,
    /// The GitRepo's Bundles, sorted by name.
    pub bundles: Vec<Arc<Bundle>>,
    /// Their inventories hold only the samples that `slim_deployment` keeps.
    pub deployments: Vec<Arc<BundleDeployment>>,
    /// The Bundles are all at one Snapshot. Until they are, nothing is deployed or pruned.
    pub are_in_step: bool,
    /// The GitRepo or its namespace is being deleted.
    pub is_deleting: bool,
    pub namespace_is_ending: bool,
    /// They are taken to be intact until a plan depends on it, and are read then.
    pub crds: Crds,
    /// The peers are taken to have caught up until a plan depends on it, and are read then.
    pub lags: Lags,
    pub graph: Graph,
    pub removal_graph: Graph,
    /// The bundles that this GitRepo's bundles depend on.
    pub prerequisites: Vec<Prerequisite>,
}

pub struct Prerequisite {
    pub bundle: Arc<Bundle>,
    /// This is set if the bundle belongs to another GitRepo.
    pub foreign: Option<Foreign>,
}

pub struct Foreign {
    pub repo: Arc<GitRepo>,
    /// The bundle's BundleDeployments, by the name of their cluster.
    pub deployments: HashMap<String, Arc<BundleDeployment>>,
}

impl Inputs {
    pub fn read(repo: Arc<GitRepo>, caches: &Caches) -> kube::Result<Self> {
        let key = Key::of(&*repo);
        let namespace = &key.namespace;
        let any_name = key.sibling("");
        caches.clusters.require_readable(&any_name)?;
        caches.groups.require_readable(&any_name)?;
        caches.bundles.require_readable(&any_name)?;
        caches.require_readable_deployments(namespace)?;

        let groups = caches.groups.in_namespace(namespace);
        let mut clusters = target_clusters(namespace, &caches.clusters.in_namespace(namespace), &groups);
        if let Some(local) = clusters.get_mut(LOCAL).filter(|local| local.route == Route::Local) {
            Arc::make_mut(local).outage = caches.agent_outage.get();
        }
        let rules = Rules::of(caches, namespace)?;
        let bundles = caches.bundles.find(&ByRepo(key.clone()));
        let deployments = caches.deployments.find(&ByRepo(key.clone()));
        let namespace_is_ending = caches.is_terminating(namespace);
        let is_deleting = namespace_is_ending || repo.metadata.deletion_timestamp.is_some();
        let are_in_step = is_deleting || are_in_step(caches, &repo, &bundles);
        let graph = Graph::of(caches, &key, &bundles);
        let removal_graph = Graph::for_removal(caches, &bundles);
        let mut prerequisites = Vec::new();
        for bundle in graph.prerequisites() {
            let foreign = Foreign::read(bundle, &repo, &clusters, caches);
            prerequisites.push(Prerequisite { bundle: bundle.clone(), foreign });
        }
        Ok(Self {
            now: Timestamp::now(),
            repo,
            clusters,
            rules,
            bundles,
            deployments,
            are_in_step,
            is_deleting,
            namespace_is_ending,
            crds: Crds::Intact,
            lags: Lags::default(),
            graph,
            removal_graph,
            prerequisites,
        })
    }
}

impl Foreign {
    fn read(bundle: &Bundle, own_repo: &GitRepo, clusters: &Clusters, caches: &Caches) -> Option<Self> {
        let repo = caches.repos.get(&Key::of(bundle).sibling(&bundle.spec.git_repo))?;
        if repo.metadata.uid == own_repo.metadata.uid {
            return None;
        }
        let bundle_name = bundle.name_any();
        let mut deployments = HashMap::new();
        for (cluster_name, cluster) in clusters {
            if let Some(deployment) = caches.deployments.get(&cluster.deployment_key(&bundle_name))
                && !deployment.is_stray()
            {
                deployments.insert(cluster_name.clone(), deployment);
            }
        }
        Some(Self { repo, deployments })
    }
}
