//! Writes BundleDeployments.

use futures::{StreamExt, stream};
use kube::ResourceExt;
use kube::api::DeleteParams;

use super::plan::{Action, Step};
use super::recovery::CheckpointChange;
use crate::api::names::{BUNDLE_LABEL, CLUSTER_LABEL, FINALIZER, GITREPO_LABEL, NAMESPACE_LABEL, labelled};
use crate::api::{BundleDeployment, DeploymentSpec, to_json};
use crate::runtime::{Cache, Key, describe, http_status, ignore_not_found};

const PARALLEL_WRITES: usize = 16;

/// Takes every action, so that one cluster's failure holds up no other.
pub async fn carry_out(cache: &Cache<BundleDeployment>, plans: &[Vec<Step>]) -> kube::Result<()> {
    let actions: Vec<_> = plans.iter().flatten().filter_map(|step| step.action.as_ref()).collect();
    // The futures are made one by one, as thousands of them would take more memory than the objects do.
    let writes = stream::iter(0..actions.len()).map(|index| take_action(cache, actions[index]));
    let results: Vec<_> = writes.buffer_unordered(PARALLEL_WRITES).collect().await;
    let errors = results.into_iter().filter_map(Result::err);
    // A conflict tells least. Of the other errors the same one is picked each time, so that status stays still.
    let most_telling = errors.min_by_key(|error| (http_status(error) == 409, describe(error)));
    most_telling.map_or(Ok(()), Err)
}

pub async fn store_checkpoints(cache: &Cache<BundleDeployment>, changes: Vec<CheckpointChange>) -> kube::Result<()> {
    let writes = stream::iter(changes).map(|CheckpointChange { deployment, mut patch }| async move {
        // The server refuses this if the name is another object's by now.
        patch["metadata"]["uid"] = deployment.uid().into();
        ignore_not_found(cache.patch_any(&Key::of(&*deployment), patch).await).map(drop)
    });
    let results: Vec<_> = writes.buffer_unordered(PARALLEL_WRITES).collect().await;
    results.into_iter().collect()
}

async fn take_action(cache: &Cache<BundleDeployment>, action: &Action) -> kube::Result<()> {
    match action {
        Action::Create(key, spec) => {
            cache.create(&new_deployment(key, spec)).await?;
        }
        Action::Update(old, spec) => {
            cache.replace(old, &[("/spec", to_json(spec))]).await?;
        }
        Action::Delete(deployment) => delete_deployment(cache, deployment).await?,
    }
    Ok(())
}

fn new_deployment(key: &Key, spec: &DeploymentSpec) -> BundleDeployment {
    let labels = [
        (GITREPO_LABEL, spec.git_repo.as_str()),
        (BUNDLE_LABEL, spec.bundle.as_str()),
        (CLUSTER_LABEL, spec.cluster.as_str()),
        (NAMESPACE_LABEL, spec.source_namespace.as_str()),
    ];
    let mut metadata = labelled(&key.namespace, &key.name, &labels);
    metadata.finalizers = Some(vec![FINALIZER.into()]);
    BundleDeployment { metadata, spec: spec.clone(), status: None }
}

/// Deletes a BundleDeployment. That alone never deletes anything on a cluster.
pub async fn delete_deployment(cache: &Cache<BundleDeployment>, deployment: &BundleDeployment) -> kube::Result<()> {
    let finalizers = deployment.finalizers();
    if finalizers.iter().any(|name| name == FINALIZER) {
        let others: Vec<_> = finalizers.iter().filter(|name| *name != FINALIZER).collect();
        ignore_not_found(cache.replace(deployment, &[("/metadata/finalizers", to_json(&others))]).await)?;
    }
    if deployment.metadata.deletion_timestamp.is_none() {
        cache.delete(deployment, DeleteParams::default()).await?;
    }
    Ok(())
}
