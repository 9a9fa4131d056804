//! Keeps caches in step with the API server.

use std::collections::HashSet;

use futures::StreamExt;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::{DeserializeGuard, DynamicResourceScope};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::cache::Origin;
use super::{Cache, Key, Kind, Scope, Watch, retry, version_of};
use crate::api::text::root_cause;

/// The watches of a process. They end when this is dropped.
pub struct Watches {
    client: Client,
    scope: Scope,
    tasks: JoinSet<()>,
    unsynced: Vec<oneshot::Receiver<()>>,
}

impl Watches {
    pub fn new(client: Client, scope: Scope) -> Self {
        Self { client, scope, tasks: JoinSet::new(), unsynced: Vec::new() }
    }

    pub fn start<K: Kind>(&mut self, watch: Watch<K>) -> Cache<K> {
        let cache = Cache::new(self.client.clone(), Watch { scope: self.scope.clone(), ..watch });
        let (done, synced) = oneshot::channel();
        self.unsynced.push(synced);
        self.tasks.spawn(follow(cache.clone(), done));
        cache
    }

    /// Waits until every cache holds a complete list.
    pub async fn synced(&mut self) {
        for synced in self.unsynced.drain(..) {
            if synced.await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }
}

/// Decodes each object by itself, so that a bad one cannot end the watch.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(bound = "K: Kind")]
struct Guarded<K: Kind>(DeserializeGuard<K>);

impl<K: Kind> Resource for Guarded<K> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> std::borrow::Cow<'_, str> {
        resource.kind.as_str().into()
    }
    fn group(resource: &ApiResource) -> std::borrow::Cow<'_, str> {
        resource.group.as_str().into()
    }
    fn version(resource: &ApiResource) -> std::borrow::Cow<'_, str> {
        resource.version.as_str().into()
    }
    fn plural(resource: &ApiResource) -> std::borrow::Cow<'_, str> {
        resource.plural.as_str().into()
    }
    fn meta(&self) -> &ObjectMeta {
        self.0.meta()
    }
    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.meta_mut()
    }
    fn metadata_api() -> bool {
        K::metadata_api()
    }
}

async fn follow<K: Kind>(cache: Cache<K>, done: oneshot::Sender<()>) {
    let (watch, resource) = (cache.settings(), ApiResource::erase::<K>(&()));
    let api: Api<Guarded<K>> = match &watch.namespace {
        Some(namespace) => Api::namespaced_with(cache.client().clone(), namespace, &resource),
        None => Api::all_with(cache.client().clone(), &resource),
    };
    let config = watcher::Config::default().labels(watch.labels).fields(watch.fields).page_size(200);
    let mut events = watcher::watcher(api, config).boxed();
    let (mut done, mut listed, mut failures) = (Some(done), Vec::new(), 0);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                let (key, version) = (Key::of(&object), version_of(&object));
                listed.push((key, version, decoded(&cache, object).and_then(|object| watch.admit(object))));
            }
            Ok(Event::InitDone) => {
                replace_all(&cache, std::mem::take(&mut listed));
                let _ = done.take().map(|done| done.send(()));
                failures = 0;
            }
            Ok(Event::Apply(object)) => {
                let (key, origin) = (Key::of(&object), Origin::Watch(version_of(&object)));
                cache.put(key, decoded(&cache, object), origin);
                failures = 0;
            }
            Ok(Event::Delete(object)) => {
                cache.mark_unreadable(Key::of(&object), None);
                cache.put(Key::of(&object), None, Origin::Watch(version_of(&object)));
            }
            Err(error) => {
                failures += 1;
                tracing::warn!(kind = resource.kind, error = root_cause(&error), "watch failed");
                tokio::time::sleep(retry::WATCH.delay(failures, fastrand::u64(..))).await;
            }
        }
    }
}

fn decoded<K: Kind>(cache: &Cache<K>, object: Guarded<K>) -> Option<K> {
    let key = Key::of(&object);
    let why = object.0.0.as_ref().err().map(|invalid| invalid.error.clone());
    if let Some(error) = &why {
        tracing::error!(kind = %K::kind(&()), object = %key, error, "cannot decode an object; it is left alone");
    }
    cache.mark_unreadable(key, why);
    object.0.0.ok()
}

/// Additions come first, so that nobody sees a state that lacks something which exists.
fn replace_all<K: Kind>(cache: &Cache<K>, listed: Vec<(Key, u64, Option<K>)>) {
    let mut gone: HashSet<Key> = cache.keys().into_iter().collect();
    cache.set_watched(listed.iter().map(|(_, version, _)| *version).max().unwrap_or(0));
    for (key, _, object) in listed {
        gone.remove(&key);
        cache.put(key, object, Origin::List);
    }
    for key in gone {
        cache.mark_unreadable(key.clone(), None);
        cache.put(key, None, Origin::List);
    }
}
