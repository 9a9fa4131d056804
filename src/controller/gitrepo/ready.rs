//! Whether a GitRepo is Ready, and if it is not, the first cause.

use std::sync::Arc;

use kube::ResourceExt;

use super::observe::Observed;
use crate::api::condition::{self, ADMITTED, FETCHED, GIT_POLLING, PROMOTED, Verdict};
use crate::api::text::{names_a_cause, short};
use crate::api::{Bundle, Failure, GitRepo, Outcome, Reason, Snapshot, State};
use crate::controller::shared::choose::Choice;
use crate::model::holds::{describe_pause, describe_pins};
use crate::model::state::{describe_wait, verdict_of};

pub fn readiness(repo: &GitRepo, observed: &Observed, bundles: &[Arc<Bundle>]) -> Verdict {
    let highest = observed.highest();
    let mut verdict = match &observed.choice {
        Choice::Hold(failure) => Verdict::no(failure.reason.clone(), &failure.message),
        Choice::RolledBack { from, to } => rolled_back(from, to, highest),
        Choice::Pinned(snapshot) => pinned(snapshot, bundles),
        Choice::Latest(snapshot) => latest(repo, snapshot, highest, bundles),
        Choice::Waiting { why, .. } => waiting_for_window(repo, why, bundles),
        Choice::Stay => why_not_fetched(repo).unwrap_or_else(waiting_for_remote),
    };
    if verdict.is_true() && !observed.pins.is_empty() {
        verdict.reason = Reason::Pinned;
    }
    let mut message = vec![verdict.message];
    if verdict.status == Some(true) {
        message.extend(promotion_wait(repo).map(|wait| wait.message));
    }
    message.extend(describe_pins(repo));
    message.extend(describe_pause(repo));
    Verdict::new(verdict.status, verdict.reason, message.join("; "))
}

/// Whether every cluster has every bundle, and is healthy.
pub fn are_deployed(bundles: &[Arc<Bundle>]) -> bool {
    why_not_deployed(bundles, "").is_none()
}

fn rolled_back(from: &Snapshot, to: &Snapshot, highest: Option<&Snapshot>) -> Verdict {
    let cause = from.status.as_ref().map_or("", |status| &status.message);
    let bad = short(&from.spec.commit);
    let subject = match highest.filter(|head| head.brings_back(from) && head.spec.commit != from.spec.commit) {
        Some(head) if head.has_bundles_of(from) => {
            format!("commit {} deploys the same as {bad}, which", short(&head.spec.commit))
        }
        Some(head) => format!("commit {} still has what failed in {bad}, which", short(&head.spec.commit)),
        None => format!("commit {bad}"),
    };
    Verdict::no(Reason::RolledBack, format!("{subject} was rolled back to {}: {cause}", short(&to.spec.commit)))
}

fn pinned(snapshot: &Snapshot, bundles: &[Arc<Bundle>]) -> Verdict {
    let commit = short(&snapshot.spec.commit);
    if let Some(cause) = why_not_deployed(bundles, commit) {
        return cause;
    }
    Verdict::yes(Reason::Pinned, format!("commit {commit} is deployed"))
}

fn latest(repo: &GitRepo, snapshot: &Snapshot, highest: Option<&Snapshot>, bundles: &[Arc<Bundle>]) -> Verdict {
    if let Some(cause) = why_not_fetched(repo) {
        return cause;
    }
    let polled_commit = repo.status.as_ref().map_or("", |status| &status.commit);
    let is_all_that_is_wanted = highest.map(Snapshot::sequence) == Some(snapshot.sequence())
        && snapshot.spec.commit == polled_commit
        && snapshot.spec.force_sync_generation == repo.spec.force_sync_generation;
    if !is_all_that_is_wanted {
        return waiting_for_remote();
    }
    let commit = short(&snapshot.spec.commit);
    if let Some(cause) = why_not_deployed(bundles, commit) {
        return cause;
    }
    why_not_following(repo).unwrap_or_else(|| Verdict::yes(Reason::Deployed, format!("commit {commit} is deployed")))
}

fn promotion_wait(repo: &GitRepo) -> Option<Verdict> {
    condition::current(repo.conditions(), PROMOTED, repo.metadata.generation).filter(|promoted| !promoted.is_true())
}

/// A newer commit that is on its way does not hold `Ready` back. A spec that cannot be met does.
fn why_not_following(repo: &GitRepo) -> Option<Verdict> {
    let promotion = repo.spec.promotion.as_ref()?;
    let lacks_approved = promotion.approval && !repo.status.as_ref()?.commit.starts_with(&promotion.approved);
    promotion_wait(repo).filter(|wait| lacks_approved || !wait.reason.is_a_planned_wait())
}

/// Whether the clusters have trouble that ends a soak. A bundle that is new may be unhealthy while its pods start.
pub fn are_in_trouble(snapshots: &[Arc<Snapshot>], bundles: &[Arc<Bundle>]) -> bool {
    let last_healthy = snapshots.iter().rfind(|snapshot| snapshot.outcome() == Some(Outcome::Healthy));
    bundles.iter().filter_map(|bundle| UnreadyBundle::of(bundle)).any(|unready| {
        let before = last_healthy.and_then(|snapshot| snapshot.bundle(&unready.bundle.name_any()));
        let is_new = before.is_none_or(|before| before.definition != unready.bundle.spec.definition);
        match &unready.verdict.reason {
            Reason::NotHealthy => !is_new || unready.is_explained(),
            Reason::RolloutHeld | Reason::WaitingForDependency => false,
            reason => !reason.is_under_way() && !reason.is_a_planned_wait(),
        }
    })
}

/// Trouble with what runs is more urgent than the wait.
fn waiting_for_window(repo: &GitRepo, why: &Failure, bundles: &[Arc<Bundle>]) -> Verdict {
    if let Some(cause) = why_not_fetched(repo) {
        return cause;
    }
    match why_not_deployed(bundles, "").filter(|cause| !cause.reason.is_under_way()) {
        Some(cause) => Verdict::new(cause.status, cause.reason, format!("{}; {}", cause.message, why.message)),
        None => Verdict::no(why.reason.clone(), &why.message),
    }
}

fn waiting_for_remote() -> Verdict {
    Verdict::no(Reason::Polling, "waiting for the remote to answer")
}

/// Returns `None` if the gitjob reconciler says that the remote answers and that its commit has been read.
fn why_not_fetched(repo: &GitRepo) -> Option<Verdict> {
    let current = |kind| condition::current(repo.conditions(), kind, repo.metadata.generation);
    let Some(polling) = current(GIT_POLLING) else { return Some(waiting_for_remote()) };
    let Some(fetched) = current(FETCHED) else { return Some(waiting_for_remote()) };
    let Some(admitted) = current(ADMITTED) else { return Some(waiting_for_remote()) };
    let unmet = [polling, fetched].into_iter().find(|verdict| !verdict.is_true())?;
    let is_queued = unmet.status.is_none() && admitted.status == Some(false);
    Some(if is_queued { admitted } else { unmet.with_status(false) })
}

fn why_not_deployed(bundles: &[Arc<Bundle>], commit: &str) -> Option<Verdict> {
    let unready = bundles.iter().filter_map(|bundle| UnreadyBundle::of(bundle));
    // The search runs backwards, so that of equals the first by name wins and the message is stable.
    let worst = unready.rev().max_by_key(UnreadyBundle::urgency);
    if let Some(worst) = worst {
        return Some(if worst.is_in_trouble() { worst.cause() } else { deploying(bundles, commit) });
    }
    if bundles.iter().any(|bundle| is_being_removed(bundle) || verdict_of(bundle).is_none()) {
        return Some(deploying(bundles, commit));
    }
    let wanted: Vec<_> = bundles.iter().filter(|bundle| !bundle.spec.removed).collect();
    let mut statuses = wanted.iter().filter_map(|bundle| bundle.status.as_ref());
    if !wanted.is_empty() && statuses.all(|status| status.summary.desired_ready == 0) {
        return Some(Verdict::no(Reason::NoClusters, "the targets match no cluster"));
    }
    None
}

/// What pods still use may stay for ever, so that wait does not count.
fn is_being_removed(bundle: &Bundle) -> bool {
    bundle.spec.removed && !bundle.status.as_ref().is_some_and(|status| status.in_use)
}

fn deploying(bundles: &[Arc<Bundle>], commit: &str) -> Verdict {
    let message = match bundles.iter().find_map(|bundle| describe_wait(bundle)) {
        Some(wait) => format!("deploying commit {commit}; {wait}"),
        None => format!("deploying commit {commit}"),
    };
    Verdict::no(Reason::Deploying, message)
}

struct UnreadyBundle<'a> {
    bundle: &'a Bundle,
    verdict: Verdict,
}

impl<'a> UnreadyBundle<'a> {
    fn of(bundle: &'a Bundle) -> Option<Self> {
        let verdict = verdict_of(bundle)?;
        (!verdict.is_true()).then_some(Self { bundle, verdict })
    }

    fn urgency(&self) -> impl Ord + use<> {
        let is_unplanned = self.is_in_trouble() && self.verdict.reason != Reason::WindowClosed;
        (is_unplanned, self.is_in_trouble(), self.worst_state(), self.is_explained())
    }

    fn is_in_trouble(&self) -> bool {
        self.verdict.reason != Reason::Deploying
    }

    fn is_explained(&self) -> bool {
        self.verdict.reason == Reason::HealthFailed || names_a_cause(&self.verdict.message)
    }

    fn worst_state(&self) -> State {
        let worst_cluster = self.bundle.status.as_ref().and_then(|status| status.not_ready.first());
        worst_cluster.map_or(State::ErrApplied, |cluster| cluster.state)
    }

    fn cause(&self) -> Verdict {
        let message = format!("bundle {}: {}", self.bundle.name_any(), self.verdict.message);
        Verdict::new(self.verdict.status, self.verdict.reason.clone(), message)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::from_json;

    fn removed_bundle(ready: &str, message: &str, mut status: Value) -> Arc<Bundle> {
        let time = "2026-01-01T00:00:00Z";
        status["conditions"] = json!([{"type": "Ready", "status": ready, "reason": "Deploying", "message": message, "lastTransitionTime": time}]);
        let spec = json!({"gitRepo": "app", "removed": true});
        Arc::new(from_json(json!({"metadata": {"name": "web"}, "spec": spec, "status": status})))
    }

    #[test]
    fn a_removed_bundle_names_its_wait_and_holds_ready_back_unless_it_is_only_in_use() {
        let waiting = |message| {
            removed_bundle("False", message, json!({"notReady": [{"state": "WaitApplied", "message": message}]}))
        };
        for (bundle, expected) in [
            (waiting("waiting for the agent"), Some("deploying commit abc")),
            (waiting("a hook runs"), Some("deploying commit abc; bundle web: a hook runs")),
            (removed_bundle("True", "", json!({})), Some("deploying commit abc")),
            (removed_bundle("True", "", json!({"inUse": true})), None),
        ] {
            let message = why_not_deployed(&[bundle], "abc").map(|verdict| verdict.message);
            assert_eq!(message.as_deref(), expected);
        }
    }
}
