//! Deletes the resources that no GitRepo stands behind. That never deletes a workload.

use jiff::Timestamp;
use kube::Resource;
use kube::api::DeleteParams;

use super::act::delete_deployment;
use crate::api::checkpoint::{Recovery, end_of_restore};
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
                tracing::warn!(%deployment, error = describe(&error), "cannot delete a stray BundleDeployment");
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
    let mut next = Next::Rest;
    for deployment in &deployments {
        if deployment.recovery() == Some(Recovery::Restored) && may_get_its_gitrepo(&**deployment) {
            next = next.sooner(Next::at(end_of_restore(&**deployment)));
        } else {
            delete_deployment(&caches.deployments, deployment).await?;
        }
    }
    for bundle in &bundles {
        if bundle.status.is_none() && may_get_its_gitrepo(&**bundle) {
            next = next.sooner(Next::at(end_of_restore(&**bundle)));
        } else {
            caches.bundles.delete(bundle, DeleteParams::default()).await?;
        }
    }
    Ok(next)
}

/// A restore may bring the GitRepo back last.
fn may_get_its_gitrepo(restored: &impl Resource) -> bool {
    restored.meta().deletion_timestamp.is_none() && Timestamp::now() < end_of_restore(restored)
}
