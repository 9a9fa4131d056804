//! The gitrepo controller: moves Bundles to a Snapshot, and says whether the GitRepo is Ready.

pub mod bundles;
mod finalize;
mod outcome;
mod ready;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use self::ready::RepoStatus;
use super::context::{Context, tag_logs};
use super::shared::choose::{self, Choice};
use super::shared::indexes::ByRepo;
use super::shared::policy::Rules;
use crate::api::names::LOCAL;
use crate::api::{Failure, GitRepo, Reason, Snapshot};
use crate::runtime::metrics::METRICS;
use crate::runtime::status::{self, Written};
use crate::runtime::{Key, Next, describe, events};

/// Nothing announces that another GitRepo has given up a name.
const NAME_RETRY: Duration = Duration::from_secs(5);

pub async fn reconcile_key(context: Arc<Context>, key: Key) -> kube::Result<Next> {
    let Some(repo) = context.repos.get(&key) else { return Ok(Next::Rest) };
    tag_logs(&repo);
    if repo.metadata.deletion_timestamp.is_some() {
        return finalize::finalize(&repo, &context).await;
    }
    if context.is_terminating(&key.namespace) {
        return Ok(Next::Rest);
    }
    if !repo.finalizers().iter().any(|name| name == crate::api::names::FINALIZER) {
        return context.repos.set_finalizer(&repo, true).await.map(|()| Next::NOW);
    }
    reconcile(&repo, &context).await
}

pub async fn reconcile(repo: &GitRepo, context: &Context) -> kube::Result<Next> {
    let key = Key::of(repo);
    let (snapshots, choice, acted) = match observe(repo, context) {
        Ok((snapshots, choice)) => {
            let acted = bundles::sync(context, repo, &choice, snapshots.last().map(|snapshot| &**snapshot)).await;
            (snapshots, choice, acted)
        }
        Err(error) => (Vec::new(), Choice::Stay, Err(error)),
    };
    let choice = acted
        .as_ref()
        .map_or_else(|error| Choice::Hold(Failure::transient(Reason::APIError, describe(error))), |()| choice);
    let bundles = context.bundles.find(&ByRepo(key.clone()));
    let status = RepoStatus::of(repo, &choice, snapshots.last().map(|snapshot| &**snapshot), &bundles);
    // A conflict is no news to anyone; the next pass follows at once.
    let is_conflict = acted.as_ref().is_err_and(|error| matches!(crate::runtime::http_status(error), 409));
    let written = if is_conflict { Ok(Written::Dropped) } else { status::write(&context.repos, repo, &status).await };
    if matches!(written, Ok(Written::Stored)) {
        if let Some(age) = status.newly_deployed(repo).and_then(|commit| context.poller.age(&key, commit)) {
            METRICS.commit_to_ready.observe(age.as_secs_f64());
        }
        events::announce(&context.client, repo, status.notices(repo)).await;
    }
    acted?;
    let written = written?;
    if matches!(written, Written::Dropped | Written::Gone) {
        return Ok(written.then(Next::Rest));
    }
    let (outcomes, recheck) = outcome::decide(repo, &choice, &snapshots, &bundles, Timestamp::now());
    let mut next = recheck.map_or(Next::Rest, Next::at);
    for (snapshot, outcome) in outcomes {
        next = next.sooner(status::write(&context.snapshots, snapshot, &outcome).await?.then(Next::Rest));
    }
    Ok(if matches!(&choice, Choice::Hold(why) if why.reason == Reason::NameTaken) {
        next.sooner(Next::After(NAME_RETRY))
    } else {
        next
    })
}

fn observe(repo: &GitRepo, context: &Context) -> kube::Result<(Vec<Arc<Snapshot>>, Choice)> {
    let (key, snapshots) = (Key::of(repo), context.snapshots_of(repo)?);
    context.bundles.require_readable(&key.sibling(""))?;
    let choice = choose::choose(repo, &snapshots);
    let taken = choice.snapshot().into_iter().flat_map(|snapshot| &snapshot.spec.bundles).find_map(|entry| {
        let owner = &context
            .bundles
            .get(&key.sibling(&entry.name))
            .filter(|bundle| bundle.spec.git_repo != *key.name)?
            .spec
            .git_repo;
        Some(Failure::transient(
            Reason::NameTaken,
            format!("the bundle name {} of {} is taken by GitRepo {owner}", entry.name, entry.path),
        ))
    });
    let hold =
        Rules::of(context, &key.namespace)?.check_repo(&repo.spec).or(ambiguous_targets(repo, context)?).or(taken);
    Ok((snapshots, hold.map_or(choice, Choice::Hold)))
}

/// Fleet would deploy to the group `default`, and we to `local`. Guessing either way could be costly.
fn ambiguous_targets(repo: &GitRepo, context: &Context) -> kube::Result<Option<Failure>> {
    let key = Key::of(repo).sibling("default");
    if !repo.spec.targets.is_empty() {
        return Ok(None);
    }
    context.groups.require_readable(&key)?;
    let Some(selector) = context.groups.get(&key).and_then(|group| group.spec.selector.clone()) else {
        return Ok(None);
    };
    let others = context
        .clusters
        .in_namespace(&key.namespace)
        .iter()
        .any(|c| c.name_any() != LOCAL && selector.matches(c.labels()));
    let advice = "the ClusterGroup default selects other clusters, which Fleet would deploy to; \
                  set spec.targets to [{clusterGroup: default}] or [{clusterName: local}]";
    Ok(others.then(|| Failure::permanent(Reason::TargetsRequired, advice)))
}
