//! Manifests that tests deploy.

use super::{BUSYBOX, Kube, Value, World, json};

/// A Deployment of one busybox that is ready only if `is_healthy`.
pub fn workload(name: &str, is_healthy: bool) -> Value {
    let probe = json!({"exec": {"command": [if is_healthy { "true" } else { "false" }]}, "periodSeconds": 5});
    let mut container = json!({"name": "main", "image": BUSYBOX, "command": ["sleep", "9999"]});
    if !is_healthy {
        container["readinessProbe"] = probe;
    }
    let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"terminationGracePeriodSeconds": 0, "containers": [container]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod}})
}

/// A Job that runs a shell script.
pub fn job(name: &str, script: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}})
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// Defines the kind Widget, at v1 and v2, in a group of this test's own.
pub fn crd(world: &World) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema, "subresources": {"status": {}}});
    let group = format!("{}.test", world.namespace);
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version("v1"), version("v2")]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")}, "spec": spec})
}

pub fn widget(world: &World, version: &str) -> Value {
    json!({"apiVersion": format!("{}.test/{version}", world.namespace), "kind": "Widget", "metadata": {"name": "w"}, "spec": {"replicas": 1}})
}

/// Gives an account of `owner` a ClusterRole within `place`.
pub fn grant(place: &Kube, role: &str, owner: &Kube, account: &str) {
    place.kubectl(&format!(
        "create rolebinding {account} --clusterrole {role} --serviceaccount {}:{account}",
        owner.namespace
    ));
}

/// A Towline resource, without its name.
pub fn resource(kind: &str, labels: Value, spec: Value) -> Value {
    json!({"apiVersion": "towline.dev/v1alpha1", "kind": kind, "metadata": {"labels": labels}, "spec": spec})
}
