//! The states of a BundleDeployment, and sums of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

// The states run from best to worst. The names are Fleet's, because `acceptedStates` uses them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum State {
    Ready,
    #[default]
    Pending,
    OutOfSync,
    WaitApplied,
    NotReady,
    Modified,
    Unreachable,
    ErrApplied,
}

/// BundleDeployments, counted by state.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// How many there should be.
    pub desired_ready: u32,
    /// Up to date and healthy.
    pub ready: u32,
    /// Not created yet.
    pub pending: u32,
    /// Held at an earlier revision by a pause, a rollout or a dependency.
    pub out_of_sync: u32,
    /// Being applied, pruned or removed.
    pub wait_applied: u32,
    /// Applied, with an object that is not healthy.
    pub not_ready: u32,
    /// Changed on the cluster since it was applied.
    pub modified: u32,
    /// On a cluster that does not answer.
    pub unreachable: u32,
    /// Could not be applied.
    pub err_applied: u32,
    /// `ready/desiredReady`, for `kubectl get`.
    pub display: String,
}

impl Summary {
    pub fn of(states: impl IntoIterator<Item = State>) -> Self {
        Self::from_counts(states.into_iter().map(|state| (state, 1)))
    }

    /// The sum of this many BundleDeployments, of which nothing is known.
    pub fn unreachable(count: u32) -> Self {
        Self::of((0..count).map(|_| State::Unreachable))
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::from_counts(parts.into_iter().flat_map(Self::counts))
    }

    fn from_counts(counts: impl Iterator<Item = (State, u32)>) -> Self {
        let mut sum = Self::default();
        for (state, count) in counts {
            sum.desired_ready += count;
            *sum.count_mut(state) += count;
        }
        sum.display = format!("{}/{}", sum.ready, sum.desired_ready);
        sum
    }

    fn counts(&self) -> [(State, u32); 8] {
        [
            (State::Ready, self.ready),
            (State::Pending, self.pending),
            (State::OutOfSync, self.out_of_sync),
            (State::WaitApplied, self.wait_applied),
            (State::NotReady, self.not_ready),
            (State::Modified, self.modified),
            (State::Unreachable, self.unreachable),
            (State::ErrApplied, self.err_applied),
        ]
    }

    fn count_mut(&mut self, state: State) -> &mut u32 {
        match state {
            State::Ready => &mut self.ready,
            State::Pending => &mut self.pending,
            State::OutOfSync => &mut self.out_of_sync,
            State::WaitApplied => &mut self.wait_applied,
            State::NotReady => &mut self.not_ready,
            State::Modified => &mut self.modified,
            State::Unreachable => &mut self.unreachable,
            State::ErrApplied => &mut self.err_applied,
        }
    }
}
