//! `towline logs`: the output of the current or last Job.

use std::pin::pin;

use anyhow::bail;
use futures::TryStreamExt;
use kube::{Client, ResourceExt};

use super::connection::Connection;
use super::hook_logs::HookLogs;
use super::output::{note, plain, print};
use crate::api::{GitRepo, HookState};
use crate::view::{JobLog, LogQuery, lookup, most_telling_hook, readable_line, repo_hooks};

#[derive(clap::Args)]
pub struct Logs {
    name: String,
    /// Keep printing until the Job ends
    #[arg(long, short)]
    follow: bool,
    /// Print the output of a hook instead [default: the one that failed or is running, else the last]
    #[arg(long, num_args = 0..=1, default_missing_value = "")]
    hook: Option<String>,
}

impl Logs {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let client = connection.client().await?;
        let repo = lookup::repo(&client, &self.name).await?;
        if let Some(hook) = self.hook.as_deref() {
            let name = if hook.is_empty() { None } else { Some(hook) };
            return HookLogs { name, follow: self.follow }.run(&client, &repo).await;
        }
        let Some(log) = JobLog::find(&client, &repo).await? else {
            let cause = "its Job has not started, or is older than the last jobs.keptPods";
            bail!("it has no pod: {cause}; see `towline status {}`", self.name);
        };
        for container in JobLog::CONTAINERS {
            let query = LogQuery { container, follow: self.follow };
            let mut lines = pin!(log.lines(&query).await?);
            while let Some(line) = lines.try_next().await? {
                print(&format!("{container}  {}\n", plain(&readable_line(&line))))?;
            }
        }
        point_to_failed_hook(&client, &repo).await;
        Ok(())
    }
}

/// The log has been printed, so a user who may not list BundleDeployments gets no error for that.
async fn point_to_failed_hook(client: &Client, repo: &GitRepo) {
    let hooks = repo_hooks(client, repo).await.unwrap_or_default();
    if let Some(hook) = most_telling_hook(&hooks, None).filter(|hook| hook.run.state == HookState::Failed) {
        note(&format!("Failed: {}. See: towline logs {} --hook", plain(&hook.describe()), repo.name_any()));
    }
}
