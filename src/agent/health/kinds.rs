//! kstatus's rules, except that a Job must be complete and a failed Pod has failed. Workloads have their own file.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::evidence::{UNSEEN, generation, termination};
use super::subject::{Health, Subject, quote};
use super::workloads;
use crate::api::Labels;
use crate::manifest::{list_at, text_at};

/// A pod may be unschedulable for this long while a node is added.
const SCHEDULING_GRACE: SignedDuration = SignedDuration::from_secs(15);

pub fn by_kstatus(object: &Value, ignored: &[Labels], now: Timestamp) -> Health {
    let subject = Subject::new(object, ignored);
    Health::first_fault([
        termination(&subject),
        generation(&subject),
        standard_conditions(&subject),
        by_kind(&subject, now),
    ])
}

fn standard_conditions(subject: &Subject<'_>) -> Health {
    for condition in subject.conditions.iter().filter(|condition| condition["status"] == "True") {
        match text_at(condition, "/type") {
            "Reconciling" => return Health::InProgress(quote(condition)),
            "Stalled" if subject.is_outdated(condition) => return Health::in_progress(UNSEEN),
            "Stalled" => return Health::Failed(quote(condition)),
            _ => {}
        }
    }
    Health::Current
}

fn by_kind(subject: &Subject<'_>, now: Timestamp) -> Health {
    let id = subject.id();
    match (&*id.group, &*id.kind) {
        ("apps", "Deployment") => workloads::deployment(subject),
        ("apps", "StatefulSet") => workloads::stateful_set(subject),
        ("apps", "DaemonSet") => workloads::daemon_set(subject),
        ("apps", "ReplicaSet") => workloads::replica_set(subject),
        ("batch", "Job") => job(subject),
        ("", "Pod") => pod(subject, now),
        ("", "PersistentVolumeClaim") => claim(subject),
        ("", "Service") => service(subject),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(subject),
        ("", "ConfigMap" | "Secret") | ("policy", "PodDisruptionBudget") | ("batch", "CronJob") => Health::Current,
        _ if subject.condition("Ready").is_some_and(|ready| subject.is_outdated(ready)) => Health::in_progress(UNSEEN),
        _ => Health::first_fault([subject.unless("Ready", "False"), subject.unless("Ready", "Unknown")]),
    }
}

fn job(subject: &Subject<'_>) -> Health {
    if let Some(failed) = subject.condition_with("Failed", "True") {
        Health::Failed(quote(failed))
    } else if subject.condition_with("Complete", "True").is_some() {
        Health::Current
    } else if subject.object["spec"]["suspend"] == true {
        Health::in_progress("it is suspended")
    } else {
        Health::in_progress("it has not completed")
    }
}

fn pod(subject: &Subject<'_>, now: Timestamp) -> Health {
    let phase = subject.text("/status/phase");
    match phase {
        "Succeeded" => return Health::Current,
        "Failed" => return Health::Failed("it has failed".into()),
        "Running" if subject.require("Ready") == Health::Current => return Health::Current,
        _ => {}
    }
    if phase == "Pending"
        && let Some(condition) = long_unschedulable(subject, now)
    {
        return Health::Failed(quote(condition));
    }
    for container in list_at(subject.object, "/status/containerStatuses") {
        let name = text_at(container, "/name");
        let reason = text_at(container, "/state/waiting/reason");
        if phase == "Running" && reason == "CrashLoopBackOff" {
            return Health::Failed(format!("container {name} is in CrashLoopBackOff"));
        }
        if !reason.is_empty() {
            return Health::InProgress(format!("container {name} is waiting: {reason}"));
        }
    }
    Health::InProgress(format!("it is {phase} and not ready"))
}

fn long_unschedulable<'a>(subject: &Subject<'a>, now: Timestamp) -> Option<&'a Value> {
    let created: Timestamp = subject.text("/metadata/creationTimestamp").parse().ok()?;
    let condition = subject.condition_with("PodScheduled", "False")?;
    (condition["reason"] == "Unschedulable" && now.duration_since(created) >= SCHEDULING_GRACE).then_some(condition)
}

fn claim(subject: &Subject<'_>) -> Health {
    if subject.text("/status/phase") == "Bound" { Health::Current } else { Health::in_progress("it is not bound") }
}

fn service(subject: &Subject<'_>) -> Health {
    if subject.text("/spec/type") == "LoadBalancer" && subject.text("/spec/clusterIP").is_empty() {
        return Health::in_progress("it has no cluster IP");
    }
    Health::Current
}

fn crd(subject: &Subject<'_>) -> Health {
    let refused =
        subject.condition_with("Established", "False").filter(|condition| condition["reason"] != "Installing");
    match subject.condition_with("NamesAccepted", "False").or(refused) {
        Some(condition) => Health::Failed(quote(condition)),
        None => subject.require("Established"),
    }
}
