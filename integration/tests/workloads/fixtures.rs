//! Manifests and steps that the workload tests share.

use super::super::support::*;

/// Deletes a cluster-scoped object when the test ends, even if it fails.
pub struct Cleanup {
    kube: Kube,
    pub object: String,
}

impl Cleanup {
    pub fn of(kube: &Kube, plural: &str, name: &str) -> Self {
        Self { kube: kube.clone(), object: format!("{plural}/{name}") }
    }

    pub fn of_crd(kube: &Kube, definition: &Value) -> Self {
        Self::of(kube, "customresourcedefinitions", name_of(definition))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _ = self.kube.send("DELETE", &self.object, &Value::Null);
    }
}

pub fn install_crd(world: &World, definition: &Value) -> Cleanup {
    world.create("customresourcedefinitions", name_of(definition), definition.clone());
    let cleanup = Cleanup::of_crd(world, definition);
    world.wait(&cleanup.object, |found| condition(found, "Established")["status"] == "True");
    cleanup
}

/// Defines a kind at v1 whose spec has only these string fields.
pub fn typed_crd(world: &World, kind: &str, fields: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let properties: Value = fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"names": {"kind": kind, "plural": plural}, "versions": [version]});
    with(crd(world), json!({"metadata": {"name": format!("{plural}.{}.test", world.namespace)}, "spec": spec}))
}

/// Returns the Widget `w`, or null if it is not there.
pub fn live_widget(world: &World) -> Value {
    let text = world.kubectl(&format!("get widgets.v1.{}.test w --ignore-not-found --output json", world.namespace));
    serde_json::from_str(&text).unwrap_or_default()
}

pub fn annotated(object: Value, annotations: Value) -> Value {
    with(object, json!({"metadata": {"annotations": annotations}}))
}

pub fn settings(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"v": "1"}})
}

pub fn claim(name: &str, class: &str) -> Value {
    let resources = json!({"requests": {"storage": "1Mi"}});
    let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": resources});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

/// Creates a volume whose name and storage class are the name of the test's namespace.
pub fn create_volume(world: &World) -> Cleanup {
    let name = &world.namespace;
    let spec = json!({
        "storageClassName": name,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Mi"},
        "csi": {"driver": "none.example.test", "volumeHandle": name},
    });
    world.create("persistentvolumes", name, json!({"spec": spec}));
    Cleanup::of(world, "persistentvolumes", name)
}

pub fn service(name: &str, spec: Value) -> Value {
    let usual = json!({"selector": {"app": "web"}, "ports": [{"name": "http", "port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": with(usual, spec)})
}

/// A Deployment that has no pods.
pub fn idle_workload(name: &str) -> Value {
    with(healthy_workload(name), json!({"spec": {"replicas": 0}}))
}

pub const CONTAINER: &str = "/spec/template/spec/containers/0";

/// Sets one field of a workload's container. Nulls in the value are kept.
pub fn with_container(mut workload: Value, field: &str, value: Value) -> Value {
    workload.pointer_mut(CONTAINER).unwrap()[field] = value;
    workload
}

pub fn helm_hook(name: &str, events: &str, script: &str) -> Value {
    annotated(job(name, script), json!({"helm.sh/hook": events}))
}

/// Turns an object's name into a `generateName`.
pub fn unnamed(object: Value) -> Value {
    let prefix = format!("{}-", name_of(&object));
    with(object, json!({"metadata": {"name": null, "generateName": prefix}}))
}

/// A script that succeeds only if the test's repository has this tag.
pub fn has_tag(world: &World, tag: &str) -> String {
    format!("wget -q -O - '{}/info/refs?service=git-upload-pack' | grep -q refs/tags/{tag}", world.url())
}

/// A script that runs until the test's repository has this tag.
pub fn await_tag(world: &World, tag: &str) -> String {
    format!("until {}; do sleep 0.5; done", has_tag(world, tag))
}

/// The Jobs whose names start with `prefix`.
pub fn jobs_named(world: &World, prefix: &str) -> Vec<Value> {
    world.list("jobs").into_iter().filter(|job| name_of(job).starts_with(prefix)).collect()
}

/// Waits until a message among the object's conditions has all these parts.
#[track_caller]
pub fn wait_message(world: &World, object: &str, parts: &[&str]) -> Value {
    let has_parts = |condition: &Value| parts.iter().all(|part| text_at(condition, "/message").contains(part));
    world.wait(object, |found| list_at(found, "/status/conditions").iter().any(has_parts))
}

/// Waits until a warning of the BundleDeployment has all these parts.
#[track_caller]
pub fn wait_warning(world: &World, deployment: &str, parts: &[&str]) {
    eventually(|| {
        let found = world.get(&format!("bundledeployments/{deployment}"));
        let mut warnings = list_at(&found, "/status/warnings").iter().filter_map(Value::as_str);
        if warnings.any(|warning| parts.iter().all(|part| warning.contains(part))) {
            return Ok(());
        }
        Err(format!("no warning has {parts:?}: {}", found["status"]))
    });
}

#[track_caller]
pub fn remove_gitrepo(world: &World) {
    world.delete(APP);
    world.wait_gone(APP);
}

#[track_caller]
pub fn retry(world: &World) {
    run(&mut world.command("towline", &["retry", "app"]), "").unwrap();
}
