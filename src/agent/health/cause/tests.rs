use jiff::Timestamp;
use serde_json::{Value, json};

use super::diagnose::{Fault, diagnose, refused_creation};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1000 + second).unwrap()
}

/// The fault, at second 100, of a pod whose one container has this status.
fn fault_of(restart_policy: &str, mut status: Value, warnings: &[Value]) -> Option<Fault> {
    status["name"] = "main".into();
    let spec = json!({"restartPolicy": restart_policy, "containers": [{"name": "main", "readinessProbe": {}}]});
    let pod = json!({"spec": spec, "status": {"containerStatuses": [status]}});
    diagnose(&pod, warnings, at(100)).map(|finding| finding.fault)
}

fn ended(code: i64, started: i64, finished: i64) -> Value {
    json!({"terminated": {"exitCode": code, "startedAt": at(started), "finishedAt": at(finished)}})
}

fn running(since: i64) -> Value {
    json!({"running": {"startedAt": at(since)}})
}

fn waiting(reason: &str) -> Value {
    json!({"waiting": {"reason": reason}})
}

#[test]
fn every_moment_of_a_crash_loop_is_the_same_fault() {
    let moments = [
        json!({"state": ended(1, 98, 99)}),
        json!({"state": waiting("CrashLoopBackOff"), "lastState": ended(1, 90, 91)}),
        json!({"state": waiting("RunContainerError"), "lastState": ended(128, 90, 91)}),
        json!({"state": running(99), "lastState": ended(1, 80, 81)}),
        json!({"state": running(99), "lastState": ended(1, 80, 81), "ready": true}),
        json!({"state": running(60), "lastState": ended(1, 10, 50), "ready": true}),
        json!({"state": ended(0, 98, 99)}),
    ];
    for status in moments {
        assert_eq!(fault_of("Always", status.clone(), &[]), Some(Fault::Crash), "{status}");
    }
}

#[test]
fn what_is_no_fault_is_not_blamed() {
    let cases = [
        ("Always", json!({"state": waiting("ContainerCreating")})),
        ("Always", json!({"state": running(95)})),
        ("Always", json!({"state": running(70), "lastState": ended(1, 60, 61), "ready": true})),
        ("Always", json!({"state": running(99), "lastState": ended(1, -500, 98), "ready": true})),
        ("Never", json!({"state": ended(0, 98, 99)})),
        ("OnFailure", json!({"state": ended(0, 98, 99), "lastState": ended(1, 90, 91)})),
    ];
    for (restart_policy, status) in cases {
        assert_eq!(fault_of(restart_policy, status.clone(), &[]), None, "{status}");
    }
}

#[test]
fn each_other_fault_is_told_apart() {
    let mount = [json!({"reason": "FailedMount", "message": "secret not found"})];
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let cases = [
        ("Always", json!({"state": waiting("ErrImagePull")}), Fault::Image),
        ("Always", json!({"state": waiting("ImagePullBackOff")}), Fault::Image),
        ("Always", json!({"state": waiting("CrashLoopBackOff"), "lastState": killed}), Fault::OutOfMemory),
        ("Never", json!({"state": ended(3, 98, 99)}), Fault::Exit),
        ("Always", json!({"state": running(80)}), Fault::Probe),
        ("Always", json!({"state": waiting("ContainerCreating")}), Fault::Setup("FailedMount".into())),
    ];
    for (restart_policy, status, expected) in cases {
        assert_eq!(fault_of(restart_policy, status.clone(), &mount), Some(expected), "{status}");
    }
}

#[test]
fn a_refusal_counts_until_a_pod_has_been_created_and_does_not_name_the_attempt() {
    let message = r#"Error creating: pods "web-x7k2p" is forbidden: exceeded quota: small"#;
    let warnings = [json!({"reason": "FailedCreate", "message": message, "lastTimestamp": at(50)})];
    let created = |second| [json!({"metadata": {"creationTimestamp": at(second)}})];
    assert_eq!(refused_creation(&json!({}), &warnings, &created(40)).unwrap(), "forbidden: exceeded quota: small");
    assert_eq!(refused_creation(&json!({}), &warnings, &created(60)), None);
}
