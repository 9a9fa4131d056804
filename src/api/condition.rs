//! Condition types, and the verdicts that controllers turn into conditions.

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::Reason;
use super::text::clip;

pub const GIT_POLLING: &str = "GitPolling";
pub const ADMITTED: &str = "Admitted";
pub const PODS_READY: &str = "PodsReady";
pub const FETCHED: &str = "Fetched";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const PROMOTED: &str = "Promoted";
pub const READY: &str = "Ready";
pub const REACHABLE: &str = "Reachable";
#[cfg(test)]
pub const TYPES: [&str; 9] =
    [PROMOTED, GIT_POLLING, ADMITTED, PODS_READY, FETCHED, RECONCILING, STALLED, READY, REACHABLE];

const MAX_MESSAGE_BYTES: usize = 4000;

/// A condition without its type, time and generation, which the status writer adds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// `None` is `Unknown`.
    pub status: Option<bool>,
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    pub fn new(status: Option<bool>, reason: Reason, message: impl Into<String>) -> Self {
        Self { status, reason, message: clip(&message.into(), MAX_MESSAGE_BYTES) }
    }

    pub fn yes(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Some(true), reason, message)
    }

    pub fn no(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Some(false), reason, message)
    }

    pub fn of(condition: &Condition) -> Self {
        let status: Option<bool> = condition.status.to_lowercase().parse().ok();
        Self::new(status, condition.reason.as_str().into(), &condition.message)
    }

    /// The same reason and message with another status.
    pub fn with_status(&self, status: bool) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    pub fn is_true(&self) -> bool {
        self.status == Some(true)
    }

    pub fn status_text(&self) -> &'static str {
        match self.status {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        }
    }
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

/// A condition, unless it speaks of another generation of the spec.
pub fn current(conditions: &[Condition], kind: &str, generation: Option<i64>) -> Option<Verdict> {
    find(conditions, kind).filter(|condition| condition.observed_generation == generation).map(Verdict::of)
}
