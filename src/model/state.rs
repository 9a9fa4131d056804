//! What the status of a Bundle or BundleDeployment says of its current spec.

use kube::ResourceExt;

use crate::api::condition::{self, READY, Verdict};
use crate::api::{
    Bundle, BundleDeployment, BundleSpec, BundleStatus, Definition, Reason, Removal, State, WAITING_FOR_HELM,
};

const WAITING_FOR_AGENT: &str = "waiting for the agent";

/// How one bundle is doing on one cluster, and why.
pub struct Assessment {
    pub state: State,
    pub verdict: Verdict,
}

impl Assessment {
    /// Returns what the agent says of a BundleDeployment's current spec.
    pub fn of(deployment: &BundleDeployment) -> Self {
        let Some(reported) = Self::reported(deployment) else {
            return activity(deployment).map_or_else(Self::waiting_for_agent, Self::deploying);
        };
        if is_removed_but_in_use(deployment) {
            return Self { state: State::Ready, verdict: Verdict::yes(Reason::Deployed, reported.verdict.message) };
        }
        let has_more_to_do = matches!(reported.state, State::Ready | State::WaitApplied) && !reported.verdict.is_true();
        if has_more_to_do {
            // It may be healthy, and still have something to prune.
            return Self::deploying(reported.verdict.message);
        }
        reported
    }

    pub fn waiting_for_agent() -> Self {
        Self::deploying(WAITING_FOR_AGENT)
    }

    pub fn deploying(message: impl Into<String>) -> Self {
        Self { state: State::WaitApplied, verdict: Verdict::no(Reason::Deploying, message) }
    }

    fn reported(deployment: &BundleDeployment) -> Option<Self> {
        let report = deployment.report()?;
        let state = report.state?;
        let verdict = condition::current(&report.conditions, READY, deployment.metadata.generation)?;
        Some(Self { state, verdict })
    }
}

/// Whether a removal has gone as far as it can, because pods still use all that is left.
pub fn is_removed_but_in_use(deployment: &BundleDeployment) -> bool {
    let Some(status) = &deployment.status else { return false };
    let is_current = Some(status.observed_generation) == deployment.metadata.generation;
    deployment.spec.removal >= Some(Removal::Approved) && is_current && status.in_use && !status.removed
}

/// Returns what the agent is doing for the current digest, in a pass that has not ended.
fn activity(deployment: &BundleDeployment) -> Option<&str> {
    let inventory = &deployment.status.as_ref()?.inventory;
    let is_current = inventory.recorded_digest == deployment.spec.digest || inventory.activity == WAITING_FOR_HELM;
    (is_current && !inventory.activity.is_empty()).then_some(&inventory.activity)
}

/// Whether a message is an agent's word on what it waits for, such as a hook, a wave or a terminating object.
pub fn names_a_wait(state: State, message: &str) -> bool {
    state == State::WaitApplied && message != WAITING_FOR_AGENT
}

/// Returns a Bundle's message with its name, if that says what an agent waits for.
pub fn describe_wait(bundle: &Bundle) -> Option<String> {
    let verdict = verdict_of(bundle)?;
    let worst = bundle.status.as_ref()?.not_ready.first()?;
    names_a_wait(worst.state, &worst.message).then(|| named_message(bundle, &verdict))
}

pub fn lasting_failure(bundle: &Bundle) -> Option<Verdict> {
    let verdict = verdict_of(bundle)?;
    let message = named_message(bundle, &verdict);
    bundle.status.as_ref()?.failed.then(|| Verdict::no(verdict.reason, message))
}

/// Returns a Bundle's message with its name, if all that is wrong with a GitRepo's bundles is drift that nothing will correct.
pub fn lasting_drift(bundles: &[Bundle]) -> Option<String> {
    let has_nothing_to_do = |bundle: &Bundle| {
        verdict_of(bundle).is_some_and(|verdict| verdict.is_true() || verdict.reason == Reason::WaitingForDependency)
    };
    let (drifted, others): (Vec<_>, Vec<_>) = bundles.iter().partition(|bundle| stays_drifted(bundle));
    let first = drifted.first().filter(|_| others.into_iter().all(has_nothing_to_do))?;
    Some(named_message(first, &verdict_of(first)?))
}

fn stays_drifted(bundle: &Bundle) -> bool {
    let Some(BundleStatus { summary, .. }) = &bundle.status else { return false };
    let has_drifted = verdict_of(bundle).is_some_and(|verdict| verdict.reason == Reason::Drifted);
    let is_applied_everywhere = summary.ready + summary.modified == summary.desired_ready;
    has_drifted && is_applied_everywhere && !may_correct_drift(&bundle.spec)
}

/// A customization counts whichever clusters it is for.
fn may_correct_drift(spec: &BundleSpec) -> bool {
    let is_on_for_the_gitrepo = spec.placement.correct_drift.as_ref().is_some_and(|drift| drift.enabled);
    let mut layers = spec.definition.iter().flat_map(Definition::layers);
    is_on_for_the_gitrepo || layers.any(|layer| layer.options.corrects_drift())
}

fn named_message(bundle: &Bundle, verdict: &Verdict) -> String {
    format!("bundle {}: {}", bundle.name_any(), verdict.message)
}

/// Returns a Bundle's `Ready`, unless it speaks of an earlier spec.
pub fn verdict_of(bundle: &Bundle) -> Option<Verdict> {
    let status = bundle.status.as_ref()?;
    condition::current(&status.conditions, READY, bundle.metadata.generation)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::from_json;

    fn bundle(reason: &str, patch: &Value) -> Bundle {
        let status = if reason == "Deployed" { "True" } else { "False" };
        let ready = json!({
            "type": READY, "status": status, "reason": reason, "message": "it differs",
            "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let mut bundle = json!({
            "metadata": {"name": "web", "generation": 1},
            "spec": {"gitRepo": "app"},
            "status": {"summary": {"desiredReady": 2, "ready": 1, "modified": 1}, "conditions": [ready]},
        });
        json_patch::merge(&mut bundle, patch);
        from_json(bundle)
    }

    #[test]
    fn drift_lasts_once_the_bundle_is_applied_everywhere_and_nothing_corrects_it() {
        let corrects = json!({"correctDrift": {"enabled": true}});
        for (patch, lasts) in [
            (json!({}), true),
            (json!({"metadata": {"generation": 2}}), false),
            (json!({"status": {"summary": {"desiredReady": 3}}}), false),
            (json!({"spec": {"placement": corrects}}), false),
            (json!({"spec": {"definition": {"base": {"options": corrects}}}}), false),
            (json!({"spec": {"definition": {"customizations": [{"layer": {"options": corrects}}]}}}), false),
        ] {
            let expected = lasts.then_some("bundle web: it differs");
            assert_eq!(lasting_drift(&[bundle("Drifted", &patch)]).as_deref(), expected, "{patch}");
        }
    }

    #[test]
    fn drift_does_not_count_while_another_bundle_is_under_way() {
        for (reason, lasts) in
            [("Deployed", true), ("WaitingForDependency", true), ("Deploying", false), ("NotHealthy", false)]
        {
            let bundles = [bundle(reason, &json!({})), bundle("Drifted", &json!({}))];
            assert_eq!(lasting_drift(&bundles).is_some(), lasts, "{reason}");
        }
    }

    #[test]
    fn only_the_activity_of_the_current_digest_is_shown() {
        for (recorded, activity, message) in [
            ("new", "a hook runs", "a hook runs"),
            ("old", "a hook runs", WAITING_FOR_AGENT),
            ("old", WAITING_FOR_HELM, WAITING_FOR_HELM),
            ("new", "", WAITING_FOR_AGENT),
        ] {
            let status = json!({"digest": "old", "inventory": {"recordedDigest": recorded, "activity": activity}});
            let spec = json!({"route": "Local", "digest": "new"});
            let assessment = Assessment::of(&from_json(json!({"metadata": {}, "spec": spec, "status": status})));
            assert_eq!(assessment.verdict.message, message);
            assert_eq!(names_a_wait(assessment.state, message), message == activity);
        }
    }
}
