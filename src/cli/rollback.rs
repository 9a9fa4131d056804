//! `towline rollback`: pins a GitRepo, or one of its bundles, to an earlier release.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::{Client, ResourceExt};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::changes::{Style, print_outline};
use super::connection::{Connection, explain};
use super::edit::{patch_repo, signed_note};
use super::output::{note, print_warning};
use super::progress::{Progress, REFRESH_INTERVAL, parse_timeout, wait_for};
use crate::api::names::PIN_NOTE_ANNOTATION;
use crate::api::text::short;
use crate::api::{GitRepo, PinOptions, to_json};
use crate::runtime::status::merge_patch;
use crate::view::{ChangeSet, RollbackPlan, SyncStage, diff_rollback, lookup, repo_history, rollback_stage};

/// The rollback itself does not wait longer than this for the list of its changes.
const PREVIEW_LIMIT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Rollback {
    name: String,
    /// A Snapshot's name, or its commit [default: the last healthy release with other content]
    to: Option<String>,
    /// Take back only the bundle with this name or directory; the rest follow git
    #[arg(long)]
    bundle: Option<String>,
    /// Move all clusters at once, whatever the rollout strategy says
    #[arg(long)]
    now: bool,
    /// Run no hook and no Job, such as an old migration
    #[arg(long)]
    no_hooks: bool,
    /// Show the diff, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until it is deployed and healthy
    #[arg(long)]
    wait: bool,
    /// When to give up waiting, with exit code 3
    #[arg(long, default_value = "10m", value_parser = parse_timeout, requires = "wait")]
    timeout: Duration,
    /// Why, for whoever finds it pinned
    #[arg(long)]
    reason: Option<String>,
}

impl Rollback {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let name = &self.name;
        let client = connection.client().await?;
        let history = repo_history(&client, name).await?;
        let repo = &history.repo;
        let plan = RollbackPlan::of(&history, self.to.as_deref(), self.bundle.as_deref())?;
        let target = &plan.target.spec;
        let what = format!(
            "{} to commit {} ({})",
            plan.bundle.as_ref().unwrap_or(name),
            short(&target.commit),
            target.subject
        );
        if self.dry_run {
            note(&format!("Would pin {what}."));
            Style::Text.print(&self.changes(&client, repo, &plan).await?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let changes = timeout(PREVIEW_LIMIT, self.changes(&client, repo, &plan)).await.context("that takes too long");
        self.pin(&client, repo, &plan).await?;
        note(&format!("Pinned {what}. Release it with: towline unpin {name}"));
        match changes.flatten() {
            Ok(changes) => print_outline(&changes),
            Err(error) => print_warning(&format!("cannot list what it changes: {}", explain(&error))),
        }
        if repo.spec.paused {
            let problem = format!("{name} is paused, so nothing moves until: towline unpause {name}");
            if self.wait {
                bail!(problem);
            }
            print_warning(&problem);
        }
        if !self.wait {
            return Ok(ExitCode::SUCCESS);
        }
        wait_for(name, self.timeout, async |progress| self.follow(&client, &plan, progress).await).await
    }

    fn options(&self) -> PinOptions {
        PinOptions { now: self.now, no_hooks: self.no_hooks }
    }

    async fn changes(
        &self,
        client: &Client,
        repo: &GitRepo,
        plan: &RollbackPlan<'_>,
    ) -> anyhow::Result<Vec<ChangeSet>> {
        diff_rollback(client, repo, &plan.bundles(client).await?, self.options()).await
    }

    async fn pin(&self, client: &Client, repo: &GitRepo, plan: &RollbackPlan<'_>) -> anyhow::Result<()> {
        let mut spec = repo.spec.clone();
        spec.pinned_bundles = plan.pinned_bundles();
        spec.pin_options = self.options();
        if plan.bundle.is_none() {
            spec.pinned_snapshot = plan.target.name_any();
        }
        let annotations = json!({PIN_NOTE_ANNOTATION: signed_note(client, self.reason.clone()).await});
        let edits = merge_patch(&to_json(&repo.spec), &to_json(&spec));
        patch_repo(client, &self.name, json!({"metadata": {"annotations": annotations}, "spec": edits})).await
    }

    async fn follow(&self, client: &Client, plan: &RollbackPlan<'_>, progress: &mut Progress) -> anyhow::Result<()> {
        loop {
            let stage = rollback_stage(client, &lookup::repo(client, &self.name).await?, plan).await?;
            progress.report(&stage)?;
            if matches!(stage, SyncStage::Healthy { .. }) {
                return Ok(());
            }
            sleep(REFRESH_INTERVAL).await;
        }
    }
}
