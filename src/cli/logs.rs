//! `towline logs`: the output of the current or last Job.

use std::fmt::Write;
use std::pin::pin;

use anyhow::bail;
use futures::TryStreamExt;
use serde_json::Value;

use super::connection::Connection;
use super::hook_logs::HookLogs;
use super::output::{plain, print};
use crate::manifest::text_at;
use crate::view::{JobLog, LogQuery, lookup};

/// Every log line has these fields. Any other is shown as `key=value`.
const COMMON_FIELDS: [&str; 4] = ["timestamp", "level", "message", "span"];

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
                print(&format!("{container}  {}\n", plain(&readable(&line))))?;
            }
        }
        Ok(())
    }
}

/// Rewrites a JSON log line for people. Any other line stays as it is.
fn readable(line: &str) -> String {
    let entry: Value = serde_json::from_str(line).unwrap_or_default();
    let Some(fields) = entry.as_object() else { return line.to_owned() };
    let time = time_of_day(text_at(&entry, "/timestamp"));
    let level = text_at(&entry, "/level");
    let message = text_at(&entry, "/message");
    let mut text = format!("{time} {level:<5} {message}");
    for (key, value) in fields {
        if !COMMON_FIELDS.contains(&key.as_str()) {
            let _ = write!(text, " {key}={value}");
        }
    }
    text
}

/// Cuts `12:34:56.789` out of an RFC 3339 timestamp.
fn time_of_day(timestamp: &str) -> &str {
    timestamp.get(11..23).unwrap_or_default()
}
