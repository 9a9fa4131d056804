//! The hub's controllers. Each observes, decides in a pure function, then acts.
//!
//! This file and `wake` wire them together. A reconciler imports only `shared`, and never another reconciler.

mod bundle;
mod cluster;
pub mod gitjob;
mod gitrepo;
mod notify;
mod retention;
mod shared;
mod wake;
mod webhook;

use std::sync::{Arc, OnceLock};

use kube::{Api, Client, Config};
pub use shared::settings::Settings;
use tokio_util::sync::CancellationToken;

use self::cluster::group;
use self::gitjob::starts::Starts;
use self::gitjob::{admission, old_pods, standby};
use self::shared::caches::Caches;
use self::shared::indexes::FollowersOf;
use self::shared::poller::Poller;
use self::shared::queues::Queues;
use self::wake::{GITJOB_DELAY, Waker};
use crate::api::GitRepo;
use crate::runtime::process::{self, Process};
use crate::runtime::{Cache, Indexer, Watch, Watches, vitals};

const WORKERS: usize = 16;
/// A delivery only waits for a server, and one that hangs must not keep its namespace's other Notifiers waiting.
const COURIERS: usize = 64;

pub async fn run(config: Config, settings: Settings) -> anyhow::Result<()> {
    let client = Client::try_from(config.clone())?;
    let process = Process::start(config, &settings.process, "towline-controller").await?;
    let stop = process.stop.clone();
    let mut watches = Watches::new(client, settings.process.scope.clone());

    // Every replica takes webhooks, so it needs the GitRepos; only the leader needs the rest.
    let repos = watch_repos(&mut watches);
    if stop.run_until_cancelled(watches.synced()).await.is_none() {
        return Ok(());
    }
    let leaders_poller = Arc::new(OnceLock::new());
    let listener = process::listen(settings.webhook_address, "webhooks").await?;
    vitals::spawn("the webhook server", webhook::serve(listener, repos.clone(), leaders_poller.clone(), &settings));

    let work = async {
        if let Some(hub) = stop.run_until_cancelled(Hub::start(&mut watches, repos, settings)).await {
            leaders_poller.get_or_init(|| hub.poller.clone());
            hub.work(&stop).await;
        }
        Ok(())
    };
    process.lead(work).await
}

pub fn watch_repos(watches: &mut Watches) -> Cache<GitRepo> {
    watches.start(Watch { indexes: vec![Indexer::of::<FollowersOf>()], ..Watch::default() })
}

/// Everything that runs only in the leader.
pub struct Hub {
    pub caches: Arc<Caches>,
    pub queues: Queues,
    pub poller: Arc<Poller>,
    pub gitjob: Arc<gitjob::Reconciler>,
    pub gitrepo: Arc<gitrepo::Reconciler>,
    cluster: Arc<cluster::Reconciler>,
    starts: Arc<Starts>,
    settings: Arc<Settings>,
    /// Changes wake the queues for as long as this is held.
    waker: Arc<Waker>,
}

impl Hub {
    /// Returns once the caches are full, with everything in them queued.
    pub async fn start(watches: &mut Watches, repos: Cache<GitRepo>, settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let queues = Queues::default();
        let poller = Arc::new(Poller::new(&settings, queues.gitjob.clone()));
        let caches = Arc::new(Caches::start(watches, repos));
        watches.synced().await;

        let to_wake = queues.clone();
        let starts = Arc::new(Starts::new(caches.jobs.clone(), settings.job_deadline_seconds, move |repo| {
            // A start that is refused frees its slot, and no change of a Job tells of that.
            to_wake.admission.wake(admission::key());
            to_wake.gitjob.wake_within(repo.clone(), GITJOB_DELAY);
        }));
        let gitjob =
            Arc::new(gitjob::Reconciler::new(caches.clone(), poller.clone(), settings.clone(), starts.clone()));
        let gitrepo = Arc::new(gitrepo::Reconciler::new(caches.clone(), poller.clone()));
        let cluster = Arc::new(cluster::Reconciler::new(caches.clone(), settings.process.scope.clone()));
        gitjob::metrics::connect(&caches);
        let waker = Waker::connect(caches.clone(), queues.clone(), gitjob.clone(), cluster.clone());
        Self { caches, queues, poller, gitjob, gitrepo, cluster, starts, settings, waker }
    }

    /// Runs the poller and every reconciler until `stop`.
    async fn work(&self, stop: &CancellationToken) {
        let Self { caches, settings, .. } = self;
        let admission = Arc::new(admission::Reconciler::new(
            caches.clone(),
            self.starts.clone(),
            settings.max_concurrent_jobs as usize,
        ));
        let old_pods = Arc::new(old_pods::Reconciler::new(caches.clone(), settings.kept_job_pods));
        let bundle = Arc::new(bundle::Reconciler::new(caches.clone(), settings.limits));
        let retention = Arc::new(retention::Reconciler::new(caches.clone()));
        let group = Arc::new(group::Reconciler::new(caches.groups.clone(), caches.clusters.clone()));
        let queues = self.queues.clone();
        let notify = Arc::new(notify::Reconciler::new(caches.clone(), queues.clone()));
        let agent_lease = Api::namespaced(caches.client().clone(), &settings.process.system_namespace);
        // This comes first, or the first passes would believe what a dead agent reported last.
        caches.agent_outage.look(&agent_lease).await;
        tokio::join!(
            stop.run_until_cancelled(caches.agent_outage.follow(agent_lease, || self.waker.wake_all())),
            // A poll changes nothing, so it need not be waited for.
            stop.run_until_cancelled(self.poller.clone().run()),
            queues.gitjob.run(self.gitjob.clone(), WORKERS, stop.clone(), gitjob::Reconciler::reconcile),
            queues.admission.run(admission, 1, stop.clone(), admission::Reconciler::reconcile),
            queues.old_pods.run(old_pods, 1, stop.clone(), old_pods::Reconciler::reconcile),
            queues.standby.run(self.gitjob.standbys.clone(), 1, stop.clone(), standby::Reconciler::reconcile),
            queues.gitrepo.run(self.gitrepo.clone(), WORKERS, stop.clone(), gitrepo::Reconciler::reconcile),
            queues.bundle.run(bundle, WORKERS, stop.clone(), bundle::Reconciler::reconcile),
            queues.retention.run(retention, 4, stop.clone(), retention::Reconciler::reconcile),
            queues.cluster.run(self.cluster.clone(), WORKERS, stop.clone(), cluster::Reconciler::reconcile),
            queues.group.run(group, 2, stop.clone(), group::Reconciler::reconcile),
            queues.notify.run(notify.clone(), 4, stop.clone(), notify::Reconciler::reconcile),
            queues.delivery.run(notify, COURIERS, stop.clone(), notify::Reconciler::deliver),
        );
    }
}
