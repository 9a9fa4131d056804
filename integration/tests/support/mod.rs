//! What the cluster tests are written with. It all blocks, so that a test reads from top to bottom.

mod cluster;
mod downstream;
mod feed;
mod git_server;
mod joining;
mod objects;
mod process;
mod proxy;
mod repository;
mod servers;
mod webhook;
mod world;

pub use cluster::*;
pub use downstream::*;
pub use feed::*;
pub use git_server::*;
pub use joining::*;
pub use objects::*;
pub use process::*;
pub use proxy::*;
pub use repository::*;
pub use serde_json::{Value, json};
pub use servers::*;
pub use webhook::*;
pub use world::*;

pub use crate::manifest::{list_at, text_at};
pub use crate::testing::{CHART, assert_has, config_map};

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

pub fn patience() -> Duration {
    std::env::var("TOWLINE_TEST_PATIENCE").map_or(PATIENCE, |seconds| Duration::from_secs(seconds.parse().unwrap()))
}

/// Waits until `look` succeeds. Its last error is shown if it never does.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + patience();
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

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    list_at(object, "/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().expect("the object exists").to_owned()
}
