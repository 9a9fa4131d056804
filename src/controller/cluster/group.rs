//! A ClusterGroup's status.

use std::sync::Arc;

use kube::ResourceExt;
use serde::Serialize;

use crate::api::condition::{self, READY, Verdict};
use crate::api::{ClusterGroup, Reason, Summary};
use crate::controller::Context;
use crate::runtime::status::{self, Owned};
use crate::runtime::{Key, Next};

const MAX_LISTED: usize = 10;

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

pub async fn reconcile(context: Arc<Context>, key: Key) -> kube::Result<Next> {
    let Some(group) = context.groups.get(&key) else { return Ok(Next::Rest) };
    context.clusters.require_readable(&key.sibling(""))?;
    let mut members = context.clusters.in_namespace(&key.namespace);
    members.retain(|cluster| group.spec.selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels())));
    let unready = members.iter().filter(|c| {
        !condition::current(c.conditions(), READY, c.metadata.generation).is_some_and(|ready| ready.is_true())
    });
    let unready: Vec<_> = unready.map(|cluster| cluster.name_any()).collect();
    let message = format!("{} of {} clusters are ready", members.len() - unready.len(), members.len());
    let result = GroupResult {
        cluster_count: Some(members.len()).filter(|count| *count > 0),
        non_ready_cluster_count: Some(unready.len()).filter(|count| *count > 0),
        ready: match (members.len(), unready.len()) {
            (0, _) => Verdict::no(Reason::NoClusters, "the selector matches no cluster"),
            (_, 0) => Verdict::yes(Reason::ClustersReady, message),
            _ => Verdict::no(Reason::ClustersNotReady, message),
        },
        non_ready_clusters: (!unready.is_empty()).then(|| unready.into_iter().take(MAX_LISTED).collect()),
        summary: Summary::sum(members.iter().filter_map(|cluster| Some(&cluster.status.as_ref()?.summary))),
    };
    Ok(status::write(&context.groups, &*group, &result).await?.then(Next::Rest))
}
