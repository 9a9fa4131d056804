//! Heartbeats: a Lease on the hub shows that a cluster can be reached.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use crate::api::names::{PROBLEM_ANNOTATION, heartbeat};
use crate::runtime::{self, Key};

const DEADLINE: Duration = Duration::from_secs(10);
const MISSED_BEATS: u32 = 3;

/// Renews a cluster's Lease, or says on it why the cluster cannot be reached.
pub async fn beat(hub: &Client, cluster: &Key, interval_seconds: u16, problem: Option<String>) -> kube::Result<()> {
    let mut patch = json!({"metadata": {"annotations": {PROBLEM_ANNOTATION: problem}}});
    if problem.is_none() {
        let duration = u32::from(interval_seconds) * MISSED_BEATS + 1;
        patch["spec"] = json!({"renewTime": MicroTime(jiff::Timestamp::now()), "leaseDurationSeconds": duration});
    }
    let leases = Api::<Lease>::namespaced(hub.clone(), &cluster.namespace);
    let write = async { leases.patch(&heartbeat(&cluster.name), &PatchParams::default(), &Patch::Merge(patch)).await };
    tokio::time::timeout(DEADLINE, write).await.map_err(|_| runtime::error("the hub did not answer in time"))??;
    Ok(())
}
