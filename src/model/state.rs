//! What the status of a Bundle or BundleDeployment says of its current spec.

use crate::api::condition::{self, READY, Verdict};
use crate::api::{Bundle, BundleDeployment, Reason, State};

/// How one bundle is doing on one cluster, and why.
pub struct Assessment {
    pub state: State,
    pub verdict: Verdict,
}

impl Assessment {
    /// Returns what the agent says of a BundleDeployment's current spec.
    pub fn of(deployment: &BundleDeployment) -> Self {
        let Some(reported) = Self::reported(deployment) else { return Self::waiting_for_agent() };
        let has_more_to_do = matches!(reported.state, State::Ready | State::WaitApplied) && !reported.verdict.is_true();
        if has_more_to_do {
            // It may be healthy, and still have something to prune.
            return Self::deploying(reported.verdict.message);
        }
        reported
    }

    pub fn waiting_for_agent() -> Self {
        Self::deploying("waiting for the agent")
    }

    fn deploying(message: impl Into<String>) -> Self {
        Self { state: State::WaitApplied, verdict: Verdict::no(Reason::Deploying, message) }
    }

    fn reported(deployment: &BundleDeployment) -> Option<Self> {
        let report = deployment.report()?;
        let state = report.state?;
        let verdict = condition::current(&report.conditions, READY, deployment.metadata.generation)?;
        Some(Self { state, verdict })
    }
}

/// Returns a Bundle's `Ready`, unless it speaks of an earlier spec.
pub fn verdict_of(bundle: &Bundle) -> Option<Verdict> {
    let status = bundle.status.as_ref()?;
    condition::current(&status.conditions, READY, bundle.metadata.generation)
}
