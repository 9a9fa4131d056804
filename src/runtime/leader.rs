//! Leadership of a process, held from a thread of its own.

use std::time::Duration;

use kube::{Client, Config};
use tokio_util::sync::CancellationToken;

use super::Key;
use super::election::Election;

/// Takes part in an election from a thread of its own, so that no amount of other work can delay a renewal.
///
/// The probes are still answered by the working thread, so the kubelet restarts a leader that hangs.
pub struct Leadership {
    signals: Signals,
}

/// What the two threads tell each other. Each signal is given once.
#[derive(Clone, Default)]
struct Signals {
    start: CancellationToken,
    acquired: CancellationToken,
    release: CancellationToken,
    /// The election thread has ended, whether it lost the Lease, released it or panicked.
    ended: CancellationToken,
}

impl Leadership {
    pub fn new(config: Config, lease: Key, duration: Duration) -> anyhow::Result<Self> {
        let signals = Signals::default();
        let thread_signals = signals.clone();
        std::thread::Builder::new().name("election".into()).spawn(move || {
            let _signal_on_exit = thread_signals.ended.clone().drop_guard();
            if let Err(error) = run_election_thread(config, &lease, duration, &thread_signals) {
                tracing::error!("cannot take part in the election: {error:#}");
            }
        })?;
        Ok(Self { signals })
    }

    /// Returns once this process leads.
    pub async fn acquire(&self) -> anyhow::Result<()> {
        self.signals.start.cancel();
        tokio::select! {
            () = self.signals.acquired.cancelled() => Ok(()),
            () = self.signals.ended.cancelled() => anyhow::bail!("the election has ended"),
        }
    }

    /// Returns once this process must stop working.
    pub async fn lost(&self) {
        self.signals.ended.cancelled().await;
    }

    /// Lets the next leader start at once. Call it only when all work has stopped.
    pub async fn release(&self) {
        self.signals.release.cancel();
        self.signals.ended.cancelled().await;
    }
}

fn run_election_thread(config: Config, lease: &Key, duration: Duration, signals: &Signals) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(take_part(config, lease, duration, signals));
    // A name lookup that hangs must not delay the news that the Lease is lost.
    runtime.shutdown_background();
    result
}

async fn take_part(config: Config, lease: &Key, duration: Duration, signals: &Signals) -> anyhow::Result<()> {
    // A client does its work on the runtime that made it, so the election needs its own.
    let mut election = Election::new(Client::try_from(config)?, lease, duration);
    let hold = async {
        signals.start.cancelled().await;
        election.acquire().await;
        signals.acquired.cancel();
        election.renew_until_lost().await;
    };
    let was_lost = signals.release.run_until_cancelled(hold).await.is_some();
    if !was_lost {
        election.release().await;
    }
    Ok(())
}
