//! The state of a GitRepo, in brief or down to its clusters.

use jiff::Timestamp;
use kube::{Client, ResourceExt};
use serde::Serialize;

use super::lookup;
use super::queue::{QueuePosition, queue_position};
use super::readiness::Readiness;
use crate::api::condition::{self, READY};
use crate::api::{Bundle, ClusterState, GitRepo, Snapshot, Summary};
use crate::model::holds::state_of;
use crate::model::windows::closure;

/// What a GitRepo itself says of its state.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepoOverview {
    pub namespace: String,
    pub name: String,
    pub url: String,
    /// The commit that the ref resolves to.
    pub commit: String,
    pub running_commit: String,
    pub summary: Summary,
    pub readiness: Readiness,
    /// The reason of `Ready`, with any pause or pin.
    pub state: String,
    /// When `Ready` last changed.
    pub since: Option<Timestamp>,
}

/// A GitRepo with the causes of its state.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepoTree {
    pub overview: RepoOverview,
    pub queue_position: Option<QueuePosition>,
    /// Says when the next window opens, while none is open.
    pub closed_windows: Option<String>,
    /// The warnings of the newest Snapshot, which need not be the one in force, and then those of the clusters.
    pub warnings: Vec<String>,
    pub in_force: Option<CommitNode>,
}

/// The commit that the Bundles are at.
#[derive(Serialize)]
pub struct CommitNode {
    pub commit: String,
    pub subject: String,
    pub author: String,
    pub bundles: Vec<BundleNode>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BundleNode {
    pub name: String,
    pub path: String,
    pub summary: Summary,
    pub readiness: Readiness,
    /// Why the bundle could not be rendered, or the empty string.
    pub error: String,
    /// The worst of the clusters that are not ready.
    pub not_ready: Vec<ClusterState>,
    /// The number of clusters that are not ready either, but which the Bundle's status has no room for.
    pub more_not_ready: usize,
}

impl RepoOverview {
    pub fn of(repo: &GitRepo) -> Self {
        let status = repo.status.clone().unwrap_or_default();
        let readiness = Readiness::of_repo(repo);
        Self {
            namespace: repo.namespace().unwrap_or_default(),
            name: repo.name_any(),
            url: repo.spec.repo.clone(),
            commit: status.commit,
            summary: status.summary,
            running_commit: status.running_commit,
            state: state_of(&repo.spec, &readiness.reason),
            readiness,
            since: condition::find(repo.conditions(), READY).map(|ready| ready.last_transition_time.0),
        }
    }
}

pub async fn repo_tree(client: &Client, repo: &GitRepo) -> kube::Result<RepoTree> {
    let queue_position = queue_position(client, repo).await;
    let snapshots: Vec<Snapshot> = lookup::runs(client, repo).await?;
    let mut warnings = snapshots.last().map(|newest| newest.spec.warnings.clone()).unwrap_or_default();
    warnings.extend(repo.status.iter().flat_map(|status| status.warnings.clone()));
    let in_force = match snapshots.into_iter().find(|snapshot| lookup::is_in_force(repo, snapshot)) {
        Some(snapshot) => Some(commit_node(client, repo, snapshot).await?),
        None => None,
    };
    let closed_windows = closure("the GitRepo", &repo.spec.windows, Timestamp::now()).map(|closed| closed.why.message);
    Ok(RepoTree { overview: RepoOverview::of(repo), queue_position, closed_windows, warnings, in_force })
}

async fn commit_node(client: &Client, repo: &GitRepo, snapshot: Snapshot) -> kube::Result<CommitNode> {
    let bundles: Vec<Bundle> = lookup::owned(client, repo).await?;
    Ok(CommitNode {
        commit: snapshot.spec.commit,
        subject: snapshot.spec.subject,
        author: snapshot.spec.author,
        bundles: bundles.iter().map(bundle_node).collect(),
    })
}

fn bundle_node(bundle: &Bundle) -> BundleNode {
    let status = bundle.status.clone().unwrap_or_default();
    let all_not_ready = status.summary.desired_ready.saturating_sub(status.summary.ready) as usize;
    BundleNode {
        name: bundle.name_any(),
        path: bundle.spec.path.clone(),
        summary: status.summary,
        readiness: Readiness::of_bundle(bundle),
        error: bundle.spec.error.clone(),
        more_not_ready: all_not_ready.saturating_sub(status.not_ready.len()),
        not_ready: status.not_ready,
    }
}
