//! `towline sync`: polls now, and follows the commit until it is deployed.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::bail;
use kube::Client;
use serde_json::json;
use tokio::time::sleep;

use super::connection::Connection;
use super::output::{plain, print_warning};
use super::progress::{Progress, REFRESH_INTERVAL, parse_timeout, wait_for};
use crate::action::{patch_repo, request_poll, request_sync};
use crate::api::names::DEPLOY_NOW_ANNOTATION;
use crate::api::{Bundle, GitRepo};
use crate::model::state::lasting_drift;
use crate::view::{RepoHistory, SyncStage, head_is_read, lookup, sync_stage, warnings};

/// How often another poll is requested while the ref is not at the wanted commit.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// Drift must last this long to end a sync, because a bundle whose `valuesFrom` has just changed is about to be applied.
const DRIFT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Sync {
    pub name: String,
    /// Succeed only when this commit, or a later one that contains it, is deployed [default: whatever the ref is at]
    #[arg(long, value_parser = parse_commit_prefix)]
    pub commit: Option<String>,
    /// Read the commit again and redeploy everything, even a release that was rolled back automatically
    #[arg(long)]
    pub force: bool,
    /// Deploy this one commit even if a window of the GitRepo or of a Cluster is closed
    #[arg(long)]
    pub now: bool,
    /// When to give up, with exit code 3
    #[arg(long, default_value = "10m", value_parser = parse_timeout)]
    pub timeout: Duration,
}

pub fn parse_commit_prefix(text: &str) -> Result<String, &'static str> {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if text.len() < 7 || !is_hex {
        return Err("give at least seven hex digits");
    }
    Ok(text.to_lowercase())
}

impl Sync {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let client = connection.client().await?;
        wait_for(&self.name, self.timeout, async |progress| self.follow(&client, progress).await).await
    }

    async fn follow(&self, client: &Client, progress: &mut Progress) -> anyhow::Result<()> {
        request_sync(client, &self.name, self.force).await?;
        let mut requested_at = Instant::now();
        let mut must_override = self.now;
        let mut last_hopeful_at = Instant::now();
        loop {
            let repo = progress.patiently(async || lookup::repo(client, &self.name).await).await?;
            let stage =
                progress.patiently(async || Ok(sync_stage(client, &repo, self.commit.as_deref()).await?)).await?;
            if must_override && stage.knows_its_commit() && head_is_read(&repo).is_some() {
                self.override_windows(client, &repo).await?;
                must_override = false;
                continue;
            }
            progress.report(&stage)?;
            if matches!(stage, SyncStage::Healthy { .. }) {
                print_warnings(client, repo).await;
                return Ok(());
            }
            match progress.patiently(async || drift_in_the_way(client, &repo, &stage).await).await? {
                Some(drift) if last_hopeful_at.elapsed() >= DRIFT_PATIENCE => {
                    bail!("{}; `towline sync {} --force` applies everything again", plain(&drift), self.name)
                }
                Some(_) => {}
                None => last_hopeful_at = Instant::now(),
            }
            let is_at_another_commit = matches!(stage, SyncStage::WaitingForCommit { .. });
            let is_poll_due = is_at_another_commit && requested_at.elapsed() >= POLL_INTERVAL;
            sleep(REFRESH_INTERVAL).await;
            if is_poll_due {
                progress.patiently(async || request_poll(client, &self.name).await).await?;
                requested_at = Instant::now();
            }
        }
    }

    async fn override_windows(&self, client: &Client, repo: &GitRepo) -> anyhow::Result<()> {
        let commit = repo.status.as_ref().map_or("", |status| &status.commit);
        let request = format!("{commit}/{}", repo.metadata.generation.unwrap_or_default());
        patch_repo(client, &self.name, json!({"metadata": {"annotations": {DEPLOY_NOW_ANNOTATION: request}}})).await
    }
}

async fn drift_in_the_way(client: &Client, repo: &GitRepo, stage: &SyncStage) -> anyhow::Result<Option<String>> {
    if !matches!(stage, SyncStage::Deploying { problem: Some(_), .. }) {
        return Ok(None);
    }
    let bundles: Vec<Bundle> = lookup::owned(client, repo).await?;
    Ok(lasting_drift(&bundles))
}

/// The commit is deployed, so a user who may not list Snapshots gets no error for that.
async fn print_warnings(client: &Client, repo: GitRepo) {
    let history = RepoHistory::of(client, repo.clone()).await.unwrap_or(RepoHistory { repo, snapshots: Vec::new() });
    for warning in warnings(&history) {
        print_warning(&warning);
    }
}
