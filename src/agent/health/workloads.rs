//! The rules for the kinds that run replicas.

use super::subject::{Health, Subject, quote};

/// Kubernetes stores this deadline for a Deployment that has none.
const NO_DEADLINE: i64 = i32::MAX as i64;

fn wanted_replicas(subject: &Subject<'_>) -> i64 {
    subject.number("/spec/replicas").unwrap_or(1)
}

/// The object is in progress until a count in its status reaches `wanted`.
fn reach(subject: &Subject<'_>, wanted: i64, status_field: &str, adjective: &str) -> Health {
    let count = subject.count(status_field);
    if count < wanted {
        Health::InProgress(format!("{count} of {wanted} replicas are {adjective}"))
    } else {
        Health::Current
    }
}

fn no_surplus(subject: &Subject<'_>) -> Health {
    let surplus = subject.count("replicas") - wanted_replicas(subject);
    if surplus > 0 { Health::InProgress(format!("{surplus} replicas have yet to end")) } else { Health::Current }
}

pub fn deployment(subject: &Subject<'_>) -> Health {
    if let Some(progress) =
        subject.condition("Progressing").filter(|progress| progress["reason"] == "ProgressDeadlineExceeded")
    {
        return Health::Failed(quote(progress));
    }
    let wanted = wanted_replicas(subject);
    let updated = subject.count("updatedReplicas");
    Health::first_fault([
        if updated < wanted { subject.unless("ReplicaFailure", "True") } else { Health::Current },
        reach(subject, wanted, "replicas", "created"),
        reach(subject, wanted, "updatedReplicas", "updated"),
        reach(subject, wanted, "readyReplicas", "ready"),
        no_surplus(subject),
        reach(subject, updated, "availableReplicas", "available"),
        subject.require("Available"),
        rollout_is_done(subject),
    ])
}

/// Only a Deployment with a deadline reports its progress.
fn rollout_is_done(subject: &Subject<'_>) -> Health {
    if subject.number("/spec/progressDeadlineSeconds").is_none_or(|seconds| seconds == NO_DEADLINE) {
        return Health::Current;
    }
    match subject.condition("Progressing") {
        Some(progress) if progress["reason"] != "NewReplicaSetAvailable" => Health::InProgress(quote(progress)),
        _ => subject.require("Progressing"),
    }
}

pub fn stateful_set(subject: &Subject<'_>) -> Health {
    if subject.text("/spec/updateStrategy/type") == "OnDelete" {
        return Health::Current;
    }
    let wanted = wanted_replicas(subject);
    Health::first_fault([
        reach(subject, wanted, "replicas", "created"),
        reach(subject, wanted, "readyReplicas", "ready"),
        no_surplus(subject),
        stateful_set_is_updated(subject, wanted),
    ])
}

fn stateful_set_is_updated(subject: &Subject<'_>, wanted: i64) -> Health {
    if let Some(partition) = subject.number("/spec/updateStrategy/rollingUpdate/partition") {
        return reach(subject, wanted - partition, "updatedReplicas", "updated");
    }
    let is_on_one_revision = subject.text("/status/currentRevision") == subject.text("/status/updateRevision");
    let revisions = if is_on_one_revision { Health::Current } else { Health::in_progress("it is rolling out") };
    Health::first_fault([reach(subject, wanted, "currentReplicas", "current"), revisions])
}

pub fn daemon_set(subject: &Subject<'_>) -> Health {
    let is_seen = subject.number("/status/observedGeneration").is_some();
    match subject.number("/status/desiredNumberScheduled") {
        Some(wanted) if is_seen => Health::first_fault([
            reach(subject, wanted, "currentNumberScheduled", "scheduled"),
            reach(subject, wanted, "updatedNumberScheduled", "updated"),
            reach(subject, wanted, "numberAvailable", "available"),
            reach(subject, wanted, "numberReady", "ready"),
        ]),
        _ => Health::in_progress("its controller has not seen it"),
    }
}

pub fn replica_set(subject: &Subject<'_>) -> Health {
    let wanted = wanted_replicas(subject);
    Health::first_fault([
        subject.unless("ReplicaFailure", "True"),
        reach(subject, wanted, "fullyLabeledReplicas", "labelled"),
        reach(subject, wanted, "availableReplicas", "available"),
        reach(subject, wanted, "readyReplicas", "ready"),
        no_surplus(subject),
    ])
}
