//! Heartbeats, and the hub's connections to the clusters that it reaches by kubeconfig.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::handle::ClusterHandle;
use crate::agent::Agent;
use crate::api::names::{PROBLEM_ANNOTATION, SYSTEM_NAMESPACE, heartbeat};
use crate::api::{Cluster, Route};
use crate::runtime::{Key, Next, Queue, describe, kubeconfig};

const PROBE_DEADLINE: Duration = Duration::from_secs(10);
const PARALLEL_PROBES: usize = 256;
const MISSED_BEATS: u32 = 3;

/// Renews a cluster's Lease, or says on it why the cluster cannot be reached.
pub async fn beat(hub: &Client, cluster: &Key, every: u16, problem: Option<String>) -> kube::Result<()> {
    let mut patch = json!({"metadata": {"annotations": {PROBLEM_ANNOTATION: problem}}});
    if problem.is_none() {
        patch["spec"] = json!({"renewTime": MicroTime(jiff::Timestamp::now()), "leaseDurationSeconds": u32::from(every) * MISSED_BEATS + 1});
    }
    let (leases, name) = (Api::<Lease>::namespaced(hub.clone(), &cluster.namespace), heartbeat(&cluster.name));
    let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
    let late = |_| Err(crate::runtime::error("the hub did not answer in time"));
    tokio::time::timeout(PROBE_DEADLINE, leases.patch(&name, &params, &patch)).await.unwrap_or_else(late).map(drop)
}

pub async fn probe_clusters(agent: Arc<Agent>) {
    let queue = Queue::new("heartbeat");
    if let Some(clusters) = &agent.clusters {
        let waker = queue.clone();
        clusters.subscribe(move |old, new| {
            let identity = |cluster: &Cluster| (cluster.uid(), cluster.metadata.generation);
            new.or(old)
                .filter(|_| old.map(identity) != new.map(identity))
                .into_iter()
                .for_each(|cluster| waker.wake(Key::of(cluster)));
        });
        clusters.all().iter().for_each(|cluster| queue.wake(Key::of(&**cluster)));
    }
    queue.run(agent, PARALLEL_PROBES, CancellationToken::new(), probe).await;
}

async fn probe(agent: Arc<Agent>, key: Key) -> kube::Result<Next> {
    let cluster = agent
        .clusters
        .as_ref()
        .and_then(|clusters| clusters.get(&key))
        .filter(|cluster| cluster.route() == Route::Kubeconfig);
    let Some(cluster) = cluster else {
        agent.set_site(&key, None);
        return Ok(Next::Rest);
    };
    // Read each time, so that a rotated kubeconfig takes effect by itself.
    let secret =
        Api::<Secret>::namespaced(agent.hub.clone(), &key.namespace).get_opt(&cluster.spec.kube_config_secret).await?;
    let site = connect(&agent, &cluster, secret).await;
    agent.set_site(&key, site.as_ref().ok());
    let problem = match site {
        Ok(site) => match tokio::time::timeout(PROBE_DEADLINE, site.client.list_core_api_versions()).await {
            Ok(answer) => answer.err().map(|error| format!("cannot reach the cluster: {}", describe(&error))),
            Err(_) => Some("cannot reach the cluster: it does not answer".into()),
        },
        Err(problem) => Some(problem),
    };
    let every = agent.settings.heartbeat_seconds;
    beat(&agent.hub, &key, every, problem).await?;
    Ok(Next::After(Duration::from_secs(every.into()).mul_f64(1.0 - fastrand::f64() / 10.0)))
}

async fn connect(agent: &Agent, cluster: &Cluster, secret: Option<Secret>) -> Result<Arc<ClusterHandle>, String> {
    let secret = secret.ok_or_else(|| format!("the Secret {} does not exist", cluster.spec.kube_config_secret))?;
    let namespace =
        Some(cluster.spec.agent_namespace.as_str()).filter(|name| !name.is_empty()).unwrap_or(SYSTEM_NAMESPACE);
    let (uid, version) = (cluster.uid().unwrap_or_default(), secret.resource_version().unwrap_or_default());
    let is_same = |site: &Arc<ClusterHandle>| {
        site.cluster_uid == uid && site.agent_namespace == namespace && site.secret_version == version
    };
    if let Some(site) = agent.remote.lock().get(&Key::of(cluster)).cloned().filter(is_same) {
        return Ok(site);
    }
    let mut site = ClusterHandle::new(kubeconfig::from_secret(secret).await?, namespace, uid, agent.queue.clone())
        .map_err(|error| describe(&error))?;
    site.secret_version = version;
    Ok(Arc::new(site))
}

impl Agent {
    fn set_site(&self, cluster: &Key, site: Option<&Arc<ClusterHandle>>) {
        let old = match site {
            Some(site) => self.remote.lock().insert(cluster.clone(), site.clone()),
            None => self.remote.lock().remove(cluster),
        };
        if old.as_ref().map(Arc::as_ptr) != site.map(Arc::as_ptr) {
            let own = self.deployments.in_namespace(&cluster.namespace);
            own.iter()
                .filter(|deployment| deployment.spec.cluster == *cluster.name)
                .for_each(|d| self.queue.wake(Key::of(&**d)));
        }
    }
}
