//! Whether the Snapshot in force has begun to run. Its Bundles move at once, but every cluster may be held.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::{Bundle, GitRepo, Snapshot};
use crate::model::releases::changed_bundles;
use crate::model::state::verdict_of;

pub fn has_reached_a_cluster(
    repo: &GitRepo,
    in_force: &Snapshot,
    snapshots: &[Arc<Snapshot>],
    bundles: &[Arc<Bundle>],
) -> bool {
    let mut changed = match snapshots.iter().find(|snapshot| snapshot.name_any() == repo.running_snapshot()) {
        Some(running) => changed_bundles(running, in_force),
        None => in_force.spec.bundles.iter().map(|entry| entry.name.as_str()).collect(),
    };
    changed.retain(|name| !repo.spec.pinned_bundles.contains_key(*name));
    let is_held = |name: &str| bundles.iter().any(|bundle| bundle.name_any() == name && is_held_everywhere(bundle));
    !repo.spec.paused && (changed.is_empty() || !changed.into_iter().all(is_held))
}

/// A Bundle that has just been written has not reached a cluster either.
fn is_held_everywhere(bundle: &Bundle) -> bool {
    let Some(status) = bundle.status.as_ref().filter(|_| verdict_of(bundle).is_some()) else { return true };
    let summary = &status.summary;
    summary.pending + summary.out_of_sync + summary.unreachable == summary.desired_ready
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{from_json, history};

    fn bundle(name: &str, mut summary: Value) -> Arc<Bundle> {
        summary["desiredReady"] = 2.into();
        let time = "2026-01-01T00:00:00Z";
        let ready =
            json!({"type": "Ready", "status": "False", "reason": "Any", "message": "", "lastTransitionTime": time});
        let status = json!({"summary": summary, "conditions": [ready]});
        Arc::new(from_json(json!({"metadata": {"name": name}, "spec": {"gitRepo": "app"}, "status": status})))
    }

    #[test]
    fn a_release_runs_once_a_cluster_has_a_bundle_that_it_changed() {
        let repo = from_json(json!({"metadata": {}, "spec": {"repo": ""}, "status": {"runningSnapshot": "app-1"}}));
        for (words, web, expected) in [
            ("aa ba", json!({"outOfSync": 2}), false),
            ("aa ba", json!({"unreachable": 1, "pending": 1}), false),
            ("aa ba", json!({"outOfSync": 1, "notReady": 1}), true),
            ("aa bb", json!({"outOfSync": 2}), true),
            ("aa aa", json!({"outOfSync": 2}), true),
        ] {
            let snapshots = history(words);
            let bundles = [bundle("web", web.clone()), bundle("db", json!({"ready": 2}))];
            assert_eq!(has_reached_a_cluster(&repo, &snapshots[1], &snapshots, &bundles), expected, "{words} {web}");
        }
    }
}
