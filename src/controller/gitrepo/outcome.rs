//! What became of each Snapshot. Marking one `RolledBack` is the decision to roll back.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::observe::Observed;
use super::pins;
use super::ready::are_deployed;
use crate::api::{Bundle, GitRepo, Outcome, Snapshot, SnapshotStatus, duration};
use crate::controller::shared::choose::{Choice, last_healthy};
use crate::model::releases::{back_from, back_through_release};
use crate::model::state::verdict_of;
use crate::runtime::status::Owned;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

impl Owned for SnapshotStatus {
    type Resource = Snapshot;
    const WRITER: &str = "gitrepo";
    const FIELDS: &[&str] = &[
        "startedAt",
        "healthyAt",
        "outcome",
        "message",
        "failedBundles",
        "rolledBackTo",
        "rolledBackBundles",
        "withheldBundles",
    ];
}

#[derive(Default)]
pub struct Outcomes<'a> {
    pub changes: Vec<StatusChange<'a>>,
    /// When a rollback may next fall due.
    pub recheck: Option<Timestamp>,
}

pub struct StatusChange<'a> {
    pub snapshot: &'a Snapshot,
    pub status: SnapshotStatus,
}

pub fn decide<'a>(repo: &GitRepo, observed: &'a Observed, bundles: &[Arc<Bundle>], now: Timestamp) -> Outcomes<'a> {
    let Observed { choice, snapshots, .. } = observed;
    let judge = Judge { repo, choice, snapshots, bundles, now };
    let mut outcomes = Outcomes::default();
    for snapshot in snapshots {
        if snapshot.status.is_none()
            && let Some(status) = snapshot.checkpoint()
        {
            outcomes.changes.push(StatusChange { snapshot, status });
            continue;
        }
        let old = snapshot.status.clone().unwrap_or_default();
        let mut status = old.clone();
        if let Some(Judgement { outcome, message, failed_bundles, recheck }) = judge.judge(snapshot) {
            outcomes.recheck = recheck.or(outcomes.recheck);
            status.outcome = Some(outcome);
            status.healthy_at = (outcome == Outcome::Healthy).then(|| in_whole_seconds(now));
            status.message = message;
            status.failed_bundles = failed_bundles;
        }
        if status.started_at.is_none() && judge.is_in_force(snapshot) {
            status.started_at = Some(judge.start_of_release(snapshot).unwrap_or_else(|| in_whole_seconds(now)));
        }
        pins::mark(&mut status, snapshot, choice, &observed.pins);
        // What a pin has kept off the clusters has yet to prove itself there.
        if pins::lets_through(&old, &status) {
            status.outcome = Some(Outcome::Deploying);
            status.started_at = Some(in_whole_seconds(now));
            status.healthy_at = None;
        }
        if status != old {
            outcomes.changes.push(StatusChange { snapshot, status });
        }
    }
    outcomes
}

/// The API stores times in whole seconds.
fn in_whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or_default())
}

struct Judgement {
    outcome: Outcome,
    message: String,
    failed_bundles: Vec<String>,
    recheck: Option<Timestamp>,
}

impl Judgement {
    fn of(outcome: Outcome) -> Self {
        Self::because(outcome, String::new())
    }

    fn because(outcome: Outcome, message: String) -> Self {
        Self { outcome, message, failed_bundles: Vec::new(), recheck: None }
    }
}

/// When a bundle has the Snapshot in force given up, and why. The earliest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rollback {
    due: Timestamp,
    cause: String,
    bundle: String,
}

struct Judge<'a> {
    repo: &'a GitRepo,
    choice: &'a Choice,
    snapshots: &'a [Arc<Snapshot>],
    bundles: &'a [Arc<Bundle>],
    now: Timestamp,
}

impl Judge<'_> {
    fn is_in_force(&self, snapshot: &Snapshot) -> bool {
        self.choice.in_force().is_some_and(|chosen| chosen.sequence() == snapshot.sequence())
    }

    /// Returns when the same bundles began to deploy. It is copied, since a stream of commits pushes that Snapshot out.
    fn start_of_release(&self, snapshot: &Snapshot) -> Option<Time> {
        let force = snapshot.spec.force_sync_generation;
        let release = back_through_release(&self.repo.spec, self.snapshots, snapshot);
        let mut undecided =
            release.take_while(|earlier| earlier.spec.force_sync_generation == force && !earlier.is_judged());
        undecided.find_map(|earlier| earlier.started_at().cloned())
    }

    /// Returns `None` if the Snapshot's status stays as it is.
    fn judge(&self, snapshot: &Snapshot) -> Option<Judgement> {
        let old = snapshot.outcome();
        if old == Some(Outcome::Healthy) {
            return None;
        }
        if self.is_in_force(snapshot) && are_deployed(self.bundles) {
            return Some(Judgement::of(Outcome::Healthy));
        }
        if old == Some(Outcome::RolledBack) {
            return None;
        }
        if let Some(refusal) = snapshot.refusal(&self.repo.spec) {
            return Some(Judgement::because(Outcome::Failed, refusal.message));
        }
        if self.is_in_force(snapshot) {
            return Some(self.judge_unfinished_deploy());
        }
        let in_force = self.choice.in_force()?;
        let is_superseded = snapshot.sequence() < in_force.sequence() || old.is_some();
        is_superseded.then(|| Judgement::of(Outcome::Superseded))
    }

    fn judge_unfinished_deploy(&self) -> Judgement {
        let rollbacks = self.rollbacks().unwrap_or_default();
        let Some(first) = rollbacks.iter().min() else { return Judgement::of(Outcome::Deploying) };
        if first.due > self.now {
            return Judgement { recheck: Some(first.due), ..Judgement::of(Outcome::Deploying) };
        }
        // A bundle whose pods are merely still starting has not failed.
        let due = rollbacks.iter().filter(|rollback| rollback.due <= self.now);
        let failed_bundles = due.map(|rollback| rollback.bundle.clone()).collect();
        Judgement { failed_bundles, ..Judgement::because(Outcome::RolledBack, first.cause.clone()) }
    }

    /// Returns one for each bundle that is in trouble, or `None` if there is no going back.
    fn rollbacks(&self) -> Option<Vec<Rollback>> {
        let spec = &self.repo.spec;
        let (Choice::Latest(current) | Choice::Waiting { running: Some(current), .. }) = self.choice else {
            return None;
        };
        let settings = spec.auto_rollback.as_ref()?;
        if spec.paused {
            return None;
        }
        let healthy = last_healthy(spec, self.snapshots, current)?;
        let started_at = current.started_at()?.0;
        let is_pinned = |name: &String| spec.pinned_bundles.contains_key(name);
        let unrendered = current.spec.bundles.iter().filter(|entry| entry.error.is_some() && !is_pinned(&entry.name));
        if let Some(failure) = current.failure(spec).filter(|failure| !failure.retry)
            && unrendered.clone().next().is_some()
        {
            let at_once = |bundle| Rollback { due: started_at, cause: failure.message.clone(), bundle };
            return Some(unrendered.map(|entry| at_once(entry.name.clone())).collect());
        }
        let timeout = duration(settings.timeout.as_deref()).unwrap_or(DEFAULT_TIMEOUT);
        // Going back would not help a bundle that is pinned, or that the commit left alone.
        let unpinned = self.bundles.iter().filter(|bundle| !is_pinned(&bundle.name_any()));
        let changed = unpinned.filter(|bundle| !is_unchanged_since(healthy, bundle));
        let arrival = |bundle: &Bundle| self.arrival_of(&bundle.name_any(), current).unwrap_or(started_at);
        Some(changed.filter_map(|bundle| rollback_for(bundle, arrival(bundle), timeout)).collect())
    }

    /// A bundle's time runs from when its content arrived, so that other commits cannot put a rollback off.
    fn arrival_of(&self, bundle: &str, current: &Snapshot) -> Option<Timestamp> {
        let started = back_from(self.snapshots, current).filter(|snapshot| snapshot.started_at().is_some());
        let with_same_content = started.take_while(|snapshot| {
            snapshot.bundle(bundle) == current.bundle(bundle)
                && snapshot.spec.force_sync_generation == current.spec.force_sync_generation
                && !snapshot.is_judged()
                && !snapshot.was_taken_back()
        });
        Some(with_same_content.last()?.started_at()?.0)
    }
}

fn is_unchanged_since(snapshot: &Snapshot, bundle: &Bundle) -> bool {
    snapshot.bundle(&bundle.name_any()).is_some_and(|old| old.definition == bundle.spec.definition)
}

fn rollback_for(bundle: &Bundle, started_at: Timestamp, timeout: Duration) -> Option<Rollback> {
    let verdict = verdict_of(bundle)?;
    let status = bundle.status.as_ref()?;
    // Unreachable, paused and held clusters are counted in neither field.
    let due = if status.failed { started_at } else { status.unhealthy_since.as_ref()?.0.max(started_at) + timeout };
    let bundle = bundle.name_any();
    Some(Rollback { due, cause: format!("bundle {bundle}: {}", verdict.message), bundle })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{from_json, history};

    const STARTED: &str = "2026-01-01T00:00:00Z";

    fn seconds_later(seconds: f64) -> Timestamp {
        STARTED.parse::<Timestamp>().unwrap() + Duration::from_secs_f64(seconds)
    }

    fn repo() -> GitRepo {
        from_json(json!({"metadata": {}, "spec": {"repo": "r", "autoRollback": {"timeout": "60s"}}}))
    }

    fn snapshot(name: &str, status: &Value) -> Arc<Snapshot> {
        Arc::new(from_json(json!({"metadata": {"name": name}, "spec": {}, "status": status})))
    }

    fn at_latest(snapshots: &[Arc<Snapshot>]) -> Observed {
        Observed::new(snapshots.to_vec(), Choice::Latest(snapshots.last().unwrap().clone()))
    }

    fn bundle(ready: &str, mut status: Value) -> Arc<Bundle> {
        status["summary"] = json!({"desiredReady": 1});
        status["conditions"] =
            json!([{"type": "Ready", "status": ready, "reason": "Any", "message": "", "lastTransitionTime": STARTED}]);
        Arc::new(from_json(json!({"metadata": {"name": "web"}, "spec": {"gitRepo": "a"}, "status": status})))
    }

    #[test]
    fn the_snapshot_in_force_is_judged_by_its_bundles_and_the_time() {
        let snapshots =
            [snapshot("a-1", &json!({"outcome": "Healthy"})), snapshot("a-2", &json!({"startedAt": STARTED}))];
        let observed = at_latest(&snapshots);
        let unhealthy = bundle("False", json!({"unhealthySince": STARTED}));
        let cases = [
            (bundle("True", json!({})), 0.0, Outcome::Healthy, None),
            (bundle("False", json!({})), 999.0, Outcome::Deploying, None),
            (unhealthy.clone(), 59.0, Outcome::Deploying, Some(seconds_later(60.0))),
            (unhealthy, 60.0, Outcome::RolledBack, None),
            (bundle("False", json!({"failed": true})), 0.0, Outcome::RolledBack, None),
        ];
        for (bundle, seconds, outcome, recheck) in cases {
            let outcomes = decide(&repo(), &observed, &[bundle], seconds_later(seconds));
            let changed: Vec<_> = outcomes.changes.iter().map(|change| change.status.outcome).collect();
            assert_eq!(changed, [Some(outcome)], "after {seconds} s");
            assert_eq!(outcomes.recheck, recheck, "after {seconds} s");
        }
    }

    #[test]
    fn a_snapshot_starts_at_the_given_time_in_whole_seconds() {
        let snapshots = [snapshot("a-1", &json!({}))];
        let observed = at_latest(&snapshots);
        let outcomes = decide(&repo(), &observed, &[], seconds_later(7.5));
        assert_eq!(outcomes.changes[0].status.started_at, Some(Time(seconds_later(7.0))));
    }

    #[test]
    fn a_commit_that_changes_nothing_keeps_the_start_of_an_unfinished_deploy() {
        for (words, started) in [("a:Deploying a", 0.0), ("a:Deploying b", 9.0), ("a:Healthy a", 9.0)] {
            let snapshots = history(words);
            let observed = at_latest(&snapshots);
            let outcomes = decide(&repo(), &observed, &[], seconds_later(9.0));
            let status = &outcomes.changes.last().unwrap().status;
            assert_eq!(status.started_at, Some(Time(seconds_later(started))), "{words}");
        }
    }

    #[test]
    fn a_snapshot_is_judged_again_when_a_pin_lets_it_through() {
        for mut status in [json!({"rolledBackBundles": ["web"]}), json!({"rolledBackTo": "c1"})] {
            json_patch::merge(&mut status, &json!({"outcome": "Healthy", "startedAt": STARTED, "healthyAt": STARTED}));
            let observed = at_latest(&[snapshot("a-2", &status)]);
            let outcomes = decide(&repo(), &observed, &[], seconds_later(9.0));
            let afresh = json!({"outcome": "Deploying", "startedAt": seconds_later(9.0)});
            assert_eq!(outcomes.changes[0].status, from_json(afresh));
        }
    }

    #[test]
    fn commits_to_another_bundle_do_not_put_a_rollback_off() {
        let mut snapshots = history("aa:Healthy ba:Superseded bb:Deploying");
        Arc::make_mut(&mut snapshots[2]).status.as_mut().unwrap().started_at = Some(Time(seconds_later(50.0)));
        let observed = at_latest(&snapshots);
        let unhealthy = bundle("False", json!({"unhealthySince": STARTED}));
        let outcomes = decide(&repo(), &observed, &[unhealthy], seconds_later(60.0));
        let status = &outcomes.changes[0].status;
        assert_eq!(status.outcome, Some(Outcome::RolledBack));
        assert_eq!(status.failed_bundles, ["web"]);
    }
}
