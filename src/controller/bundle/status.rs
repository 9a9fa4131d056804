//! A Bundle's status.

use std::cmp::Reverse;

use serde::Serialize;

use super::desired::Desired;
use super::observe::{Assignment, ObservedBundle};
use super::plan::{Action, Step};
use crate::api::condition::{READY, Verdict};
use crate::api::names::LOCAL;
use crate::api::text::{clip, short};
use crate::api::{Bundle, BundleStatus, ClusterState, Reason, State, Summary};
use crate::model::state::{state_of, under_way};
use crate::runtime::status::Owned;
use crate::runtime::{describe, http_status};

const MAX_LISTED: usize = 10;
const MAX_MESSAGE: usize = 1500;

#[derive(Serialize)]
pub struct BundleResult {
    #[serde(flatten)]
    fields: BundleStatus,
    #[serde(skip)]
    ready: Verdict,
}

impl Owned for BundleResult {
    type Resource = Bundle;
    const WRITER: &str = "bundle";
    const FIELDS: &[&str] = &["observedGeneration", "summary", "notReady", "unhealthySince", "failed"];
    const CONDITIONS: &[&str] = &[READY];

    fn verdicts(&self) -> Vec<&Verdict> {
        vec![&self.ready]
    }
}

fn slot_state(slot: &Assignment, step: &Step, error: Option<&kube::Error>) -> (State, Verdict) {
    match (&slot.site.outage, &step.hold, &slot.existing) {
        (Some(outage), ..) if !slot.leaves_workloads && !matches!(slot.want, Desired::Broken(_)) => {
            let last = slot.existing.as_ref().and_then(|deployment| deployment.status.as_ref());
            let last = last
                .filter(|status| !status.commit.is_empty())
                .map(|status| format!("; it last reported commit {}", short(&status.commit)));
            (
                State::Unreachable,
                Verdict::no(Reason::ClusterUnreachable, format!("{outage}{}", last.unwrap_or_default())),
            )
        }
        (_, Some(hold), _) => (slot.state(), Verdict::no(hold.reason.clone(), &hold.message)),
        (_, None, Some(deployment)) if step.action.is_none() => state_of(deployment),
        _ => error.map_or_else(under_way, |error| (State::Pending, Verdict::no(Reason::APIError, describe(error)))),
    }
}

impl BundleResult {
    pub fn of(row: &ObservedBundle, bundle: &Bundle, steps: &[Step], error: Option<&kube::Error>) -> Self {
        let error = error.filter(|error| http_status(error) != 409);
        let counted = || {
            row.slots
                .iter()
                .zip(steps)
                .filter(|(_, step)| !matches!(step.action, Some(Action::Delete(_))) || error.is_some())
        };
        let mut states: Vec<_> = counted().map(|(slot, step)| (slot, slot_state(slot, step, error))).collect();
        let summary = Summary::of(states.iter().map(|(_, (state, _))| *state));
        states.retain(|(_, (state, _))| *state != State::Ready);
        // The sort is stable, so the message does not change from pass to pass.
        states.sort_by_key(|(_, (state, verdict))| Reverse((verdict.reason != Reason::Deploying, *state)));
        let listed = |(slot, (state, verdict)): &(&Assignment, (State, Verdict))| ClusterState {
            cluster: slot.site.facts.name.clone(),
            state: *state,
            reason: verdict.reason.clone(),
            message: clip(&verdict.message, MAX_MESSAGE),
        };
        let not_ready: Vec<_> = states.iter().take(MAX_LISTED).map(listed).collect();
        let tried = states.iter().filter(|(slot, (state, _))| {
            matches!(state, State::ErrApplied | State::NotReady)
                && slot.existing.as_ref().is_some_and(|deployment| !deployment.spec.paused)
        });
        let reports: Vec<_> = tried.filter_map(|(slot, _)| slot.current()?.report()).collect();
        let held = states
            .iter()
            .find(|(_, (_, verdict))| verdict.reason == Reason::RolloutHeld)
            .map(|(_, (_, verdict))| &verdict.message);
        let ready = match (&row.refusal, not_ready.first()) {
            (Some(refusal), _) => Verdict::no(refusal.reason.clone(), &refusal.message),
            _ if !bundle.spec.error.is_empty() && !bundle.spec.removed => {
                Verdict::no(Reason::RenderFailed, &bundle.spec.error)
            }
            (None, Some(worst)) => worst_first(worst, held),
            (None, None) if row.slots.iter().any(|slot| slot.leaves_workloads) => under_way().1,
            (None, None) => Verdict::yes(
                Reason::Deployed,
                format!("ready on {} of {} clusters", summary.ready, summary.desired_ready),
            ),
        };
        let unhealthy_since = reports.iter().filter_map(|report| report.started_at.clone()).min();
        let fields = BundleStatus {
            summary,
            not_ready,
            unhealthy_since,
            failed: reports.iter().any(|report| report.failed),
            ..BundleStatus::default()
        };
        Self { fields, ready }
    }
}

fn worst_first(worst: &ClusterState, held: Option<&String>) -> Verdict {
    let place = if worst.cluster == LOCAL { String::new() } else { format!("cluster {}: ", worst.cluster) };
    let held = held.filter(|held| **held != worst.message).map(|held| format!("; {held}")).unwrap_or_default();
    Verdict::no(worst.reason.clone(), format!("{place}{}{held}", worst.message))
}
