//! Compares a working copy with what is deployed, cluster by cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use kube::api::ListParams;
use kube::{Api, Client};
use serde::Serialize;

use super::change::{Change, Comparison, Objects};
use super::renderer::Renderer;
use crate::api::names::hub_namespace;
use crate::api::{BundleDeployment, DeploymentSpec, GitRepo, Placement, Route, SnapshotBundle};
use crate::bundle::ReadCommit;
use crate::model::clusters::{TargetCluster, target_clusters};
use crate::render::customize::{ClusterFacts, Customized, DefaultTarget, customize};
use crate::render::keep::why_kept;
use crate::view::lookup;

type TargetClusters = BTreeMap<String, Arc<TargetCluster>>;

/// The clusters on which exactly the same would change, and those changes.
#[derive(Serialize)]
pub struct ChangeSet {
    pub clusters: Vec<String>,
    pub changes: Vec<Change>,
}

/// Leaves out any cluster that neither has nor would get a bundle of the GitRepo.
pub async fn diff_commit(client: &Client, repo: &GitRepo, commit: ReadCommit) -> anyhow::Result<Vec<ChangeSet>> {
    let clusters = list_clusters(client).await?;
    let deployments = list_deployments(client, repo, &clusters).await?;
    let mut renderer = Renderer::new(client.clone(), commit.blobs);
    let mut change_sets = Vec::new();
    for (name, target) in &clusters {
        let bundles = ClusterBundles::new(repo, &target.facts, &commit.bundles, &deployments);
        if bundles.wanted.is_empty() && bundles.deployed.is_empty() {
            continue;
        }
        let comparison = bundles.compare(&mut renderer).await.with_context(|| format!("cluster {name}"))?;
        add_cluster(&mut change_sets, name, comparison.changes());
    }
    Ok(change_sets)
}

async fn list_clusters(client: &Client) -> kube::Result<TargetClusters> {
    let clusters: Vec<_> = lookup::list(client, "").await?.into_iter().map(Arc::new).collect();
    let groups: Vec<_> = lookup::list(client, "").await?.into_iter().map(Arc::new).collect();
    Ok(target_clusters(client.default_namespace(), &clusters, &groups))
}

async fn list_deployments(
    client: &Client,
    repo: &GitRepo,
    clusters: &TargetClusters,
) -> kube::Result<Vec<BundleDeployment>> {
    let mut deployments = lookup::owned(client, repo).await?;
    let owned_by_repo = ListParams::default().labels(&lookup::owner_selector(repo));
    for (name, cluster) in clusters {
        // A cluster with its own agent has its BundleDeployments in its hub namespace.
        if cluster.route == Route::Agent {
            let namespace = hub_namespace(client.default_namespace(), name);
            let api = Api::<BundleDeployment>::namespaced(client.clone(), &namespace);
            deployments.extend(api.list(&owned_by_repo).await?);
        }
    }
    Ok(deployments)
}

fn add_cluster(change_sets: &mut Vec<ChangeSet>, cluster: &str, changes: Vec<Change>) {
    match change_sets.iter_mut().find(|set| set.changes == changes) {
        Some(set) => set.clusters.push(cluster.to_owned()),
        None => change_sets.push(ChangeSet { clusters: vec![cluster.to_owned()], changes }),
    }
}

/// The bundles of a GitRepo that one cluster has, and those that it would get.
struct ClusterBundles<'a> {
    repo: &'a GitRepo,
    cluster: &'a ClusterFacts,
    /// The working copy's bundles for this cluster, each under its name.
    wanted: BTreeMap<&'a str, Customized>,
    deployed: Vec<&'a DeploymentSpec>,
}

impl<'a> ClusterBundles<'a> {
    fn new(
        repo: &'a GitRepo,
        cluster: &'a ClusterFacts,
        bundles: &'a [SnapshotBundle],
        deployments: &'a [BundleDeployment],
    ) -> Self {
        let placement = Placement {
            targets: repo.spec.targets.clone(),
            target_namespace: repo.spec.target_namespace.clone(),
            ..Placement::default()
        };
        let mut wanted = BTreeMap::new();
        for bundle in bundles {
            if let Some(definition) = &bundle.definition
                && let Some(customized) = customize(definition, &placement, cluster, DefaultTarget::Local)
            {
                wanted.insert(bundle.name.as_str(), customized);
            }
        }
        let specs = deployments.iter().map(|deployment| &deployment.spec);
        let deployed = specs.filter(|spec| spec.cluster == cluster.name).collect();
        Self { repo, cluster, wanted, deployed }
    }

    async fn compare(&self, renderer: &mut Renderer) -> anyhow::Result<Comparison> {
        let mut comparison = Comparison::default();
        for (bundle, customized) in &self.wanted {
            let objects =
                renderer.objects(bundle, customized, self.cluster).await.with_context(|| format!("bundle {bundle}"))?;
            comparison.after.extend(Objects::clone(&objects));
        }
        for spec in &self.deployed {
            let objects = renderer.objects(&spec.bundle, &as_customized(spec), self.cluster).await?;
            let keeps_all = self.leaves_workloads(spec);
            for (id, object) in objects.iter() {
                if keeps_all || why_kept(id, &object["metadata"], &spec.options).is_some() {
                    comparison.kept.insert(id.clone());
                }
                comparison.before.insert(id.clone(), object.clone());
            }
        }
        Ok(comparison)
    }

    /// Says whether the whole bundle would leave this cluster while its objects stay.
    fn leaves_workloads(&self, spec: &DeploymentSpec) -> bool {
        let is_leaving = !self.wanted.contains_key(spec.bundle.as_str());
        is_leaving && (self.repo.spec.keep_resources || spec.options.keep_resources)
    }
}

fn as_customized(spec: &DeploymentSpec) -> Customized {
    Customized {
        options: spec.options.clone(),
        content: Ok(spec.content.clone()),
        values: spec.values.clone(),
        // The controller has already filled in the templates of what is deployed.
        templated: false,
    }
}
