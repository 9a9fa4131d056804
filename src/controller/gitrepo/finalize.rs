//! Lets a deleted GitRepo go once its BundleDeployments have. The bundle controller winds those up.

use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, ResourceExt};

use super::ready::RepoStatus;
use crate::api::condition::Verdict;
use crate::api::names::{GITREPO_LABEL, NAMESPACE_LABEL};
use crate::api::{BundleDeployment, GitRepo, Reason};
use crate::controller::Context;
use crate::controller::shared::access;
use crate::controller::shared::indexes::ByRepo;
use crate::model::state::verdict_of;
use crate::runtime::{self, Key, Next, status};

pub async fn finalize(repo: &GitRepo, context: &Context) -> kube::Result<Next> {
    let key = Key::of(repo);
    let bundles = context.bundles.find(&ByRepo(key.clone()));
    if !bundles.is_empty() || !context.deployments.find(&ByRepo(key.clone())).is_empty() {
        let blocked = bundles.iter().find_map(|bundle| {
            let verdict =
                verdict_of(bundle).filter(|verdict| !verdict.is_true() && verdict.reason != Reason::Deploying)?;
            Some(format!("; bundle {}: {} (spec.keepResources leaves it in place)", bundle.name_any(), verdict.message))
        });
        let verdict =
            Verdict::no(Reason::Deleting, format!("removing what was deployed{}", blocked.unwrap_or_default()));
        return Ok(status::write(&context.repos, repo, &RepoStatus::unmoved(repo, &bundles, verdict))
            .await?
            .then(Next::Rest));
    }
    // The cache may not have heard of one whose creation seemed to fail.
    let own =
        ListParams::default().labels(&format!("{GITREPO_LABEL}={},{NAMESPACE_LABEL}={}", key.name, key.namespace));
    if !Api::<PartialObjectMeta<BundleDeployment>>::all(context.client.clone()).list(&own).await?.items.is_empty() {
        return Err(runtime::error("a BundleDeployment is still there"));
    }
    if context.repos.in_namespace(&key.namespace).iter().all(|other| other.metadata.deletion_timestamp.is_some()) {
        access::revoke(context, &key.namespace).await?;
    }
    // Its Jobs, Snapshots and Contents are the garbage collector's.
    context.repos.set_finalizer(repo, false).await.map(|()| Next::Rest)
}
