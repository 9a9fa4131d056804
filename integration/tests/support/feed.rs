//! A watch, for when every change counts or the moment of one does.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{Kube, RUNTIME, group_version_of, patience};
use crate::api::to_json;

pub struct Change {
    #[cfg_attr(not(feature = "bench"), expect(dead_code, reason = "only the benchmark takes times"))]
    pub at: Timestamp,
    pub object: Value,
    pub is_gone: bool,
}

/// It starts with what is there. After an outage it lists again, so changes may be missed but never reordered.
pub struct Feed {
    pub changes: Receiver<Change>,
    _task: AbortOnDropHandle<()>,
}

impl Kube {
    /// Returns once the first list has arrived.
    pub fn feed(&self, plural: &str) -> Feed {
        self.feed_at(group_version_of(plural), plural)
    }

    /// Does the same for a kind that the tests define themselves.
    pub fn feed_at(&self, api_version: &str, plural: &str) -> Feed {
        let api = Api::namespaced_with(self.client.clone(), &self.namespace, &api_resource(api_version, plural));
        let (change_sender, changes) = channel();
        let (listed_sender, listed) = channel();
        let task = RUNTIME.spawn(forward_changes(api, change_sender, listed_sender));
        listed.recv_timeout(patience()).expect("the list arrives");
        Feed { changes, _task: AbortOnDropHandle::new(task) }
    }
}

fn api_resource(api_version: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    ApiResource {
        group: group.to_owned(),
        version: version.to_owned(),
        api_version: api_version.to_owned(),
        kind: String::new(),
        plural: plural.to_owned(),
    }
}

async fn forward_changes(api: Api<DynamicObject>, changes: Sender<Change>, listed: Sender<()>) {
    let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
    while let Some(event) = events.next().await {
        let at = Timestamp::now();
        let is_gone = matches!(event, Ok(Event::Delete(_)));
        match event {
            Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) => {
                let _ = changes.send(Change { at, object: to_json(&object), is_gone });
            }
            Ok(Event::InitDone) => {
                let _ = listed.send(());
            }
            Ok(Event::Init) => {}
            Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}

#[cfg(feature = "bench")]
impl Feed {
    /// The next change that passes the test.
    #[track_caller]
    pub fn next(&self, mut test: impl FnMut(&Value) -> bool) -> Change {
        loop {
            let change = self.changes.recv_timeout(patience()).expect("gave up waiting for a change");
            if test(&change.object) {
                return change;
            }
        }
    }
}
