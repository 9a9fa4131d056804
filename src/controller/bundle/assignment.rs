//! What is wanted of a bundle on each cluster, beside what is there.

use std::sync::Arc;

use super::desired::Desired;
use crate::api::{Bundle, BundleDeployment, Definition, Failure, PinOptions, Removal, State};
use crate::model::clusters::TargetCluster;
use crate::model::state::is_removed_but_in_use;

/// One bundle on all clusters.
#[derive(Clone, Debug, Default)]
pub struct ObservedBundle {
    pub name: String,
    /// The Bundle itself. BundleDeployments can outlive it.
    pub resource: Option<Arc<Bundle>>,
    /// A Policy forbids the bundle, so it is frozen.
    pub refusal: Option<Failure>,
    /// The assignments are sorted by the name of their cluster.
    pub assignments: Vec<Assignment>,
}

impl ObservedBundle {
    pub fn definition(&self) -> Option<&Definition> {
        self.resource.as_ref()?.spec.definition.as_ref()
    }

    /// Returns how the bundle is being taken back, if it is.
    pub fn rollback(&self) -> Option<PinOptions> {
        self.resource.as_ref()?.spec.placement.rollback.of_bundle(&self.name)
    }

    /// Returns why the commit's version of this bundle did not render.
    pub fn render_error(&self) -> Option<&str> {
        let spec = &self.resource.as_ref()?.spec;
        (!spec.removed && !spec.error.is_empty()).then_some(&spec.error)
    }
}

/// One bundle on one cluster.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub cluster: Arc<TargetCluster>,
    pub existing: Option<Arc<BundleDeployment>>,
    pub desired: Desired,
    /// The BundleDeployment is to go, and what it deployed is to stay.
    pub leaves_workloads: bool,
}

impl Assignment {
    /// Returns the BundleDeployment, if it has been given what is wanted.
    pub fn current(&self) -> Option<&BundleDeployment> {
        let Desired::Revision(revision) = &self.desired else { return None };
        let existing = self.existing.as_deref()?;
        (existing.spec.digest == revision.digest && existing.spec.removal.is_none()).then_some(existing)
    }

    pub fn is_outdated(&self) -> bool {
        !self.leaves_workloads && self.current().is_none()
    }

    /// Whether the agent has been told to remove the workloads.
    pub fn is_being_removed(&self) -> bool {
        let removal = self.existing.as_ref().and_then(|deployment| deployment.spec.removal);
        self.desired.is_absent() && removal >= Some(Removal::Approved)
    }

    /// Whether the removal waits only for pods that use what is left, which may be for ever.
    pub fn is_left_in_use(&self) -> bool {
        self.desired.is_absent() && self.existing.as_deref().is_some_and(is_removed_but_in_use)
    }

    /// Whether the bundle is on the cluster, and its workloads are to be removed from there.
    pub fn is_leaving(&self) -> bool {
        self.desired.is_absent() && !self.leaves_workloads
    }

    /// Whether what the cluster has been given does not work, as a rollout counts it.
    pub fn is_unavailable(&self) -> bool {
        let Some(deployment) = &self.existing else { return false };
        if self.leaves_workloads || self.is_left_in_use() {
            return false;
        }
        let works = matches!(reported_state(deployment), Some(State::Ready | State::Modified));
        self.is_being_removed() || self.cluster.outage.is_some() || (!works && deployment.spec.removal.is_none())
    }

    /// Returns how the wanted revision is doing, pruning aside.
    pub fn state(&self) -> State {
        if self.desired.is_broken() {
            State::ErrApplied
        } else if self.cluster.outage.is_some() {
            State::Unreachable
        } else if let Some(deployment) = self.current() {
            reported_state(deployment).unwrap_or(State::WaitApplied)
        } else if self.existing.is_some() {
            State::OutOfSync
        } else {
            State::Pending
        }
    }
}

fn reported_state(deployment: &BundleDeployment) -> Option<State> {
    deployment.report()?.state
}
