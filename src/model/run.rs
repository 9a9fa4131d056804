//! Turns a Job and its pod into one state.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::names::{KUEUE_LABEL, split_run_name};
use crate::api::{Failure, Reason, is_default};

pub const TICKET_ANNOTATION: &str = "towline.dev/ticket";
/// When this GitRepo last got a slot. A successor inherits it, so that namespaces keep taking turns.
pub const TURN_ANNOTATION: &str = "towline.dev/turn";
const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";
const JOB_UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

/// What a Job is to read.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FetchRequest {
    pub commit: String,
    pub source: String,
    pub force: i64,
    pub secrets: String,
}

/// A Job's place in the queue. It is kept on the Job, so the queue survives a restart.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    pub ask: FetchRequest,
    /// A digest of the pod spec, which cannot be edited.
    pub template: String,
    /// How many Jobs in a row failed before this one.
    pub attempt: u32,
    pub queued_at: Timestamp,
    pub not_before: Option<Timestamp>,
    pub last_error: Option<Failure>,
    /// The Kueue queue. The label itself is held back until the Job may start.
    pub kueue: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// Kueue can suspend a Job again, and its template is then frozen.
    Queued {
        editable: bool,
    },
    Starting {
        since: Timestamp,
        problem: Option<Failure>,
    },
    Running,
    /// The failure counts only if there is no Snapshot.
    Ended {
        at: Timestamp,
        failure: Failure,
    },
    /// Deleted, or being deleted.
    Gone(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub sequence: u64,
    pub ticket: Ticket,
    pub turn: Option<Timestamp>,
    /// It carries Kueue's label.
    pub offered: bool,
    pub phase: Phase,
}

pub fn deleted() -> Phase {
    Phase::Gone(Failure::transient(Reason::JobDeleted, "the Job was deleted before it finished"))
}

impl Run {
    pub fn of(job: &Job, pod: Option<&Pod>) -> Option<Self> {
        let annotation = |name| job.annotations().get(name);
        let turn = annotation(TURN_ANNOTATION).and_then(|time| time.parse().ok());
        Some(Self {
            sequence: split_run_name(job.metadata.name.as_deref()?)?.1,
            ticket: annotation(TICKET_ANNOTATION).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
            turn,
            offered: job.labels().contains_key(KUEUE_LABEL),
            phase: phase(job, pod, turn),
        })
    }

    pub fn is_admitted(&self) -> bool {
        matches!(self.phase, Phase::Starting { .. } | Phase::Running)
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.phase, Phase::Queued { .. })
    }
}

/// A Job whose pod was lost can go without an end condition for long, but it will get no second pod.
pub fn has_ended(job: &Job) -> bool {
    let pods_ended = job.status.as_ref().map_or(0, |status| status.failed.unwrap_or(0) + status.succeeded.unwrap_or(0));
    pods_ended > 0 || job_end(job).is_some()
}

pub fn job_end(job: &Job) -> Option<&JobCondition> {
    let ends = ["Complete", "SuccessCriteriaMet", "Failed", "FailureTarget"];
    job.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|condition| condition.status == "True" && ends.contains(&&*condition.type_))
}

pub fn job_of(pod: &Pod) -> &str {
    pod.labels().get(JOB_NAME_LABEL).map_or("", String::as_str)
}

pub fn is_pod_of(pod: &Pod, job: &Job) -> bool {
    pod.labels().get(JOB_UID_LABEL) == job.metadata.uid.as_ref()
}

fn containers(pod: &Pod) -> &[ContainerStatus] {
    pod.status.as_ref().and_then(|status| status.container_statuses.as_deref()).unwrap_or_default()
}

pub fn is_alive(pod: &Pod) -> bool {
    let ended = |container: &ContainerStatus| container.state.as_ref().is_some_and(|state| state.terminated.is_some());
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    !matches!(phase, Some("Succeeded" | "Failed")) && (containers(pod).is_empty() || !containers(pod).iter().all(ended))
}

/// Keeps only what is read here, since each GitRepo keeps a pod.
pub fn slim_pod(pod: &mut Pod) {
    (pod.spec, pod.metadata.annotations, pod.metadata.owner_references) = (None, None, None);
    if let Some(PodStatus { phase, reason, message, mut conditions, container_statuses, .. }) = pod.status.take() {
        if let Some(all) = &mut conditions {
            all.retain(|c| c.type_ == "DisruptionTarget" || (c.type_ == "PodScheduled" && c.status == "False"));
            all.shrink_to_fit();
        }
        let slim = |c: ContainerStatus| ContainerStatus { name: c.name, state: c.state, ..ContainerStatus::default() };
        let container_statuses = container_statuses.map(|all| all.into_iter().map(slim).collect());
        pod.status = Some(PodStatus { phase, reason, message, conditions, container_statuses, ..PodStatus::default() });
    }
}

fn phase(job: &Job, pod: Option<&Pod>, turn: Option<Timestamp>) -> Phase {
    let started = job.status.as_ref().and_then(|status| status.start_time.as_ref()).map(|time| time.0);
    let end = job_end(job);
    if job.metadata.deletion_timestamp.is_some() {
        return deleted();
    }
    if !has_ended(job) && job.spec.as_ref().is_some_and(|spec| spec.suspend == Some(true)) {
        return Phase::Queued { editable: started.is_none() };
    }
    // The turn may be an inherited one, which is older than the Job.
    let since =
        started.into_iter().chain(turn).chain(job.creation_timestamp().map(|time| time.0)).max().unwrap_or_default();
    if has_ended(job) || pod.is_some_and(|pod| !is_alive(pod)) {
        let exits = pod
            .into_iter()
            .flat_map(containers)
            .filter_map(|c| c.state.as_ref()?.terminated.as_ref()?.finished_at.as_ref());
        let at = exits
            .max()
            .or(end.and_then(|end| end.last_transition_time.as_ref()))
            .map_or(since, |time| time.0.max(since));
        return Phase::Ended { at, failure: explain(end, pod) };
    }
    let waiting = |container: &ContainerStatus| container.state.as_ref().is_none_or(|state| state.waiting.is_some());
    match pod {
        Some(pod) if !containers(pod).is_empty() && !containers(pod).iter().any(waiting) => Phase::Running,
        // Kueue's admission shows only in the start time, which comes a moment later.
        _ if started.is_none() && job.labels().contains_key(KUEUE_LABEL) => {
            Phase::Starting { since: Timestamp::now(), problem: None }
        }
        _ => Phase::Starting { since, problem: pod.and_then(start_problem) },
    }
}

fn pod_condition(pod: &Pod, kind: &str) -> Option<Failure> {
    let condition = pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)?;
    Some(Failure::transient(condition.reason.as_deref()?.into(), condition.message.as_deref().unwrap_or_default()))
}

fn start_problem(pod: &Pod) -> Option<Failure> {
    let waits = containers(pod).iter().filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let mut faults =
        waits.filter_map(|wait| Some(Failure::transient(wait.reason.as_deref()?.into(), wait.message.as_deref()?)));
    pod_condition(pod, "PodScheduled").or_else(|| faults.next())
}

/// Why a Job that ended has no Snapshot.
fn explain(end: Option<&JobCondition>, pod: Option<&Pod>) -> Failure {
    if end.is_some_and(|end| end.reason.as_deref() == Some("DeadlineExceeded")) {
        return Failure::transient(Reason::DeadlineExceeded, "the Job ran past jobs.deadlineSeconds");
    }
    let Some(pod) = pod else { return Failure::transient(Reason::PodDeleted, "the Job's pod was deleted or evicted") };
    let status = pod.status.as_ref();
    let by_kubelet = status
        .and_then(|status| Some(Failure::transient(status.reason.as_deref()?.into(), status.message.as_deref()?)));
    let mut deaths: Vec<_> = containers(pod).iter().filter_map(death).collect();
    // The container that merely noticed has less to tell.
    deaths.sort_by_key(|failure| failure.reason == Reason::PeerDied);
    let silent = || Failure::transient(Reason::SnapshotMissing, "the Job ended, and its Snapshot is not there");
    by_kubelet.or_else(|| pod_condition(pod, "DisruptionTarget")).or(deaths.into_iter().next()).unwrap_or_else(silent)
}

fn death(container: &ContainerStatus) -> Option<Failure> {
    let end = container.state.as_ref()?.terminated.as_ref().filter(|end| end.exit_code != 0)?;
    let (name, message) = (&container.name, end.message.as_deref().unwrap_or_default());
    let own = serde_json::from_str::<Failure>(message)
        .ok()
        .filter(|own| own.reason.as_str().starts_with(|c: char| c.is_ascii_uppercase()));
    Some(match own {
        _ if end.reason.as_deref() == Some("OOMKilled") => Failure::transient(
            Reason::OOMKilled,
            format!("the {name} container ran out of memory; raise jobs.resources.limits.memory"),
        ),
        Some(own) => Failure::transient(own.reason, own.message),
        None => Failure::transient(
            Reason::ContainerFailed,
            format!("the {name} container ended with exit code {}. {message}", end.exit_code).trim(),
        ),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_released_ticket_opens() {
        crate::testing::assert_round_trip::<super::Ticket>(&json!({
            "ask": {"commit": "a", "source": "b", "force": 1, "secrets": "c"},
            "template": "d", "attempt": 2, "queuedAt": "2026-01-01T00:00:00Z", "notBefore": "2026-01-01T00:00:05Z",
            "lastError": {"reason": "PodDeleted", "message": "gone", "retry": true}, "kueue": "queue",
        }));
    }
}
