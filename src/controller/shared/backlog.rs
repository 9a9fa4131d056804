//! How many Jobs of each namespace wait for a slot.
//!
//! While many do, the cluster is the bottleneck, and each status write takes from what the Jobs could use.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::api::GitRepo;
use crate::runtime::Key;

const DELAY_PER_JOB: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Backlog(Mutex<HashMap<Arc<str>, u32>>);

impl Backlog {
    /// Takes the GitRepo of each Job that waits.
    pub fn set<'a>(&self, waiting: impl Iterator<Item = &'a Key>) {
        let mut counts = HashMap::new();
        for repo in waiting {
            *counts.entry(repo.namespace.clone()).or_default() += 1;
        }
        *self.0.lock() = counts;
    }

    /// How much longer a passing state waits to be written, so that more of them end unwritten.
    ///
    /// Only a first sync waits. Later, the same passes judge what is deployed, and a rollback rests on that.
    pub fn delay_for(&self, repo: &GitRepo) -> Duration {
        if repo.status.as_ref().is_some_and(|status| !status.fetched_commit.is_empty()) {
            return Duration::ZERO;
        }
        let waiting = self.0.lock().get(&Key::of(repo).namespace).copied().unwrap_or(0);
        (DELAY_PER_JOB * waiting).min(MAX_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn only_a_first_sync_waits_and_only_for_its_own_namespaces_jobs() {
        let backlog = Backlog::default();
        let waiting = [vec![Key::new("busy", "a"); 20], vec![Key::new("swamped", "a"); 1000]].concat();
        backlog.set(waiting.iter());
        for (namespace, fetched, seconds) in
            [("busy", "", 1), ("swamped", "", 5), ("swamped", "abc", 0), ("calm", "", 0)]
        {
            let metadata = json!({"namespace": namespace, "name": "app"});
            let repo =
                from_json(json!({"metadata": metadata, "spec": {"repo": ""}, "status": {"fetchedCommit": fetched}}));
            assert_eq!(backlog.delay_for(&repo), Duration::from_secs(seconds), "{namespace} {fetched}");
        }
    }
}
