//! A watch, for when every change counts or the moment of one does.

use std::sync::mpsc::{Receiver, channel};

use futures::StreamExt;
use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{Kube, RUNTIME, group_version_of, patience};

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
    pub fn feed(&self, plural: &str) -> Feed {
        let api_version = group_version_of(plural);
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let [group, version, api_version, kind, plural] = [group, version, api_version, "", plural].map(str::to_owned);
        let resource = ApiResource { group, version, api_version, kind, plural };
        let api = kube::Api::<DynamicObject>::namespaced_with(self.client.clone(), &self.namespace, &resource);
        let ((sender, changes), (listed, is_listed)) = (channel(), channel());
        let task = RUNTIME.spawn(async move {
            let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
            while let Some(event) = events.next().await {
                let (at, is_gone) = (Timestamp::now(), matches!(event, Ok(Event::Delete(_))));
                match event {
                    Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) => {
                        let _ = sender.send(Change { at, object: crate::api::to_json(&object), is_gone });
                    }
                    Ok(Event::InitDone) => drop(listed.send(()).ok()),
                    Ok(Event::Init) => {}
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
                }
            }
        });
        is_listed.recv_timeout(patience()).expect("the list arrives");
        Feed { changes, _task: AbortOnDropHandle::new(task) }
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
