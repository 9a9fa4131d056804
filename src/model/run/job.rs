//! What a Job says of itself.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use kube::ResourceExt;

use super::ticket::Ticket;
use crate::api::names::{GITREPO_LABEL, KUEUE_LABEL, STANDBY_LABEL};

/// When this GitRepo last got a slot. A successor inherits it, so that namespaces keep taking turns.
pub const TURN_ANNOTATION: &str = "towline.dev/turn";
const END_CONDITIONS: [&str; 4] = ["Complete", "SuccessCriteriaMet", "Failed", "FailureTarget"];

pub fn turn_of(job: &Job) -> Option<Timestamp> {
    job.annotations().get(TURN_ANNOTATION)?.parse().ok()
}

pub fn start_time(job: &Job) -> Option<Timestamp> {
    let time = job.status.as_ref()?.start_time.as_ref()?;
    Some(time.0)
}

/// The name of the GitRepo that an object's labels give. A standby that is asleep has it under another label.
pub fn owner_of(object: &impl ResourceExt) -> Option<&String> {
    object.labels().get(GITREPO_LABEL).or_else(|| object.labels().get(STANDBY_LABEL))
}

/// Whether its pod was started ahead of its commit.
pub fn is_standby(job: &Job) -> bool {
    job.labels().contains_key(STANDBY_LABEL)
}

/// Whether it is a standby that has not been woken. It may have its commit already, and wait for a slot.
pub fn is_asleep(job: &Job) -> bool {
    is_standby(job) && !job.labels().contains_key(GITREPO_LABEL)
}

/// Whether it is a standby that has no commit. That is no part of any sync.
pub fn is_idle(job: &Job) -> bool {
    is_asleep(job) && Ticket::of(job).request.commit.is_empty()
}

/// To the queue, a standby that is asleep is a suspended Job.
pub fn is_suspended(job: &Job) -> bool {
    is_asleep(job) || job.spec.as_ref().is_some_and(|spec| spec.suspend == Some(true))
}

pub fn is_unsuspended(job: &Job) -> bool {
    job.spec.is_some() && !is_suspended(job)
}

pub fn is_offered_to_kueue(job: &Job) -> bool {
    job.labels().contains_key(KUEUE_LABEL)
}

/// A Job whose pod was lost can go without an end condition for long, but it will get no second pod.
pub fn has_ended(job: &Job) -> bool {
    let Some(status) = &job.status else { return false };
    let ended_pods = status.failed.unwrap_or(0) + status.succeeded.unwrap_or(0);
    ended_pods > 0 || end_condition(job).is_some()
}

pub fn end_condition(job: &Job) -> Option<&JobCondition> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.status == "True" && END_CONDITIONS.contains(&condition.type_.as_str()))
}
