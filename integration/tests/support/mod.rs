//! What the cluster tests are written with. It all blocks, so that a test reads from top to bottom.

mod cluster;
mod git_server;
mod process;
mod proxy;
mod repository;
mod world;

pub use cluster::*;
pub use git_server::*;
pub use process::*;
pub use proxy::*;
pub use repository::*;
pub use serde_json::{Value, json};
pub use world::*;

pub use crate::manifest::{list_at, text_at};
pub use crate::testing::config_map;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The address at which pods reach servers that tests start.
pub const NODE: &str = "10.244.0.1";
pub const BUSYBOX: &str = "towline.test/busybox:1";
/// Generous: it is reached only when something is wrong.
const PATIENCE: Duration = Duration::from_mins(3);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Waits until `look` succeeds. Its last error is shown if it never does.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let patience = std::env::var("TOWLINE_TEST_PATIENCE")
        .map_or(PATIENCE, |seconds| Duration::from_secs(seconds.parse().unwrap()));
    let deadline = Instant::now() + patience;
    loop {
        match look() {
            Ok(found) => return found,
            Err(last) => assert!(Instant::now() < deadline, "gave up waiting: {last}"),
        }
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[track_caller]
pub fn until(what: &str, mut test: impl FnMut() -> bool) {
    eventually(|| test().then_some(()).ok_or_else(|| what.to_owned()));
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    list_at(object, "/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().expect("the object exists").to_owned()
}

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

/// A value with a merge patch applied.
pub fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}
