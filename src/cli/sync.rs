//! `towline sync`: polls now, and follows the commit until it is deployed.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::bail;
use kube::{Client, ResourceExt};
use serde_json::json;

use super::connection::Connection;
use super::output::{Colour, plain, print, print_error};
use super::{controls, logs, status};
use crate::api::condition::{self, FETCHED, GIT_POLLING, PODS_READY, STALLED};
use crate::api::names::POLL_ANNOTATION;
use crate::api::text::short;
use crate::api::{Bundle, GitRepo, Reason, Snapshot};
use crate::view::lookup;

const REFRESH: Duration = Duration::from_millis(200);
const ASK_AGAIN: Duration = Duration::from_secs(3);

fn go_duration(text: &str) -> Result<Duration, &'static str> {
    crate::api::duration(Some(text)).filter(|_| !text.starts_with('-')).ok_or("write it like 90s or 10m")
}

fn commit_prefix(text: &str) -> Result<String, &'static str> {
    (text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| text.to_lowercase())
        .ok_or("give at least seven hex digits")
}

#[derive(clap::Args)]
pub struct Sync {
    name: String,
    /// Succeed only when this very commit is deployed [default: whatever the ref is at]
    #[arg(long, value_parser = commit_prefix)]
    commit: Option<String>,
    /// When to give up, with exit code 3
    #[arg(long, default_value = "10m", value_parser = go_duration)]
    timeout: Duration,
}

enum Stage {
    Done(String),
    Going(String),
    /// The ref is not at the commit yet.
    Elsewhere(String),
}

impl Sync {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let (client, started, mut last) = (connection.client().await?, Instant::now(), String::new());
        if let Ok(result) = tokio::time::timeout(self.timeout, self.follow(&client, started, &mut last)).await {
            return result.map(|()| ExitCode::SUCCESS);
        }
        print_error(&format!("timed out at: {last}; see `towline status {}`", self.name));
        Ok(ExitCode::from(super::exit_code::TIMED_OUT))
    }

    async fn follow(&self, client: &Client, started: Instant, last: &mut String) -> anyhow::Result<()> {
        let mut asked: Option<Instant> = None;
        loop {
            if asked.is_none() {
                controls::patch(
                    client,
                    &self.name,
                    json!({"metadata": {"annotations": {POLL_ANNOTATION: jiff::Timestamp::now()}}}),
                )
                .await?;
                asked = Some(Instant::now());
            }
            let stage = self.stage(client, &lookup::repo(client, &self.name).await?).await?;
            let (Stage::Done(text) | Stage::Going(text) | Stage::Elsewhere(text)) = &stage;
            if text != last {
                // A pipeline's verdict must not turn green because its reader has gone.
                let _ = print(&format!(
                    "{:>6.1}s  {}\n",
                    started.elapsed().as_secs_f64(),
                    text.replace('\n', "\n         ")
                ));
                last.clone_from(text);
            }
            match stage {
                Stage::Done(_) => return Ok(()),
                Stage::Elsewhere(_) => asked = asked.filter(|time| time.elapsed() < ASK_AGAIN),
                Stage::Going(_) => {}
            }
            tokio::time::sleep(REFRESH).await;
        }
    }

    async fn stage(&self, client: &Client, repo: &GitRepo) -> anyhow::Result<Stage> {
        let (current, stored) = (
            |kind| condition::current(repo.conditions(), kind, repo.metadata.generation),
            repo.status.clone().unwrap_or_default(),
        );
        let (ready, commit) = (status::ready(repo), short(&stored.commit));
        if !repo.spec.pinned_snapshot.is_empty() {
            bail!("it is pinned to {}; `towline resume {}` releases it", repo.spec.pinned_snapshot, self.name);
        }
        // Until the request is gone, status speaks of an earlier poll.
        let Some((polling, fetched)) =
            current(GIT_POLLING).zip(current(FETCHED)).filter(|_| !repo.annotations().contains_key(POLL_ANNOTATION))
        else {
            return Ok(Stage::Going("polling".into()));
        };
        if polling.status == Some(false) {
            bail!(polling.message);
        }
        if let Some(wanted) = self.commit.as_ref().filter(|wanted| !stored.commit.starts_with(*wanted)) {
            return Ok(Stage::Elsewhere(format!("waiting for commit {}; the ref is at {commit}", short(wanted))));
        }
        if ready.is_true() && fetched.is_true() && stored.deployed_commit == stored.commit {
            return Ok(Stage::Done(format!(
                "{}: commit {commit} is deployed ({})",
                Colour::Green.paint("healthy"),
                stored.summary.display
            )));
        }
        if current(STALLED).is_some_and(|stalled| stalled.is_true()) {
            bail!(fetched.message);
        }
        if !fetched.is_true() {
            return Ok(Stage::Going(match (fetched.status, status::place_in_queue(client, repo).await) {
                (Some(false), _) => format!("retrying: {}", plain(&fetched.message)),
                (_, Some(place)) => format!("queued: {place}"),
                _ if ready.reason == Reason::WaitingForKueue => format!("queued: {}", plain(&ready.message)),
                _ if current(PODS_READY).is_some_and(|pods| pods.is_true()) => {
                    if logs::is_rendering(client, repo).await { "rendering" } else { "cloning" }.into()
                }
                _ => "starting the Job".into(),
            }));
        }
        let snapshots: Vec<Snapshot> = lookup::runs(client, repo).await?;
        let is_moved = snapshots.last().is_some_and(|snapshot| lookup::is_in_force(repo, snapshot));
        let bundles: Vec<Bundle> = lookup::owned(client, repo).await?;
        let has_failed = |bundle: &Bundle| {
            bundle
                .status
                .as_ref()
                .is_some_and(|own| own.failed && Some(own.observed_generation) == bundle.metadata.generation)
        };
        let is_routine = ready.reason.is_under_way() || ready.reason == Reason::Deployed;
        let is_over = match &ready.reason {
            Reason::RolledBack => ready.message.starts_with(&format!("commit {commit}")),
            Reason::Paused => is_moved && repo.spec.paused,
            _ if is_routine => false,
            reason => reason.needs_a_person() || (is_moved && bundles.iter().any(has_failed)),
        };
        if is_over {
            bail!(ready.message);
        }
        let detail = if is_moved && !is_routine { format!(": {}", plain(&ready.message)) } else { String::new() };
        Ok(Stage::Going(if is_moved {
            format!("deploying {} of {}{detail}", stored.summary.ready, stored.summary.desired_ready)
        } else {
            "deploying".into()
        }))
    }
}
