//! Manifests that tests deploy.

use super::{BUSYBOX, Kube, Value, World, json, list_at, text_at};

/// A Deployment of one busybox that is ready only if `is_healthy`.
pub fn workload(name: &str, is_healthy: bool) -> Value {
    let mut container = json!({"name": "main", "image": BUSYBOX, "command": ["sleep", "9999"]});
    if !is_healthy {
        container["readinessProbe"] = json!({"exec": {"command": ["false"]}, "periodSeconds": 5});
    }
    let pod = json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"terminationGracePeriodSeconds": 0, "containers": [container]},
    });
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

pub fn healthy_workload(name: &str) -> Value {
    workload(name, true)
}

pub fn unhealthy_workload(name: &str) -> Value {
    workload(name, false)
}

/// A Job that runs a shell script.
pub fn job(name: &str, script: &str) -> Value {
    let container = json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]});
    let pod = json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]});
    let spec = json!({"backoffLimit": 0, "template": {"spec": pod}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

/// The volumes that the container at this position of a pod mounts.
pub fn mount_names(pod: &Value, container: usize) -> Vec<&str> {
    let mounts = list_at(&pod["spec"]["containers"][container], "/volumeMounts");
    mounts.iter().map(|mount| text_at(mount, "/name")).collect()
}

pub fn secret_manifest(name: &str, string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data})
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// Defines the kind Widget, at v1 and v2, in a group of this test's own.
pub fn crd(world: &World) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &str| {
        json!({
            "name": name,
            "served": true,
            "storage": name == "v1",
            "schema": schema,
            "subresources": {"status": {}},
        })
    };
    let group = format!("{}.test", world.namespace);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [version("v1"), version("v2")],
        },
    })
}

pub fn widget(world: &World, version: &str) -> Value {
    let api_version = format!("{}.test/{version}", world.namespace);
    json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "w"}, "spec": {"replicas": 1}})
}

/// Gives an account of `owner` a ClusterRole within `place`.
pub fn grant(place: &Kube, role: &str, owner: &Kube, account: &str) {
    let subject = format!("{}:{account}", owner.namespace);
    place.kubectl(&format!("create rolebinding {account} --clusterrole {role} --serviceaccount {subject}"));
}

/// A Towline resource, without its name.
pub fn resource(kind: &str, labels: Value, spec: Value) -> Value {
    json!({"apiVersion": "towline.dev/v1alpha1", "kind": kind, "metadata": {"labels": labels}, "spec": spec})
}
