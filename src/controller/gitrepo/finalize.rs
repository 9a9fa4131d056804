//! Lets a deleted GitRepo go once its BundleDeployments have gone. The bundle controller winds those up.

use std::sync::Arc;

use kube::api::{DeleteParams, ListParams, PartialObjectMeta};
use kube::{Api, Client, ResourceExt};

use super::status::RepoStatus;
use crate::api::condition::Verdict;
use crate::api::names::{GITREPO_LABEL, NAMESPACE_LABEL};
use crate::api::{Bundle, BundleDeployment, GitRepo, Reason};
use crate::controller::shared::access::remove_job_account;
use crate::controller::shared::caches::Caches;
use crate::controller::shared::indexes::ByRepo;
use crate::model::state::{describe_wait, verdict_of};
use crate::runtime::{self, Key, Next, ignore_not_found, status};

pub async fn finalize(repo: &GitRepo, caches: &Caches) -> kube::Result<Next> {
    let key = Key::of(repo);
    let bundles = caches.bundles.find(&ByRepo(key.clone()));
    if !bundles.is_empty() || !caches.deployments.find(&ByRepo(key.clone())).is_empty() {
        let result = RepoStatus::unmoved(repo, &bundles, deleting(&bundles));
        let written = status::write(&caches.repos, repo, &result).await?;
        return Ok(written.then(Next::Rest));
    }
    // The cache may not have heard of a BundleDeployment whose creation seemed to fail.
    if has_stored_deployments(caches.client(), &key).await? {
        return Err(runtime::error("a BundleDeployment is still there"));
    }
    let neighbours = caches.repos.in_namespace(&key.namespace);
    if neighbours.iter().all(|other| other.metadata.deletion_timestamp.is_some()) {
        remove_job_account(caches, &key.namespace).await?;
    }
    delete_restored(repo, caches).await?;
    // The garbage collector removes the GitRepo's Jobs, Snapshots and Contents.
    caches.repos.set_finalizer(repo, false).await?;
    Ok(Next::Rest)
}

/// What has been restored from a backup has no owner, so the garbage collector would leave it.
async fn delete_restored(repo: &GitRepo, caches: &Caches) -> kube::Result<()> {
    for snapshot in caches.snapshots_of(repo).unwrap_or_default() {
        if snapshot.owner_references().is_empty() {
            caches.snapshots.delete(&snapshot, DeleteParams::default()).await?;
        }
    }
    for content in caches.contents.find(&ByRepo(Key::of(repo))) {
        if content.owner_references().is_empty() {
            caches.contents.delete(&content, DeleteParams::default()).await?;
        }
    }
    Ok(())
}

/// Returns the verdict for `Ready`, which names the first bundle that holds the deletion up.
fn deleting(bundles: &[Arc<Bundle>]) -> Verdict {
    let blocker = bundles.iter().find_map(|bundle| describe_blocker(bundle));
    let message = match blocker.or_else(|| bundles.iter().find_map(|bundle| describe_wait(bundle))) {
        Some(cause) => format!("removing what was deployed; {cause} (spec.keepResources leaves it in place)"),
        None => "removing what was deployed".to_owned(),
    };
    Verdict::no(Reason::Deleting, message)
}

fn describe_blocker(bundle: &Bundle) -> Option<String> {
    let verdict = verdict_of(bundle)?;
    if verdict.is_true() || verdict.reason == Reason::Deploying {
        return None;
    }
    Some(format!("bundle {}: {}", bundle.name_any(), verdict.message))
}

async fn has_stored_deployments(client: &Client, repo: &Key) -> kube::Result<bool> {
    let selector = format!("{GITREPO_LABEL}={},{NAMESPACE_LABEL}={}", repo.name, repo.namespace);
    let api = Api::<PartialObjectMeta<BundleDeployment>>::all(client.clone());
    // A kind whose CRD has gone has no objects.
    let list = ignore_not_found(api.list(&ListParams::default().labels(&selector)).await)?;
    Ok(list.is_some_and(|list| !list.items.is_empty()))
}
