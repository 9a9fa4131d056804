//! `towline logs`: the output of the current or last Job.

use anyhow::Context;
use futures::{AsyncBufReadExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use super::connection::Connection;
use super::output::{plain, print};
use crate::api::GitRepo;
use crate::manifest::text_at;
use crate::view::lookup;

#[derive(clap::Args)]
pub struct Logs {
    name: String,
    /// Keep printing until the Job ends
    #[arg(long, short)]
    follow: bool,
}

async fn last_pod(client: &Client, repo: &GitRepo) -> kube::Result<Option<Pod>> {
    let sequence =
        |pod: &Pod| crate::api::names::split_run_name(crate::model::run::job_of(pod)).map(|(_, sequence)| sequence);
    Ok(lookup::owned::<Pod>(client, repo)
        .await?
        .into_iter()
        .max_by_key(|pod| (pod.creation_timestamp(), sequence(pod))))
}

fn params(container: &str, follow: bool) -> LogParams {
    LogParams { container: Some(container.into()), follow, ..LogParams::default() }
}

/// Only the log shows that the clone is over.
pub async fn is_rendering(client: &Client, repo: &GitRepo) -> bool {
    let Ok(Some(pod)) = last_pod(client, repo).await else { return false };
    Api::<Pod>::default_namespaced(client.clone())
        .logs(&pod.name_any(), &params("apply", false))
        .await
        .is_ok_and(|log| log.contains("rendering"))
}

/// A JSON log line, for people.
fn readable(line: &str) -> String {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(line) else { return line.to_owned() };
    let whole = Value::Object(fields.clone());
    fields.retain(|key, _| !["timestamp", "level", "message", "span"].contains(&key.as_str()));
    let details: Vec<_> = fields.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    let time = text_at(&whole, "/timestamp").get(11..23).unwrap_or_default();
    format!("{time} {:<5} {}{}", text_at(&whole, "/level"), text_at(&whole, "/message"), details.concat())
}

impl Logs {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let client = connection.client().await?;
        let pod = last_pod(&client, &lookup::repo(&client, &self.name).await?).await?;
        let why = "its Job has not started, or is older than the last jobs.keptPods";
        let pod = pod.with_context(|| format!("it has no pod: {why}; see `towline status {}`", self.name))?;
        for container in ["clone", "apply"] {
            let mut lines = Api::<Pod>::default_namespaced(client.clone())
                .log_stream(&pod.name_any(), &params(container, self.follow))
                .await?
                .lines();
            while let Some(line) = lines.try_next().await? {
                print(&format!("{container}  {}\n", plain(&readable(&line))))?;
            }
        }
        Ok(())
    }
}
