//! The agent: makes a cluster match its BundleDeployments. The same code serves the local cluster,
//! clusters reached by kubeconfig, and a cluster that dials out to the hub.
//!
//! `reconcile.rs` runs the stages of a pass. Each folder imports only those after it in this list:
//! `deploy`, `observe`, `prune`, `helm`, `hooks`, `apply`, `health`, `pass`, `inventory`, `cluster`.

mod apply;
mod cluster;
mod deploy;
mod health;
mod helm;
mod hooks;
mod inventory;
mod memory;
mod observe;
mod pass;
mod prune;
mod reconcile;
mod report;
mod settings;
mod step;

use std::sync::Arc;
use std::time::Duration;

pub use health::sandbox::answer as answer_health_rule;
pub use helm::relay::relay;
use kube::{Client, Config};
pub use settings::Settings;
use tokio_util::sync::CancellationToken;

use self::cluster::{ClusterHandle, Clusters, HubLink, RemoteClusters};
use self::inventory::owners::{self, ListsObject, UsesNamespace};
use self::reconcile::Reconciler;
use crate::api::BundleDeployment;
use crate::runtime::process::Process;
use crate::runtime::{Cache, Indexer, Key, Queue, Watch, Watches};

/// A pass may take long, because the user chooses Helm's timeout. Every request has a deadline of its own.
const PASS_DEADLINE: Duration = Duration::from_hours(6);
/// Each cluster bounds its own passes, so that one which does not answer holds up no other.
const ANY_NUMBER_OF_WORKERS: usize = usize::MAX;

pub async fn run(config: Config, settings: Settings) -> anyhow::Result<()> {
    let lease = if settings.hub_secret.is_some() { "towline-downstream-agent" } else { "towline-agent" };
    let process = Process::start(config.clone(), &settings.process, lease).await?;
    let stop = process.stop.clone();
    let work = async {
        let client = Client::try_from(config.clone())?;
        let queue = Queue::with_deadline("agent", PASS_DEADLINE);
        let own_cluster = ClusterHandle::new(config, &settings.process.system_namespace, None, queue.clone())?;
        let agent = Agent { settings, queue, own_cluster: Arc::new(own_cluster), stop };
        match &agent.settings.hub_secret {
            Some(secret) => agent.serve_downstream(client, secret).await?,
            None => agent.serve_on_hub(client).await,
        }
        Ok(())
    };
    process.lead(work).await
}

struct Agent {
    settings: Settings,
    queue: Queue,
    own_cluster: Arc<ClusterHandle>,
    stop: CancellationToken,
}

impl Agent {
    async fn serve_on_hub(&self, client: Client) {
        let mut watches = self.watches_on(client);
        // The BundleDeployments of clusters with their own agents are many, and none of this agent's business.
        let deployments = watches.start(Watch { fields: "spec.route!=Agent", ..deployment_watch() });
        let cluster_resources = watches.start(Watch::default());
        let heartbeat_seconds = self.settings.heartbeat_seconds;
        let remote = RemoteClusters::new(cluster_resources, deployments.clone(), self.queue.clone(), heartbeat_seconds);
        let clusters = Clusters::Hub { own: self.own_cluster.clone(), remote: remote.clone() };
        tokio::select! {
            () = self.reconcile_until_stopped(&mut watches, deployments, clusters) => {}
            () = remote.keep_probing() => {}
        }
    }

    async fn serve_downstream(&self, client: Client, hub_secret: &str) -> anyhow::Result<()> {
        let secret = Key::new(&self.settings.process.system_namespace, hub_secret);
        let link = HubLink::open(client, &secret).await?;
        let mut watches = self.watches_on(link.client());
        let deployments = watches.start(Watch { namespace: Some(link.hub_namespace()), ..deployment_watch() });
        let clusters = Clusters::Downstream { own: self.own_cluster.clone() };
        tokio::select! {
            () = self.reconcile_until_stopped(&mut watches, deployments, clusters) => {}
            () = link.keep_up(self.settings.heartbeat_seconds) => {}
        }
        Ok(())
    }

    fn watches_on(&self, hub: Client) -> Watches {
        Watches::new(hub, self.settings.process.scope.clone())
    }

    async fn reconcile_until_stopped(
        &self,
        watches: &mut Watches,
        deployments: Cache<BundleDeployment>,
        clusters: Clusters,
    ) {
        if self.stop.run_until_cancelled(watches.synced()).await.is_none() {
            return;
        }
        wake_on_changes(&deployments, &self.queue);
        let reconciler = Arc::new(Reconciler::new(self.settings.clone(), deployments, clusters));
        self.queue.clone().run(reconciler, ANY_NUMBER_OF_WORKERS, self.stop.clone(), Reconciler::reconcile).await;
    }
}

fn deployment_watch() -> Watch<BundleDeployment> {
    Watch { indexes: vec![Indexer::of::<ListsObject>(), Indexer::of::<UsesNamespace>()], ..Watch::default() }
}

fn wake_on_changes(deployments: &Cache<BundleDeployment>, queue: &Queue) {
    for deployment in deployments.all() {
        queue.wake(Key::of(&*deployment));
    }
    let queue = queue.clone();
    let all = deployments.clone();
    deployments.subscribe(move |old, new| {
        if let Some(key) = cluster::with_new_spec(old, new) {
            queue.wake(key);
        }
        if let (Some(old), Some(new)) = (old, new)
            && old.recovery() != new.recovery()
        {
            queue.wake(Key::of(new));
        }
        for key in owners::affected(&all, old, new) {
            queue.wake(key);
        }
    });
}
