//! Finds the earlier commits that a commit contains, for `towline sync --commit`.
//!
//! This is no part of deploying, so it gets little time and never fails.

use std::time::Duration;

use tokio::time::timeout;

use crate::api::Limits;
use crate::api::request::Request;
use crate::git::{self, Commit, Fetcher};

const FETCH_TIME: Duration = Duration::from_secs(3);
const FETCH_MIB: u64 = 16;

/// The history is fetched only if several commits have come since the last Job.
pub async fn ancestors(commit: &Commit, fetcher: &Fetcher, request: &Request) -> Vec<String> {
    let mut found = commit.ancestors();
    let previous = request.previous_commits.first();
    if previous.is_some_and(|previous| *previous != commit.id && !found.contains(previous)) {
        let limits = Limits { checkout_mib: FETCH_MIB.min(request.limits.checkout_mib), ..request.limits };
        let fetcher = Fetcher::new(fetcher.remote.clone(), &fetcher.scratch, limits);
        if let Ok(Ok(with_history)) = timeout(FETCH_TIME, fetcher.fetch_recent(&commit.id)).await {
            found = with_history.ancestors();
        } else {
            tracing::info!("the commits before this one are not known");
        }
    }
    git::recorded_ancestors(&commit.id, &found, &request.previous_commits)
}
