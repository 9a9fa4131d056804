//! The workloads that travel with the soak's ConfigMaps, and the controllers that they need.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::integration::support::*;
use crate::integration::workloads::fixtures::{Cleanup, annotated, claim, helm_hook, service, unnamed};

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
            vec![workload, service(name, json!({"ports": [{"name": "http", "port": 1000 + value}]}))]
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

/// A migration for one revision of a directory. It may be repeated, since a fault kills pods.
pub fn migration(directory: &str, changed_in: usize) -> Value {
    let job = with(
        helm_hook(&format!("migrate-{directory}"), "pre-install,pre-upgrade", "true"),
        json!({"spec": {"backoffLimit": 9}}),
    );
    let job = annotated(job, json!({REVISION: format!("{directory} {changed_in}")}));
    // Kustomize takes no object without a name.
    if directory.starts_with('p') { unnamed(job) } else { job }
}

pub fn widgets(kube: &Kube, group: &str) -> Vec<Value> {
    let path = format!("/apis/{group}/v1/namespaces/{}/widgets", kube.namespace);
    let list: kube::Result<Value> = block_on(kube.client.request(http::Request::get(path).body(Vec::new()).unwrap()));
    list_at(&list.unwrap_or_default(), "/items").to_vec()
}

/// Gives each claim of a namespace a volume, and clears the finalizers of its Widgets.
pub struct Operator {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Operator {
    pub fn start(kube: &Kube, group: &str) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let stop = is_over.clone();
        let kube = kube.clone();
        let group = group.to_owned();
        let thread = std::thread::spawn(move || {
            let mut volumes = Vec::new();
            // The API server is away at times, so every request may fail, and is made again in the next round.
            while !stop.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_secs(1));
                volumes.extend(provision(&kube));
                finalize(&kube, &group);
            }
        });
        Self { is_over, thread: Some(thread) }
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = self.thread.take().unwrap().join();
    }
}

fn provision(kube: &Kube) -> Vec<Cleanup> {
    let claims = kube.send("GET", "persistentvolumeclaims", &Value::Null).unwrap_or_default();
    let mut volumes = Vec::new();
    for claim in list_at(&claims, "/items").iter().filter(|claim| claim["status"]["phase"] == "Pending") {
        let name = format!("soak-{}", uid(claim));
        let spec = json!({
            "storageClassName": "soak",
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Mi"},
            "csi": {"driver": "none.example.test", "volumeHandle": name},
            "claimRef": {"namespace": kube.namespace, "name": name_of(claim), "uid": uid(claim)},
        });
        if kube.send("POST", "persistentvolumes", &json!({"metadata": {"name": name}, "spec": spec})).is_ok() {
            volumes.push(Cleanup::of(kube, "persistentvolumes", &name));
        }
    }
    volumes
}

fn finalize(kube: &Kube, group: &str) {
    for widget in widgets(kube, group).iter().filter(|widget| widget["metadata"]["deletionTimestamp"].is_string()) {
        let path = format!("/apis/{group}/v1/namespaces/{}/widgets/{}", kube.namespace, name_of(widget));
        let patch = json!({"metadata": {"uid": uid(widget), "finalizers": null}}).to_string().into_bytes();
        let request = http::Request::patch(path).header("content-type", "application/merge-patch+json").body(patch);
        let _ = block_on(kube.client.request_text(request.unwrap()));
    }
}
