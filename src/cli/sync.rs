//! `towline sync`: polls now, and follows the commit until it is deployed.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::bail;
use jiff::Timestamp;
use kube::Client;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::controls::patch_repo;
use super::exit_code::TIMED_OUT;
use super::output::{Colour, plain, print, print_error};
use crate::api::duration;
use crate::api::names::POLL_ANNOTATION;
use crate::api::text::short;
use crate::view::{SyncStage, lookup, sync_stage};

const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
/// How often another poll is requested while the ref is not at the wanted commit.
const POLL_INTERVAL: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Sync {
    name: String,
    /// Succeed only when this very commit is deployed [default: whatever the ref is at]
    #[arg(long, value_parser = parse_commit_prefix)]
    commit: Option<String>,
    /// When to give up, with exit code 3
    #[arg(long, default_value = "10m", value_parser = parse_timeout)]
    timeout: Duration,
}

fn parse_commit_prefix(text: &str) -> Result<String, &'static str> {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if text.len() < 7 || !is_hex {
        return Err("give at least seven hex digits");
    }
    Ok(text.to_lowercase())
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    const ADVICE: &str = "write it like 90s or 10m";
    if text.starts_with('-') {
        return Err(ADVICE);
    }
    duration(Some(text)).ok_or(ADVICE)
}

impl Sync {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let client = connection.client().await?;
        let mut progress = Progress { started: Instant::now(), last_stage: String::new() };
        let Ok(result) = timeout(self.timeout, self.follow(&client, &mut progress)).await else {
            print_error(&format!("timed out at: {}; see `towline status {}`", progress.last_stage, self.name));
            return Ok(ExitCode::from(TIMED_OUT));
        };
        result?;
        Ok(ExitCode::SUCCESS)
    }

    async fn follow(&self, client: &Client, progress: &mut Progress) -> anyhow::Result<()> {
        self.request_poll(client).await?;
        let mut requested_at = Instant::now();
        loop {
            let repo = lookup::repo(client, &self.name).await?;
            let stage = sync_stage(client, &repo, self.commit.as_deref()).await?;
            progress.show(self.describe(&stage)?);
            if matches!(stage, SyncStage::Healthy { .. }) {
                return Ok(());
            }
            let is_at_another_commit = matches!(stage, SyncStage::WaitingForCommit { .. });
            let is_poll_due = is_at_another_commit && requested_at.elapsed() >= POLL_INTERVAL;
            sleep(REFRESH_INTERVAL).await;
            if is_poll_due {
                self.request_poll(client).await?;
                requested_at = Instant::now();
            }
        }
    }

    async fn request_poll(&self, client: &Client) -> anyhow::Result<()> {
        let request = json!({"metadata": {"annotations": {POLL_ANNOTATION: Timestamp::now()}}});
        patch_repo(client, &self.name, request).await
    }

    /// Puts a stage into words. A stage from which the commit will never be deployed is the command's error.
    fn describe(&self, stage: &SyncStage) -> anyhow::Result<String> {
        Ok(match stage {
            SyncStage::Pinned { snapshot } => {
                bail!("it is pinned to {snapshot}; `towline resume {}` releases it", self.name)
            }
            SyncStage::Failed { message } => bail!("{message}"),
            SyncStage::Polling => "polling".into(),
            SyncStage::WaitingForCommit { wanted, actual } => {
                format!("waiting for commit {}; the ref is at {}", short(wanted), short(actual))
            }
            SyncStage::Retrying { message } => format!("retrying: {}", plain(message)),
            SyncStage::Queued(position) => format!("queued: {position}"),
            SyncStage::WaitingForKueue { message } => format!("queued: {}", plain(message)),
            SyncStage::StartingJob => "starting the Job".into(),
            SyncStage::Cloning => "cloning".into(),
            SyncStage::Rendering => "rendering".into(),
            SyncStage::Published => "deploying".into(),
            SyncStage::Deploying { ready, desired, problem: None } => format!("deploying {ready} of {desired}"),
            SyncStage::Deploying { ready, desired, problem: Some(problem) } => {
                format!("deploying {ready} of {desired}: {}", plain(problem))
            }
            SyncStage::Healthy { commit, summary } => {
                format!("{}: commit {} is deployed ({summary})", Colour::Green.paint("healthy"), short(commit))
            }
        })
    }
}

/// Prints each stage once, with the time since the start.
struct Progress {
    started: Instant,
    last_stage: String,
}

impl Progress {
    fn show(&mut self, stage: String) {
        if stage == self.last_stage {
            return;
        }
        let seconds = self.started.elapsed().as_secs_f64();
        let indented = stage.replace('\n', "\n         ");
        // A pipeline's verdict must not turn green because its reader has gone.
        let _ = print(&format!("{seconds:>6.1}s  {indented}\n"));
        self.last_stage = stage;
    }
}
