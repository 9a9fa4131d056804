//! Finds the earlier commits that a commit contains, for `towline sync --commit`.
//!
//! This is no part of deploying, so it gets little time and never fails.

use std::path::Path;
use std::time::Duration;

use tokio::time::timeout;

use crate::api::Limits;
use crate::api::request::{Request, WORK_DIRECTORY};
use crate::git::{self, Commit, Remote};

const MAX_ANCESTORS: usize = 100;
const DIGITS: usize = 12;
const FETCH_TIME: Duration = Duration::from_secs(3);
const FETCH_MIB: u64 = 16;

/// The history is fetched only if several commits have come since the last Job.
pub async fn ancestors(commit: &Commit, remote: &Remote, request: &Request) -> Vec<String> {
    let mut found = commit.ancestors(MAX_ANCESTORS);
    let Some(previous) = request.previous_commits.first() else { return shortened(&found, &commit.id) };
    if *previous != commit.id && !found.contains(previous) {
        let limits = Limits { checkout_mib: FETCH_MIB.min(request.limits.checkout_mib), ..request.limits };
        let fetch = git::fetch_recent(remote, &commit.id, Path::new(WORK_DIRECTORY), &limits);
        if let Ok(Ok(with_history)) = timeout(FETCH_TIME, fetch).await {
            found = with_history.ancestors(MAX_ANCESTORS);
        } else {
            tracing::info!("the commits before this one are not known");
        }
    }
    // After a forced push, what the previous commit contained need not be in this one.
    if *previous == commit.id || found.contains(previous) {
        found.extend_from_slice(&request.previous_commits);
    }
    shortened(&found, &commit.id)
}

fn shortened(ids: &[String], own_id: &str) -> Vec<String> {
    let mut starts = Vec::new();
    for id in ids.iter().filter(|id| *id != own_id) {
        let start: String = id.chars().take(DIGITS).collect();
        if starts.len() < MAX_ANCESTORS && !starts.contains(&start) {
            starts.push(start);
        }
    }
    starts
}
