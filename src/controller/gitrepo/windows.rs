//! Keeps a new release from starting while the GitRepo's windows are closed.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use super::annotations::commit_to_deploy_now;
use super::bundles::would_deploy;
use super::observe::Observed;
use crate::api::text::short;
use crate::api::{Bundle, Failure, GitRepo, Reason, Snapshot};
use crate::controller::shared::choose::{Choice, automatic_rollback};
use crate::controller::shared::in_step::are_at;
use crate::model::releases::back_through_release;
use crate::model::windows::{Closure, closure};
use crate::runtime::Next;

/// Pins and automatic rollbacks are left as they are.
pub fn apply(observed: &mut Observed, repo: &GitRepo, bundles: &[Arc<Bundle>], now: Timestamp) {
    let Choice::Latest(latest) = observed.choice.clone() else { return };
    if let Some(commit) = commit_to_deploy_now(repo) {
        let mut release = back_through_release(&repo.spec, &observed.snapshots, &latest);
        observed.ignores_windows = release.any(|snapshot| snapshot.spec.commit == commit);
    }
    let Some(Closure { mut why, until }) = closure_of(repo, now).filter(|_| !observed.ignores_windows) else { return };
    if why.reason != Reason::InvalidWindow {
        if !would_deploy(repo, observed, bundles) {
            return;
        }
        why.message = format!("commit {} waits: {}", short(&latest.spec.commit), why.message);
    }
    let running = snapshot_in_force(repo, &observed.snapshots, bundles).cloned();
    // The Bundles are half written then, and a deploy that has started finishes.
    if running.is_none() && !bundles.is_empty() {
        return;
    }
    let rollback = running.as_ref().and_then(|running| automatic_rollback(&repo.spec, &observed.snapshots, running));
    observed.choice = rollback.unwrap_or(Choice::Waiting { running, why });
    observed.next = observed.next.sooner(until.map_or(Next::Rest, Next::at));
}

fn closure_of(repo: &GitRepo, now: Timestamp) -> Option<Closure> {
    let windows = &repo.spec.windows;
    // Bundles that moved during a pause would be deployed when it ends, whatever the time.
    if repo.spec.paused && !windows.is_empty() {
        return Some(Closure { why: Failure::transient(Reason::Paused, "the GitRepo is paused"), until: None });
    }
    closure("the GitRepo", windows, now)
}

/// Status may not say which it is, after a restore or a crash.
fn snapshot_in_force<'a>(
    repo: &GitRepo,
    snapshots: &'a [Arc<Snapshot>],
    bundles: &[Arc<Bundle>],
) -> Option<&'a Arc<Snapshot>> {
    let in_force = repo.status.as_ref().map_or("", |status| &status.snapshot);
    let named = snapshots.iter().filter(|snapshot| snapshot.name_any() == in_force);
    named.chain(snapshots.iter().rev()).find(|snapshot| !bundles.is_empty() && are_at(snapshot, bundles))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::BundleSpec;
    use crate::api::names::DEPLOY_NOW_ANNOTATION;
    use crate::controller::shared::choose::choose;
    use crate::testing::{from_json, history};

    /// Says what is chosen at noon, when the Bundles are at the second Snapshot and the window is at night.
    fn chosen(words: &str, patch: &Value) -> String {
        let snapshots = history(words);
        let spec = json!({"repo": "", "autoRollback": {}, "windows": [{"schedule": "0 22 * * *", "duration": "1h"}]});
        let mut repo = json!({"metadata": {"generation": 7}, "spec": spec, "status": {"snapshot": "app-2"}});
        json_patch::merge(&mut repo, patch);
        let repo: GitRepo = from_json(repo);
        let definition = snapshots[1].spec.bundles[0].definition.clone();
        let bundles = [Arc::new(Bundle::new("web", BundleSpec { definition, ..BundleSpec::default() }))];
        let mut observed = Observed::new(snapshots.clone(), choose(&repo, &snapshots));
        apply(&mut observed, &repo, &bundles, "2026-01-01T12:00:00Z".parse().unwrap());
        match observed.choice {
            Choice::Waiting { why, .. } => why.reason.to_string(),
            choice => choice.snapshot().unwrap().name_any(),
        }
    }

    #[test]
    fn a_closed_window_holds_only_what_is_new() {
        let now = |value| json!({"metadata": {"annotations": {DEPLOY_NOW_ANNOTATION: value}}});
        let always = json!([{"schedule": "* * * * *", "duration": "1h"}]);
        let never = json!([{"schedule": "0 0 30 2 *", "duration": "1h"}]);
        for (words, patch, expected) in [
            ("a b c", json!({}), "WindowClosed"),
            ("a b c", json!({"spec": {"windows": always}}), "app-3"),
            ("a b c", json!({"spec": {"windows": always, "paused": true}}), "Paused"),
            ("a b b", json!({}), "app-3"),
            ("a b b", json!({"spec": {"windows": never}}), "InvalidWindow"),
            ("a b", json!({"spec": {"targetNamespace": "other"}}), "WindowClosed"),
            ("a b c", json!({"spec": {"pinnedSnapshot": "app-1"}}), "app-1"),
            ("a:Healthy b:RolledBack c", json!({}), "app-1"),
            ("a b c c", now("c3/7"), "app-4"),
            ("a b c d", now("c3/7"), "WindowClosed"),
            ("a b c", now("c3/6"), "WindowClosed"),
        ] {
            assert_eq!(chosen(words, &patch), expected, "{words} {patch}");
        }
    }
}
