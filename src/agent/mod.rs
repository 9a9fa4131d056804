//! The agent: makes a cluster match its BundleDeployments. The same code serves the local cluster,
//! clusters reached by kubeconfig, and a cluster that dials out to the hub.

mod apply;
mod cluster;
mod deploy;
pub mod helm;
mod inventory;
mod observe;
mod pass;
mod prune;
mod reconcile;
mod report;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::cluster::handle::ClusterHandle;
use self::cluster::{downstream, heartbeat};
use self::inventory::{active_passes, owners};
use crate::api::{BundleDeployment, Cluster, Limits, Route};
use crate::runtime::process::{self, Process};
use crate::runtime::{Cache, Indexer, Key, Queue, Watch, Watches};

/// Helm's own timeout is the user's to choose; every request has a deadline of its own.
const PASS_DEADLINE: Duration = Duration::from_hours(6);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "agent")]
pub struct Settings {
    #[command(flatten)]
    pub process: process::Settings,
    /// Namespaces whose GitRepos deploy locally with the agent's own rights; `*` is a wildcard
    #[arg(long, value_delimiter = ',', value_name = "PATTERNS")]
    pub admin_namespaces: Vec<String>,
    /// Serve this cluster for a hub, which the Secret of this name in the system namespace describes
    #[arg(long, value_name = "SECRET")]
    pub hub_secret: Option<String>,
    /// Time between heartbeats. After three are missed, the hub calls the cluster unreachable
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    pub heartbeat_seconds: u16,
    /// How many Helm processes may work at once, and as many again may wait for a release
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_concurrent_helm: u16,
    /// Limits on what a repository may hold, as JSON
    #[arg(long, default_value = "{}")]
    pub limits: Limits,
}

pub struct Agent {
    settings: Settings,
    hub: Client,
    deployments: Cache<BundleDeployment>,
    /// Only on the hub.
    clusters: Option<Cache<Cluster>>,
    queue: Queue,
    /// The cluster that this process runs in.
    home: Arc<ClusterHandle>,
    /// By Cluster.
    remote: Mutex<HashMap<Key, Arc<ClusterHandle>>>,
    memos: Mutex<HashMap<Key, reconcile::Memory>>,
    at_work: active_passes::ActivePasses,
    helm_working: Semaphore,
    helm_waiting: Semaphore,
}

pub async fn run(config: Config, settings: Settings) -> anyhow::Result<()> {
    let client = Client::try_from(config.clone())?;
    let lease = if settings.hub_secret.is_some() { "towline-downstream-agent" } else { "towline-agent" };
    let process = Process::start(config.clone(), &settings.process, lease).await?;
    let stop = process.stop.clone();
    let work = async {
        let link = match &settings.hub_secret {
            Some(secret) => {
                Some(downstream::Link::open(client.clone(), &settings.process.system_namespace, secret).await?)
            }
            None => None,
        };
        serve(config, settings.clone(), link, &stop).await
    };
    process.lead(work).await
}

async fn serve(
    config: Config,
    settings: Settings,
    link: Option<downstream::Link>,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let queue = Queue::with_deadline("agent", PASS_DEADLINE);
    let home = Arc::new(ClusterHandle::new(config, &settings.process.system_namespace, String::new(), queue.clone())?);
    let hub = link.as_ref().map_or_else(|| home.client.clone(), downstream::Link::client);
    let mut watches = Watches::new(hub.clone(), settings.process.scope.clone());
    let own = match &link {
        Some(link) => Watch { namespace: Some(link.namespace.clone()), ..Watch::default() },
        // Those of clusters with their own agents are many, and none of this agent's business.
        None => Watch { fields: "spec.route!=Agent", ..Watch::default() },
    };
    let helm = usize::from(settings.max_concurrent_helm);
    let agent = Arc::new(Agent {
        deployments: watches.start(Watch {
            indexes: vec![Indexer::of::<owners::ListsObject>(), Indexer::of::<owners::UsesNamespace>()],
            ..own
        }),
        clusters: link.is_none().then(|| watches.start(Watch::default())),
        hub,
        queue,
        home,
        remote: Mutex::default(),
        memos: Mutex::default(),
        at_work: active_passes::ActivePasses::default(),
        helm_working: Semaphore::new(helm),
        helm_waiting: Semaphore::new(helm),
        settings,
    });
    let work = async {
        if stop.run_until_cancelled(watches.synced()).await.is_some() {
            agent.connect();
            // Each cluster bounds its own passes, so one that does not answer holds up no other.
            agent.queue.clone().run(agent.clone(), usize::MAX, stop.clone(), reconcile::reconcile).await;
        }
    };
    let upkeep = async {
        match link {
            Some(link) => link.keep_up(agent.settings.heartbeat_seconds).await,
            None => heartbeat::probe_clusters(agent.clone()).await,
        }
    };
    tokio::select! {
        () = work => {}
        () = upkeep => {}
    }
    Ok(())
}

impl Agent {
    fn connect(self: &Arc<Self>) {
        self.deployments.all().iter().for_each(|deployment| self.queue.wake(Key::of(&**deployment)));
        let (queue, deployments) = (self.queue.clone(), self.deployments.clone());
        self.deployments.subscribe(move |old, new| {
            let identity = |d: &BundleDeployment| (d.metadata.uid.clone(), d.metadata.generation);
            if let Some(latest) = new.or(old).filter(|_| old.map(identity) != new.map(identity)) {
                queue.wake(Key::of(latest));
            }
            for key in owners::affected(&deployments, old, new) {
                queue.wake(key);
            }
        });
    }

    /// The cluster that a BundleDeployment goes to, once there is a way to it.
    fn site_of(&self, deployment: &BundleDeployment) -> Option<Arc<ClusterHandle>> {
        let spec = &deployment.spec;
        let is_at_home = *Key::of(deployment).namespace == spec.source_namespace;
        match (spec.route, &self.clusters) {
            (Route::Agent, None) => Some(self.home.clone()),
            // Its rights follow from its namespace, so it must not speak for another.
            (Route::Local, Some(_)) if is_at_home => Some(self.home.clone()),
            (Route::Kubeconfig, Some(_)) if is_at_home => {
                let site = self.remote.lock().get(&Key::new(&spec.source_namespace, &spec.cluster)).cloned();
                site.filter(|site| site.cluster_uid == spec.cluster_uid)
            }
            _ => None,
        }
    }
}
