//! The cluster controller: hub namespaces, heartbeats and sums.

pub mod group;
mod heartbeat;
mod hub;

pub use heartbeat::{Heartbeats, of_heartbeat};
pub use hub::of_hub_object;

use std::sync::Arc;

use serde::Serialize;

use super::context::Context;
use super::shared::indexes::OnCluster;
use crate::api::condition::{REACHABLE, READY, Verdict};
use crate::api::names::hub_namespace;
use crate::api::{BundleDeployment, Cluster, Reason, Route, State, Summary};
use crate::model::state::state_of;
use crate::runtime::status::{self, Owned};
use crate::runtime::{Key, Next, describe};

#[derive(Serialize)]
struct ClusterResult {
    namespace: Option<String>,
    summary: Summary,
    #[serde(skip)]
    verdicts: [Verdict; 2],
}

impl Owned for ClusterResult {
    type Resource = Cluster;
    const WRITER: &str = "cluster";
    const FIELDS: &[&str] = &["observedGeneration", "namespace", "summary"];
    const CONDITIONS: &[&str] = &[REACHABLE, READY];

    fn verdicts(&self) -> Vec<&Verdict> {
        self.verdicts.iter().collect()
    }
}

pub async fn reconcile(context: Arc<Context>, key: Key) -> kube::Result<Next> {
    let cluster = context.clusters.get(&key).filter(|cluster| cluster.metadata.deletion_timestamp.is_none());
    let prepared = hub::sync(&context, &key, cluster.as_deref()).await;
    let Some(cluster) = cluster else {
        context.heartbeats.forget(&key);
        return prepared.map(|()| Next::Rest);
    };
    let (reachable, next) = match &prepared {
        Ok(()) => heartbeat::judge(&context, &cluster),
        Err(error) => {
            (Verdict::no(Reason::APIError, format!("cannot prepare for the cluster: {}", describe(error))), Next::Rest)
        }
    };
    let was_prepared = cluster.status.as_ref().is_some_and(|status| !status.namespace.is_empty());
    let has_hub = cluster.route() == Route::Agent && (prepared.is_ok() || was_prepared);
    let (summary, ready) = sum(&context.deployments.find(&OnCluster(key.clone())), &reachable);
    let result = ClusterResult {
        namespace: has_hub.then(|| hub_namespace(&key.namespace, &key.name)),
        summary,
        verdicts: [reachable, ready],
    };
    let written = status::write(&context.clusters, &*cluster, &result).await;
    prepared?;
    Ok(written?.then(next))
}

fn sum(deployments: &[Arc<BundleDeployment>], reachable: &Verdict) -> (Summary, Verdict) {
    if !reachable.is_true() {
        return (Summary::of(deployments.iter().map(|_| State::Unreachable)), reachable.with_status(false));
    }
    let states: Vec<_> = deployments.iter().map(|deployment| (&deployment.spec.bundle, state_of(deployment))).collect();
    let worst =
        states.iter().rev().max_by_key(|(_, (state, _))| *state).filter(|(_, (state, _))| *state != State::Ready);
    let ready = worst.map_or_else(
        || Verdict::yes(Reason::Deployed, "every bundle on it is ready"),
        |(bundle, (_, verdict))| Verdict::no(verdict.reason.clone(), format!("bundle {bundle}: {}", verdict.message)),
    );
    (Summary::of(states.iter().map(|(_, (state, _))| *state)), ready)
}
