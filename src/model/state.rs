//! What the status of a Bundle or BundleDeployment says of its current spec.

use crate::api::condition::{self, READY, Verdict};
use crate::api::{Bundle, BundleDeployment, Reason, State};

pub fn under_way() -> (State, Verdict) {
    (State::WaitApplied, Verdict::no(Reason::Deploying, "waiting for the agent"))
}

/// What the agent says of a BundleDeployment's current spec.
pub fn state_of(deployment: &BundleDeployment) -> (State, Verdict) {
    let said = deployment.report().and_then(|report| {
        Some((report.state?, condition::current(&report.conditions, READY, deployment.metadata.generation)?))
    });
    match said {
        // Healthy, with something still to prune.
        Some((State::Ready | State::WaitApplied, verdict)) if !verdict.is_true() => {
            (State::WaitApplied, Verdict::no(Reason::Deploying, verdict.message))
        }
        said => said.unwrap_or_else(under_way),
    }
}

/// A Bundle's `Ready`, unless it speaks of an earlier spec.
pub fn verdict_of(bundle: &Bundle) -> Option<Verdict> {
    condition::current(&bundle.status.as_ref()?.conditions, READY, bundle.metadata.generation)
}
