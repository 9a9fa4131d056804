//! Collects the Snapshots and Contents that nothing needs, and discards Contents that are corrupt.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DeleteParams;

use super::context::{Context, tag_logs};
use super::shared::indexes::ByRepo;
use crate::api::names::MANAGED_LABEL;
use crate::api::{Definition, GitRepo, Outcome, Reason, Snapshot};
use crate::content::archive_name;
use crate::model::run::Run;
use crate::runtime::{Key, Next, contents};

const HISTORY: usize = 10;
/// The bundle controller stores a cluster's values a moment before a BundleDeployment names them.
const GRACE: Duration = Duration::from_mins(1);

/// The Snapshots to keep, given all of them, lowest first.
fn kept<'a>(repo: &GitRepo, snapshots: &'a [Arc<Snapshot>]) -> Vec<&'a Snapshot> {
    let newest = |test: &dyn Fn(&Snapshot) -> bool| snapshots.iter().rfind(|snapshot| test(snapshot));
    let status = repo.status.clone().unwrap_or_default();
    let special = [
        newest(&|snapshot| snapshot.refusal(&repo.spec).is_none()),
        newest(&|snapshot| snapshot.failure(&repo.spec).is_none()),
        newest(&|snapshot| snapshot.outcome() == Some(Outcome::Healthy)),
        newest(&|snapshot| snapshot.name_any() == status.snapshot),
        newest(&|snapshot| snapshot.name_any() == repo.spec.pinned_snapshot),
    ];
    snapshots.iter().rev().take(HISTORY).chain(special.into_iter().flatten()).map(|snapshot| &**snapshot).collect()
}

pub async fn reconcile(context: Arc<Context>, key: Key) -> kube::Result<Next> {
    let Some(repo) = context.repos.get(&key).filter(|repo| repo.metadata.deletion_timestamp.is_none()) else {
        return Ok(Next::Rest);
    };
    tag_logs(&repo);
    let deployments = context.deployments.find(&ByRepo(key.clone()));
    let reported: HashSet<_> =
        deployments.iter().filter_map(|d| Some(&d.status.as_ref()?.unreadable_content)).collect();
    for name in reported.into_iter().filter(|name| !name.is_empty()) {
        discard_if_corrupt(&context, &key.sibling(name)).await?;
    }
    let snapshots = context.snapshots_of(&repo)?;
    let keep = kept(&repo, &snapshots);
    for snapshot in snapshots.iter().filter(|snapshot| keep.iter().all(|kept| kept.sequence() != snapshot.sequence())) {
        context.snapshots.delete(snapshot, DeleteParams::default()).await?;
    }
    collect_contents(&context, &repo).await
}

/// Whether a Job may be storing Contents for a Snapshot that is not in the cache.
async fn may_be_storing(context: &Context, repo: &Key) -> kube::Result<bool> {
    for job in
        context.jobs.find(&ByRepo(repo.clone())).iter().filter(|job| context.snapshots.get(&Key::of(&***job)).is_none())
    {
        let Some(run) = Run::of(job, None).filter(|run| !run.is_queued()) else { continue };
        if run.is_admitted() || context.snapshots.fetch(&Key::of(&**job)).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn collect_contents(context: &Context, repo: &GitRepo) -> kube::Result<Next> {
    let (key, mut next) = (Key::of(repo), Next::Rest);
    context.bundles.require_readable(&key.sibling(""))?;
    context.deployments.require_readable(&key.sibling(""))?;
    let (snapshots, bundles, deployments) = (
        context.snapshots_of(repo)?,
        context.bundles.find(&ByRepo(key.clone())),
        context.deployments.find(&ByRepo(key.clone())),
    );
    let mut named: HashSet<&str> =
        snapshots.iter().flat_map(|snapshot| snapshot.contents()).map(String::as_str).collect();
    named.extend(
        bundles
            .iter()
            .filter_map(|bundle| bundle.spec.definition.as_ref())
            .flat_map(Definition::contents)
            .map(String::as_str),
    );
    named.extend(deployments.iter().flat_map(|deployment| deployment.contents()).map(String::as_str));
    // By name, so the first chunk goes first and never vouches for chunks that are gone.
    for content in context
        .contents
        .find(&ByRepo(key.clone()))
        .iter()
        .filter(|content| !named.contains(archive_name(&content.name_any())))
    {
        let ripe = content
            .creation_timestamp()
            .map(|time| time.0 + GRACE)
            .filter(|_| content.labels().contains_key(MANAGED_LABEL));
        if let Some(ripe) = ripe.filter(|ripe| *ripe > Timestamp::now()) {
            next = next.sooner(Next::at(ripe));
        } else if may_be_storing(context, &key).await? || context.snapshots_of(repo)?.last() != snapshots.last() {
            break;
        } else {
            context.contents.delete(content, DeleteParams::default()).await?;
        }
    }
    Ok(next)
}

/// Takes no agent's word for it. Once the Content is missing, the gitjob reconciler has it rebuilt.
pub async fn discard_if_corrupt(context: &Context, content: &Key) -> kube::Result<()> {
    let chunks = context.contents.with_prefix(&content.namespace, &content.name);
    if chunks.iter().all(|chunk| chunk.name_any() != *content.name) {
        return Ok(());
    }
    let read = contents::fetch_files(&context.client, &content.namespace, &content.name).await;
    if let Some(failure) = read.err().filter(|failure| failure.reason == Reason::ContentUnreadable) {
        tracing::warn!("{failure}; discarding it");
        for chunk in chunks.iter().rev() {
            context.contents.delete(chunk, DeleteParams::default()).await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn ten_are_kept_and_the_good_the_healthy_the_deployed_and_the_pinned() {
        let snapshot = |number: u64| {
            let error = (number > 7).then(|| json!({"reason": "InvalidYAML"}));
            let status = (number <= 3).then(|| json!({"outcome": "Healthy"}));
            Arc::new(from_json(
                json!({"metadata": {"name": format!("a-{number}")}, "spec": {"error": error}, "status": status}),
            ))
        };
        let repo = from_json(
            json!({"metadata": {}, "spec": {"repo": "", "pinnedSnapshot": "a-1"}, "status": {"snapshot": "a-5"}}),
        );
        let all: Vec<_> = (1..=20).map(snapshot).collect();
        let numbers: std::collections::BTreeSet<_> =
            kept(&repo, &all).iter().map(|snapshot| snapshot.sequence()).collect();
        assert_eq!(numbers, [1, 3, 5, 7].into_iter().chain(11..=20).collect());
    }
}
