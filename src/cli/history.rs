//! `towline history`: the releases that are kept.

use super::connection::Connection;
use super::output::{Format, age, as_list, plain, print, table};
use crate::api::text::short;
use crate::view::{HistoryEntry, repo_history};

const MAX_NAMES: usize = 3;

#[derive(clap::Args)]
pub struct History {
    name: String,
    /// List every kept Snapshot, also those that changed nothing
    #[arg(long, short)]
    all: bool,
    /// Print the resources instead
    #[arg(long, short)]
    output: Option<Format>,
}

impl History {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let client = connection.client().await?;
        let history = repo_history(&client, &self.name).await?;
        if let Some(format) = self.output {
            format.print(&as_list(&history.snapshots))?;
        } else {
            let entries = if self.all { history.readings() } else { history.releases() };
            let rows = entries.iter().map(row).collect();
            print(&table(&["SNAPSHOT", "COMMIT", "OUTCOME", "AGE", "AUTHOR", "SUBJECT", "CHANGED"], rows))?;
        }
        Ok(())
    }
}

fn row(entry: &HistoryEntry) -> Vec<String> {
    vec![
        entry.snapshot.clone(),
        short(&entry.commit).into(),
        outcome_text(entry),
        entry.created.map(age).unwrap_or_default(),
        plain(&entry.author),
        plain(&entry.subject),
        changes_text(entry),
    ]
}

fn changes_text(entry: &HistoryEntry) -> String {
    let bundles = some_names(&entry.changed);
    if entry.new_charts.is_empty() { bundles } else { format!("{bundles} ({})", plain(&some_names(&entry.new_charts))) }
}

fn some_names(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMES) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

fn outcome_text(entry: &HistoryEntry) -> String {
    let mut text = match entry.outcome {
        Some(outcome) => format!("{outcome:?}"),
        None => "Waiting".into(),
    };
    if !entry.rolled_back_bundles.is_empty() {
        text = format!("{text} ({} rolled back)", some_names(&entry.rolled_back_bundles));
    }
    if entry.is_forced {
        text += " (forced)";
    }
    if entry.is_in_force {
        text += " (in force)";
    }
    if entry.is_pinned {
        text += " (pinned)";
    }
    text
}
