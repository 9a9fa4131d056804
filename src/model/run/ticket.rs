//! What the hub notes on each Job.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::{Failure, is_default};

pub const TICKET_ANNOTATION: &str = "towline.dev/ticket";

/// What a Job is to read.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FetchRequest {
    pub commit: String,
    /// A digest of the spec fields that the Job reads.
    pub source: String,
    /// The GitRepo's `forceSyncGeneration`.
    pub force: i64,
    /// A digest of the versions of the Job's Secrets.
    pub secrets: String,
}

/// A Job's place in the queue. It is kept on the Job, so the queue survives a restart.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    #[serde(rename = "ask")]
    pub request: FetchRequest,
    /// A digest of the pod spec, which cannot be edited.
    pub template: String,
    /// How many Jobs in a row failed before this one.
    pub attempt: u32,
    pub queued_at: Timestamp,
    pub not_before: Option<Timestamp>,
    pub last_error: Option<Failure>,
    /// The Kueue queue. The label itself is held back until the Job may start.
    pub kueue: Option<String>,
    /// The Job only looks for newer charts, so its GitRepo stays Ready meanwhile.
    pub is_lookup: bool,
    /// For a lookup: when the last sync that was none began.
    pub last_sync: Option<Timestamp>,
}

impl Ticket {
    pub(super) fn of(job: &Job) -> Self {
        let annotation = job.annotations().get(TICKET_ANNOTATION);
        annotation.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Returns the end of the Job's back-off, if that is still to come.
    pub fn held_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.not_before.filter(|time| *time > now)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Ticket;
    use crate::testing::assert_round_trip;

    #[test]
    fn a_released_ticket_opens() {
        assert_round_trip::<Ticket>(&json!({
            "ask": {"commit": "a", "source": "b", "force": 1, "secrets": "c"},
            "template": "d", "attempt": 2, "queuedAt": "2026-01-01T00:00:00Z", "notBefore": "2026-01-01T00:00:05Z",
            "lastError": {"reason": "PodDeleted", "message": "gone", "retry": true}, "kueue": "queue",
        }));
    }
}
