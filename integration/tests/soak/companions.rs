//! The workloads that travel with the soak's ConfigMaps.

use super::model::{Directory, Format};
use crate::integration::support::*;
use crate::integration::workloads::fixtures::{CONTAINER, annotated, claim, helm_hook, service, settings, unnamed};
use crate::runtime::ignore_not_found;

/// The kinds of the companions that Kubernetes itself has.
pub const PLURALS: [&str; 3] = ["deployments", "services", "persistentvolumeclaims"];
/// A hook's annotation of this name says which directory it is of, and in which commit that last changed.
pub const REVISION: &str = "soak.test/revision";

/// What goes wherever the ConfigMap of this name goes. `group` is that of the kind Widget.
pub fn companions(name: &str, value: usize, group: &str) -> Vec<Value> {
    let number: usize = name.trim_start_matches('o').parse().unwrap();
    match number % 5 {
        0 => {
            let mut workload = healthy_workload(name);
            let pod = &mut workload["spec"]["template"];
            pod["metadata"]["annotations"] = json!({"v": value.to_string()});
            pod["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": name}}]);
            pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
            pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
            let entrance = service(name, json!({"ports": [{"name": "http", "port": 1000 + value}]}));
            vec![claim(name, "soak"), workload, entrance]
        }
        1 => vec![claim(name, "soak")],
        2 => {
            let metadata = json!({"name": name, "finalizers": ["soak.test/cleanup"]});
            vec![
                json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": metadata, "spec": {"v": value}}),
            ]
        }
        _ => Vec::new(),
    }
}

/// The test reads its key `v`. The key `fixed` is there to be edited by hand.
pub fn main_object(name: &str, value: usize) -> Value {
    with(settings(name), json!({"data": {"v": value.to_string(), "fixed": "git"}}))
}

/// A migration for one revision of a directory. It may be repeated, since a fault kills pods.
pub fn migration(directory: Directory, changed_in: usize) -> Value {
    let name = directory.name;
    let job = with(
        helm_hook(&format!("migrate-{name}"), "pre-install,pre-upgrade", "true"),
        json!({"spec": {"backoffLimit": 9}}),
    );
    let job = annotated(job, json!({REVISION: format!("{name} {changed_in}")}));
    // Kustomize takes no object without a name.
    if directory.format == Format::Plain { unnamed(job) } else { job }
}

/// Puts the Services into a wave after all else.
pub fn add_waves(manifests: &mut [Value]) {
    for service in manifests.iter_mut().filter(|manifest| manifest["kind"] == "Service") {
        service["metadata"]["annotations"] = json!({"towline.dev/wave": "1"});
    }
}

/// Makes the pods need one more ConfigMap.
pub fn refer_to_config_map(manifests: &mut [Value], name: &str) {
    for sources in manifests.iter_mut().filter_map(|manifest| manifest.pointer_mut(&format!("{CONTAINER}/envFrom"))) {
        sources.as_array_mut().unwrap().push(json!({"configMapRef": {"name": name}}));
    }
}

/// A cluster that lacks the CRD has none.
pub fn widgets(kube: &Kube, group: &str) -> kube::Result<Vec<Value>> {
    let path = format!("/apis/{group}/v1/namespaces/{}/widgets", kube.namespace);
    let reply = block_on(kube.client.request(http::Request::get(path).body(Vec::new()).unwrap()));
    let list: Value = ignore_not_found(reply)?.unwrap_or_default();
    Ok(list_at(&list, "/items").to_vec())
}
