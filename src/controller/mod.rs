//! The hub's controllers. Each observes, decides in a pure function, then acts.

pub mod bundle;
mod cluster;
mod context;
pub mod gitjob;
pub mod gitrepo;
mod retention;
mod shared;
mod wake;
mod webhook;

pub use context::Context;
pub use shared::settings::Settings;

use std::sync::{Arc, OnceLock};

use kube::{Client, Config};
use tokio_util::sync::CancellationToken;

use crate::runtime::process::{self, Process};
use crate::runtime::{Watch, Watches};

const WORKERS: usize = 16;

pub async fn run(config: Config, settings: Settings) -> anyhow::Result<()> {
    let client = Client::try_from(config.clone())?;
    let process = Process::start(config, &settings.process, "towline-controller").await?;
    let (stop, mut watches) = (process.stop.clone(), Watches::new(client, settings.process.scope.clone()));
    // Every replica takes webhooks, so it needs the GitRepos; only the leader needs the rest.
    let (repos, poller) = (watches.start(Watch::default()), Arc::new(OnceLock::new()));
    if stop.run_until_cancelled(watches.synced()).await.is_none() {
        return Ok(());
    }
    let listener = process::listen(settings.webhook_address, "webhooks").await?;
    tokio::spawn(webhook::serve(listener, repos.clone(), poller.clone(), &settings));
    let work = async {
        if let Some(context) = stop.run_until_cancelled(Context::start(&mut watches, repos, settings)).await {
            let _ = poller.set(context.poller.clone());
            work(context, &stop).await;
        }
        Ok(())
    };
    process.lead(work).await
}

async fn work(context: Arc<Context>, stop: &CancellationToken) {
    let queues = &context.queues;
    tokio::join!(
        // A poll changes nothing, so it need not be waited for.
        stop.run_until_cancelled(context.poller.clone().run()),
        queues.gitjob.clone().run(context.clone(), WORKERS, stop.clone(), gitjob::reconcile_key),
        queues.admission.clone().run(context.clone(), 1, stop.clone(), gitjob::admission::reconcile),
        queues.old_pods.clone().run(context.clone(), 1, stop.clone(), gitjob::old_pods::reconcile),
        queues.gitrepo.clone().run(context.clone(), WORKERS, stop.clone(), gitrepo::reconcile_key),
        queues.bundle.clone().run(context.clone(), WORKERS, stop.clone(), bundle::reconcile),
        queues.retention.clone().run(context.clone(), 4, stop.clone(), retention::reconcile),
        queues.cluster.clone().run(context.clone(), WORKERS, stop.clone(), cluster::reconcile),
        queues.group.clone().run(context.clone(), 2, stop.clone(), cluster::group::reconcile),
    );
}
