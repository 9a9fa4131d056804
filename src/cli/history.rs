//! `towline history`: the Snapshots that are kept.

use super::connection::Connection;
use super::output::{Format, age, as_list, plain, print, table};
use crate::api::text::short;
use crate::view::{HistoryEntry, repo_history};

#[derive(clap::Args)]
pub struct History {
    name: String,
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
            let rows = history.entries().iter().map(row).collect();
            print(&table(&["SNAPSHOT", "COMMIT", "OUTCOME", "AGE", "AUTHOR", "SUBJECT"], rows))?;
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
    ]
}

fn outcome_text(entry: &HistoryEntry) -> String {
    let mut text = match entry.outcome {
        Some(outcome) => format!("{outcome:?}"),
        None => "Waiting".into(),
    };
    if entry.is_in_force {
        text += " (in force)";
    }
    if entry.is_pinned {
        text += " (pinned)";
    }
    text
}
