//! Deletes the resources that no GitRepo stands behind. That never deletes a workload.

use kube::api::DeleteParams;

use super::act::delete_deployment;
use crate::controller::shared::caches::Caches;
use crate::controller::shared::indexes::{ByRepo, StrayOf};
use crate::runtime::{Key, Next, describe};

/// A stray's finalizer would hold its namespace for ever. It may be another tenant's, so a failure here stops nothing.
pub async fn delete_strays(caches: &Caches, repo: &Key) {
    for stray in caches.deployments.find(&StrayOf(repo.clone())) {
        let deployment = Key::of(&*stray);
        match delete_deployment(&caches.deployments, &stray).await {
            Ok(()) => tracing::warn!(%deployment, "deleted a stray BundleDeployment"),
            Err(error) => {
                tracing::warn!(%deployment, error = describe(&error), "cannot delete a stray BundleDeployment")
            }
        }
    }
}

/// A GitRepo whose finalizer was taken off by hand never said what it wanted, so its workloads stay.
pub async fn delete_orphans(caches: &Caches, repo: &Key) -> kube::Result<Next> {
    let bundles = caches.bundles.find(&ByRepo(repo.clone()));
    let deployments = caches.deployments.find(&ByRepo(repo.clone()));
    if bundles.is_empty() && deployments.is_empty() {
        return Ok(Next::Rest);
    }
    if caches.repos.fetch(repo).await?.is_some() {
        return Ok(Next::Rest);
    }
    for deployment in &deployments {
        delete_deployment(&caches.deployments, deployment).await?;
    }
    for bundle in &bundles {
        caches.bundles.delete(bundle, DeleteParams::default()).await?;
    }
    Ok(Next::Rest)
}
