//! `towline history`: the Snapshots that are kept.

use kube::ResourceExt;

use super::connection::Connection;
use super::output::{Format, age, as_list, plain, print, table};
use crate::api::Snapshot;
use crate::api::text::short;
use crate::view::lookup;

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
        let repo = lookup::repo(&client, &self.name).await?;
        let snapshots: Vec<Snapshot> = lookup::runs(&client, &repo).await?;
        if let Some(format) = self.output {
            return Ok(format.print(&as_list(&snapshots))?);
        }
        let row = |snapshot: &Snapshot| {
            let marks = [
                (lookup::is_in_force(&repo, snapshot), " (in force)"),
                (snapshot.name_any() == repo.spec.pinned_snapshot, " (pinned)"),
            ];
            let marks: String = marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect();
            let outcome =
                snapshot.outcome().map_or_else(|| "Waiting".into(), |outcome| format!("{outcome:?}")) + &marks;
            let (spec, made) =
                (&snapshot.spec, snapshot.creation_timestamp().map(|time| age(time.0)).unwrap_or_default());
            vec![
                snapshot.name_any(),
                short(&spec.commit).into(),
                outcome,
                made,
                plain(&spec.author),
                plain(&spec.subject),
            ]
        };
        Ok(print(&table(
            &["SNAPSHOT", "COMMIT", "OUTCOME", "AGE", "AUTHOR", "SUBJECT"],
            snapshots.iter().rev().map(row).collect(),
        ))?)
    }
}
