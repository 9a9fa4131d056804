//! How far a Job has come.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::explain::{start_problem, why_no_snapshot};
use super::job::{end_condition, has_ended, is_offered_to_kueue, is_standby, is_suspended, start_time};
use super::pod::{containers, has_started, is_alive, is_on_a_lost_node, termination};
use crate::api::{Failure, Reason};

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Queued {
        /// Kueue can suspend a Job again, and its template is then frozen.
        editable: bool,
    },
    Starting {
        /// When the Job was admitted. `None` means just now: the Job does not show the time yet.
        since: Option<Timestamp>,
        problem: Option<Failure>,
    },
    Running,
    Ended {
        at: Timestamp,
        /// The failure counts only if there is no Snapshot.
        failure: Failure,
    },
    /// The Job has been deleted, or is being deleted.
    Gone(Failure),
}

impl Phase {
    pub fn deleted() -> Self {
        Self::Gone(Failure::transient(Reason::JobDeleted, "the Job was deleted before it finished"))
    }

    pub(super) fn of(job: &Job, pod: Option<&Pod>, turn: Option<Timestamp>) -> Self {
        if job.metadata.deletion_timestamp.is_some() || (is_standby(job) && pod.is_some_and(is_on_a_lost_node)) {
            return Self::deleted();
        }
        let started_at = start_time(job);
        if is_suspended(job) && !has_ended(job) {
            return Self::Queued { editable: started_at.is_none() || is_standby(job) };
        }
        // The turn may be an inherited one, which is older than the Job.
        let created_at = job.creation_timestamp().map(|time| time.0);
        let admitted_at = started_at.max(turn).max(created_at).unwrap_or_default();
        if has_ended(job) || pod.is_some_and(|pod| !is_alive(pod)) {
            let at = end_time(job, pod).map_or(admitted_at, |time| time.max(admitted_at));
            return Self::Ended { at, failure: why_no_snapshot(job, pod) };
        }
        if pod.is_some_and(has_started) {
            return Self::Running;
        }
        // Kueue's admission shows only in the start time, which comes a moment later.
        if started_at.is_none() && is_offered_to_kueue(job) {
            return Self::Starting { since: None, problem: None };
        }
        Self::Starting { since: Some(admitted_at), problem: pod.and_then(start_problem) }
    }
}

/// Returns when the last container exited, or else when the Job got its end condition.
fn end_time(job: &Job, pod: Option<&Pod>) -> Option<Timestamp> {
    let containers = pod.map(containers).unwrap_or_default();
    let last_exit = containers.iter().filter_map(|container| termination(container)?.finished_at.as_ref()).max();
    let time = last_exit.or_else(|| end_condition(job)?.last_transition_time.as_ref())?;
    Some(time.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names::KUEUE_LABEL;
    use crate::testing::from_json;

    const CREATED: &str = "2026-01-01T00:00:00Z";
    const STARTED: &str = "2026-01-01T00:00:09Z";

    fn starting(since: Option<&str>) -> Phase {
        Phase::Starting { since: since.map(|time| time.parse().unwrap()), problem: None }
    }

    #[test]
    fn the_phase_of_a_job_without_a_pod_follows_from_the_job_alone() {
        let suspended = json!({"suspend": true});
        let started = json!({"startTime": STARTED});
        let by_kueue = json!({"labels": {KUEUE_LABEL: "queue"}});
        let cases = [
            (json!({"spec": suspended}), Phase::Queued { editable: true }),
            (json!({"spec": suspended, "status": started}), Phase::Queued { editable: false }),
            (json!({}), starting(Some(CREATED))),
            (json!({"status": started}), starting(Some(STARTED))),
            (json!({"metadata": by_kueue}), starting(None)),
            (json!({"metadata": by_kueue, "status": started}), starting(Some(STARTED))),
            (json!({"metadata": {"deletionTimestamp": STARTED}}), Phase::deleted()),
        ];
        for (patch, expected) in cases {
            let mut job = json!({"metadata": {"creationTimestamp": CREATED}, "spec": {"template": {}}});
            json_patch::merge(&mut job, &patch);
            assert_eq!(Phase::of(&from_json(job), None, None), expected, "{patch}");
        }
    }
}
