//! The bundle controller: from Bundles to BundleDeployments.
//!
//! One pass takes all the Bundles of a GitRepo, because pruning, removal and `dependsOn` on a cluster
//! each depend on every bundle of the same Snapshot.

mod depends;
mod desired;
mod observe;
mod plan;
mod rollout;
mod status;

pub use desired::RenderedValues;

use std::sync::Arc;

use futures::StreamExt;
use kube::ResourceExt;
use kube::api::DeleteParams;

use self::plan::Action;
use super::context::{Context, tag_logs};
use super::shared::indexes::ByRepo;
use crate::api::names::{BUNDLE_LABEL, CLUSTER_LABEL, FINALIZER, GITREPO_LABEL, NAMESPACE_LABEL, labelled};
use crate::api::{BundleDeployment, to_json};
use crate::runtime::{self, Key, Next};

const PARALLEL_WRITES: usize = 16;

pub async fn reconcile(context: Arc<Context>, key: Key) -> kube::Result<Next> {
    let Some(repo) = context.repos.get(&key) else { return release_orphans(&context, &key).await };
    tag_logs(&repo);
    let seen = observe::observe(&context, &repo).await?;
    let plans = plan::plan(&seen);
    let actions: Vec<_> = plans.iter().flatten().filter_map(|step| step.action.as_ref()).collect();
    // Made one by one, as thousands of futures would take more memory than the objects do.
    let writes = futures::stream::iter(0..actions.len()).map(|index| act(&context, actions[index]));
    // One cluster's failure holds up no other.
    let results: Vec<_> = writes.buffer_unordered(PARALLEL_WRITES).collect().await;
    let mut failure = results
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|error| (runtime::http_status(error) == 409, runtime::describe(error)));
    let mut next = if seen.should_retry() { Next::After(runtime::retry::RECONCILE.cap / 6) } else { Next::Rest };
    for (row, steps) in seen.rows.iter().zip(&plans).filter(|_| seen.in_step) {
        let Some(bundle) = &row.bundle else { continue };
        let written = if row.slots.is_empty() && (bundle.spec.removed || seen.deleting) {
            context.bundles.delete(bundle, DeleteParams::default()).await.map(|()| Next::Rest)
        } else {
            let result = status::BundleResult::of(row, bundle, steps, failure.as_ref());
            runtime::status::write(&context.bundles, &**bundle, &result).await.map(|written| written.then(Next::Rest))
        };
        match written {
            Ok(again) => next = next.sooner(again),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.map_or(Ok(next), Err)
}

async fn act(context: &Context, action: &Action) -> kube::Result<()> {
    match action {
        Action::Create(key, spec) => {
            let labels = [
                (GITREPO_LABEL, &spec.git_repo),
                (BUNDLE_LABEL, &spec.bundle),
                (CLUSTER_LABEL, &spec.cluster),
                (NAMESPACE_LABEL, &spec.source_namespace),
            ];
            let mut metadata = labelled(&key.namespace, &key.name, &labels.map(|(name, value)| (name, value.as_str())));
            metadata.finalizers = Some(vec![FINALIZER.into()]);
            context.deployments.create(&BundleDeployment { metadata, spec: spec.clone(), status: None }).await.map(drop)
        }
        Action::Update(old, spec) => context.deployments.replace(old, &[("/spec", to_json(spec))]).await.map(drop),
        Action::Delete(deployment) => release(context, deployment).await,
    }
}

/// Deletes a BundleDeployment. That alone never deletes anything on a cluster.
async fn release(context: &Context, deployment: &BundleDeployment) -> kube::Result<()> {
    let others: Vec<_> = deployment.finalizers().iter().filter(|name| *name != FINALIZER).collect();
    if others.len() < deployment.finalizers().len() {
        runtime::ignore_not_found(
            context.deployments.replace(deployment, &[("/metadata/finalizers", to_json(&others))]).await,
        )?;
    }
    if deployment.metadata.deletion_timestamp.is_none() {
        context.deployments.delete(deployment, DeleteParams::default()).await?;
    }
    Ok(())
}

/// A GitRepo whose finalizer was taken off by hand never said what it wanted, so its workloads stay.
async fn release_orphans(context: &Context, key: &Key) -> kube::Result<Next> {
    let (bundles, deployments) =
        (context.bundles.find(&ByRepo(key.clone())), context.deployments.find(&ByRepo(key.clone())));
    if (!bundles.is_empty() || !deployments.is_empty()) && context.repos.fetch(key).await?.is_none() {
        for deployment in &deployments {
            release(context, deployment).await?;
        }
        for bundle in &bundles {
            context.bundles.delete(bundle, DeleteParams::default()).await?;
        }
    }
    Ok(Next::Rest)
}
