use jiff::Timestamp;

use super::{Health, by_kstatus};
use crate::api::{Labels, Limits};
use crate::manifest::single;

/// An object is written as `GROUP/VERSION/KIND FIELDS`. After a condition's type, `=T` and `=F` give its status.
fn verdict(short_form: &str, ignored: &[Labels]) -> &'static str {
    let (full_kind, fields) = short_form.split_once(' ').unwrap();
    let (api_version, kind) = full_kind.rsplit_once('/').unwrap();
    let fields = fields.replace("=T", ", status: 'True'").replace("=F", ", status: 'False'");
    let yaml = format!("{{apiVersion: {api_version}, kind: {kind}, {fields}}}");
    let object = single("", yaml.as_bytes(), &Limits::default()).unwrap().value;
    match by_kstatus(&object, ignored, Timestamp::now()) {
        Health::Current => "current",
        Health::InProgress(_) => "in progress",
        Health::Degraded(_) => "degraded",
        Health::Failed(_) => "failed",
    }
}

#[test]
fn each_kind_is_judged_by_its_rule() {
    let rolled = "updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1";
    for (yaml, expected) in [
        ("v1/ConfigMap metadata: {deletionTimestamp: x}", "in progress"),
        (
            "a.b/v1/X metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [{type: Ready=T}]}",
            "in progress",
        ),
        ("a.b/v1/X status: {conditions: [{type: Stalled=T}, {type: Reconciling=T}]}", "failed"),
        ("a.b/v1/X status: {conditions: [{type: Ready=F}]}", "in progress"),
        (
            "a.b/v1/X metadata: {generation: 2}, status: {conditions: [{type: Ready=T, observedGeneration: 1}]}",
            "in progress",
        ),
        (
            "a.b/v1/X metadata: {generation: 2}, status: {conditions: [{type: Stalled=T, observedGeneration: 1}]}",
            "in progress",
        ),
        ("a.b/v1/X metadata: {generation: 2}, status: {observedGeneration: '1'}", "in progress"),
        ("a.b/v1/Deployment spec: {}", "current"),
        (
            &format!("apps/v1/Deployment status: {{replicas: 1, {rolled}, conditions: [{{type: Available=T}}]}}"),
            "current",
        ),
        (
            &format!("apps/v1/Deployment status: {{replicas: 2, {rolled}, conditions: [{{type: Available=T}}]}}"),
            "in progress",
        ),
        (
            "apps/v1/Deployment status: {conditions: [{type: Progressing=F, reason: ProgressDeadlineExceeded}]}",
            "failed",
        ),
        ("apps/v1/StatefulSet spec: {updateStrategy: {type: OnDelete}}", "current"),
        (
            "apps/v1/StatefulSet status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}",
            "in progress",
        ),
        (
            "apps/v1/StatefulSet spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 1, readyReplicas: 1}",
            "current",
        ),
        ("apps/v1/DaemonSet status: {desiredNumberScheduled: 0}", "in progress"),
        ("apps/v1/DaemonSet status: {desiredNumberScheduled: 0, observedGeneration: 1}", "current"),
        ("apps/v1/ReplicaSet spec: {replicas: 0}, status: {conditions: [{type: ReplicaFailure=T}]}", "in progress"),
        ("v1/Pod status: {phase: Running, conditions: [{type: Ready=T}]}", "current"),
        (
            "v1/Pod status: {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}",
            "failed",
        ),
        (
            "v1/Pod metadata: {creationTimestamp: '2020-01-01T00:00:00Z'}, status: {phase: Pending, conditions: [{type: PodScheduled=F, reason: Unschedulable}]}",
            "failed",
        ),
        ("batch/v1/Job status: {startTime: x}", "in progress"),
        ("batch/v1/Job status: {conditions: [{type: Complete=T}]}", "current"),
        ("batch/v1/Job status: {conditions: [{type: Failed=T}]}", "failed"),
        ("batch/v1/Job metadata: {deletionTimestamp: x}, status: {conditions: [{type: Failed=T}]}", "failed"),
        ("v1/PersistentVolumeClaim status: {phase: Pending}", "in progress"),
        ("v1/Service spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", "current"),
        ("apiextensions.k8s.io/v1/CustomResourceDefinition status: {conditions: [{type: NamesAccepted=F}]}", "failed"),
    ] {
        assert_eq!(verdict(yaml, &[]), expected, "{yaml}");
    }
}

#[test]
fn an_ignored_condition_does_not_count() {
    let ignored = [Labels::from([("type".into(), "Ready".into()), ("status".into(), "false".into())])];
    assert_eq!(verdict("a.b/v1/X status: {conditions: [{type: Ready=F}]}", &ignored), "current");
}
