//! The Snapshots that are kept of a GitRepo.

use jiff::Timestamp;
use kube::{Client, ResourceExt};
use serde::Serialize;

use super::lookup;
use crate::api::{GitRepo, Outcome, Snapshot};

/// Anything shorter is taken for a name only, never for the start of a commit id.
const MIN_COMMIT_PREFIX: usize = 7;

pub struct RepoHistory {
    pub repo: GitRepo,
    /// The oldest Snapshot comes first.
    pub snapshots: Vec<Snapshot>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub snapshot: String,
    pub commit: String,
    pub author: String,
    pub subject: String,
    pub created: Option<Timestamp>,
    /// A Snapshot that still waits for its turn has no outcome.
    pub outcome: Option<Outcome>,
    pub is_in_force: bool,
    pub is_pinned: bool,
}

pub async fn repo_history(client: &Client, name: &str) -> anyhow::Result<RepoHistory> {
    let repo = lookup::repo(client, name).await?;
    let snapshots = lookup::runs(client, &repo).await?;
    Ok(RepoHistory { repo, snapshots })
}

impl RepoHistory {
    /// Returns an entry for each Snapshot, newest first.
    pub fn entries(&self) -> Vec<HistoryEntry> {
        self.snapshots.iter().rev().map(|snapshot| self.entry(snapshot)).collect()
    }

    fn entry(&self, snapshot: &Snapshot) -> HistoryEntry {
        HistoryEntry {
            snapshot: snapshot.name_any(),
            commit: snapshot.spec.commit.clone(),
            author: snapshot.spec.author.clone(),
            subject: snapshot.spec.subject.clone(),
            created: snapshot.creation_timestamp().map(|time| time.0),
            outcome: snapshot.outcome(),
            is_in_force: lookup::is_in_force(&self.repo, snapshot),
            is_pinned: snapshot.name_any() == self.repo.spec.pinned_snapshot,
        }
    }

    /// Returns the newest Snapshot that has this name, or whose commit starts with it.
    pub fn find(&self, name_or_commit: &str) -> Option<&Snapshot> {
        let may_be_commit = name_or_commit.len() >= MIN_COMMIT_PREFIX;
        self.snapshots.iter().rfind(|snapshot| {
            snapshot.name_any() == name_or_commit || (may_be_commit && snapshot.spec.commit.starts_with(name_or_commit))
        })
    }

    /// Returns the last healthy Snapshot that is older than the one in force, and is of another commit.
    pub fn previous_healthy(&self) -> Option<&Snapshot> {
        let in_force = self.snapshots.iter().find(|snapshot| lookup::is_in_force(&self.repo, snapshot))?;
        self.snapshots.iter().rfind(|snapshot| {
            snapshot.outcome() == Some(Outcome::Healthy)
                && snapshot.sequence() < in_force.sequence()
                && snapshot.spec.commit != in_force.spec.commit
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    fn snapshot(sequence: u64, commit: &str, outcome: Outcome) -> Snapshot {
        let name = format!("web-{sequence}");
        from_json(json!({"metadata": {"name": name}, "spec": {"commit": commit}, "status": {"outcome": outcome}}))
    }

    fn history(in_force: &str) -> RepoHistory {
        RepoHistory {
            repo: from_json(json!({"metadata": {}, "spec": {"repo": "url"}, "status": {"snapshot": in_force}})),
            snapshots: vec![
                snapshot(1, "aaaaaaaa", Outcome::Healthy),
                snapshot(2, "bbbbbbbb", Outcome::Failed),
                snapshot(3, "cccccccc", Outcome::Healthy),
                snapshot(4, "cccccccc", Outcome::Healthy),
                snapshot(5, "dddddddd", Outcome::Deploying),
            ],
        }
    }

    #[test]
    fn a_snapshot_is_found_by_its_name_or_commit() {
        let history = history("web-5");
        for (wanted, expected) in [("web-3", Some(3)), ("ccccccc", Some(4)), ("cccccc", None), ("web-9", None)] {
            assert_eq!(history.find(wanted).map(Snapshot::sequence), expected, "{wanted}");
        }
    }

    #[test]
    fn the_previous_healthy_snapshot_is_of_another_commit() {
        for (in_force, expected) in [("web-5", Some(4)), ("web-4", Some(1)), ("web-1", None), ("", None)] {
            assert_eq!(history(in_force).previous_healthy().map(Snapshot::sequence), expected, "{in_force}");
        }
    }
}
