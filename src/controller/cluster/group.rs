//! A ClusterGroup's status.

use std::sync::Arc;

use kube::ResourceExt;
use serde::Serialize;

use crate::api::condition::{self, READY, Verdict};
use crate::api::{Cluster, ClusterGroup, Reason, Summary};
use crate::runtime::status::{self, Owned};
use crate::runtime::{Cache, Key, Next};

const MAX_LISTED: usize = 10;

pub struct Reconciler {
    groups: Cache<ClusterGroup>,
    clusters: Cache<Cluster>,
}

impl Reconciler {
    pub fn new(groups: Cache<ClusterGroup>, clusters: Cache<Cluster>) -> Self {
        Self { groups, clusters }
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        let Some(group) = self.groups.get(&key) else { return Ok(Next::Rest) };
        let readable = self.clusters.require_readable(&key.sibling(""));
        let selector = group.spec.selector.as_ref();
        let mut members = self.clusters.in_namespace(&key.namespace);
        members.retain(|cluster| selector.is_some_and(|selector| selector.matches(cluster.labels())));
        let mut result = GroupResult::of(&members);
        if let Err(error) = &readable {
            result.ready = status::unknown(error);
        }
        let written = status::write(&self.groups, &*group, &result).await?;
        readable?;
        Ok(written.then(Next::Rest))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupResult {
    cluster_count: Option<usize>,
    non_ready_cluster_count: Option<usize>,
    non_ready_clusters: Option<Vec<String>>,
    summary: Summary,
    #[serde(skip)]
    ready: Verdict,
}

impl Owned for GroupResult {
    type Resource = ClusterGroup;
    const WRITER: &str = "clustergroup";
    const FIELDS: &[&str] =
        &["observedGeneration", "clusterCount", "nonReadyClusterCount", "nonReadyClusters", "summary"];
    const CONDITIONS: &[&str] = &[READY];

    fn verdicts(&self) -> Vec<&Verdict> {
        vec![&self.ready]
    }
}

impl GroupResult {
    fn of(members: &[Arc<Cluster>]) -> Self {
        let unready: Vec<_> = members.iter().filter(|cluster| !is_ready(cluster)).collect();
        let message = format!("{} of {} clusters are ready", members.len() - unready.len(), members.len());
        let ready = if members.is_empty() {
            Verdict::no(Reason::NoClusters, "the selector matches no cluster")
        } else if unready.is_empty() {
            Verdict::yes(Reason::ClustersReady, message)
        } else {
            Verdict::no(Reason::ClustersNotReady, message)
        };
        let listed = unready.iter().take(MAX_LISTED).map(|cluster| cluster.name_any()).collect();
        let statuses = members.iter().filter_map(|cluster| cluster.status.as_ref());
        Self {
            cluster_count: (!members.is_empty()).then_some(members.len()),
            non_ready_cluster_count: (!unready.is_empty()).then_some(unready.len()),
            non_ready_clusters: (!unready.is_empty()).then_some(listed),
            summary: Summary::sum(statuses.map(|status| &status.summary)),
            ready,
        }
    }
}

fn is_ready(cluster: &Cluster) -> bool {
    condition::current(cluster.conditions(), READY, cluster.metadata.generation).is_some_and(|ready| ready.is_true())
}
