//! Keeps caches in step with the API server.

use std::collections::HashSet;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::ApiResource;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::cache::Origin;
use super::vitals::{self, UnfilledCache};
use super::{Cache, Guarded, Key, Kind, Scope, Watch, retry, version_of};
use crate::api::text::root_cause;

/// With the back-off, this many failures in a row take some twenty seconds.
const FAILURES_OF_AN_OUTAGE: u32 = 8;

/// The watches of a process. They end when this is dropped.
pub struct Watches {
    client: Client,
    scope: Scope,
    tasks: JoinSet<()>,
    /// One receiver for each cache that may still lack its first list.
    unsynced: Vec<oneshot::Receiver<()>>,
}

impl Watches {
    pub fn new(client: Client, scope: Scope) -> Self {
        Self { client, scope, tasks: JoinSet::new(), unsynced: Vec::new() }
    }

    pub fn start<K: Kind>(&mut self, watch: Watch<K>) -> Cache<K> {
        let cache = Cache::new(self.client.clone(), Watch { scope: self.scope.clone(), ..watch });
        let (announce_synced, synced) = oneshot::channel();
        self.unsynced.push(synced);
        self.tasks.spawn(vitals::guard("a watch", follow(cache.clone(), announce_synced)));
        cache
    }

    /// Waits until every cache holds a complete list.
    pub async fn synced(&mut self) {
        for synced in self.unsynced.drain(..) {
            if synced.await.is_err() {
                // The watch ended without a list, and nothing may be decided from an incomplete cache.
                std::future::pending::<()>().await;
            }
        }
    }
}

/// One object of a list that is still being received.
struct Listed<K> {
    key: Key,
    version: u64,
    /// This is `None` if the object cannot be decoded, or is not served.
    object: Option<K>,
}

async fn follow<K: Kind>(cache: Cache<K>, announce_synced: oneshot::Sender<()>) {
    let resource = ApiResource::erase::<K>(&());
    let mut events = watch_events(&cache, &resource);
    let mut announce_synced = Some(announce_synced);
    let mut unfilled = Some(UnfilledCache::of(&resource.plural));
    let mut list = Vec::new();
    let mut failures = 0;
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => list.clear(),
            Ok(Event::InitApply(guarded)) => list.push(listed(&cache, guarded)),
            Ok(Event::InitDone) => {
                replace_all(&cache, list);
                cache.set_outage(None);
                list = Vec::new();
                failures = 0;
                drop(unfilled.take());
                if let Some(sender) = announce_synced.take() {
                    let _ = sender.send(());
                }
            }
            Ok(Event::Apply(guarded)) => {
                let key = Key::of(&guarded);
                let origin = Origin::Watch(version_of(&guarded));
                cache.put(key, decode(&cache, guarded), origin);
                failures = 0;
            }
            Ok(Event::Delete(guarded)) => forget(&cache, Key::of(&guarded), Origin::Watch(version_of(&guarded))),
            Err(error) => {
                failures += 1;
                tracing::warn!(kind = resource.kind, error = root_cause(&error), "watch failed");
                if failures >= FAILURES_OF_AN_OUTAGE {
                    cache.set_outage(Some(root_cause(&error)));
                }
                // A watch that works again may stay silent, but a list shows it.
                if failures >= FAILURES_OF_AN_OUTAGE - 1 {
                    events = watch_events(&cache, &resource);
                }
                tokio::time::sleep(retry::WATCH.random_delay(failures)).await;
            }
        }
    }
}

fn watch_events<K: Kind>(
    cache: &Cache<K>,
    resource: &ApiResource,
) -> BoxStream<'static, watcher::Result<Event<Guarded<K>>>> {
    let watch = cache.watch();
    let client = cache.client().clone();
    let api = match &watch.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, resource),
        None => Api::all_with(client, resource),
    };
    let config = watcher::Config::default().labels(watch.labels).fields(watch.fields).page_size(200);
    watcher::watcher(api, config).boxed()
}

/// Cuts the object down at once, so that a long list takes little memory.
fn listed<K: Kind>(cache: &Cache<K>, guarded: Guarded<K>) -> Listed<K> {
    let key = Key::of(&guarded);
    let version = version_of(&guarded);
    let object = decode(cache, guarded).and_then(|object| cache.watch().admit(object));
    Listed { key, version, object }
}

/// Returns the object if it could be decoded, and notes in the cache whether it could.
fn decode<K: Kind>(cache: &Cache<K>, guarded: Guarded<K>) -> Option<K> {
    let key = Key::of(&guarded);
    match guarded.0 {
        Ok(object) => {
            cache.set_unreadable(&key, None);
            Some(object)
        }
        Err(_) if !cache.watch().may_serve(&key) => None,
        Err(undecodable) => {
            let error = &undecodable.why;
            tracing::error!(kind = %K::kind(&()), object = %key, error, "cannot decode an object; it is left alone");
            cache.set_unreadable(&key, Some(*undecodable));
            None
        }
    }
}

fn replace_all<K: Kind>(cache: &Cache<K>, list: Vec<Listed<K>>) {
    let mut gone: HashSet<Key> = cache.keys().into_iter().collect();
    let highest_version = list.iter().map(|listed| listed.version).max();
    cache.set_watched_version(highest_version.unwrap_or(0));
    // Additions come first, so that nobody sees a state that lacks something which exists.
    for listed in list {
        gone.remove(&listed.key);
        cache.put(listed.key, listed.object, Origin::List);
    }
    for key in gone {
        forget(cache, key, Origin::List);
    }
}

fn forget<K: Kind>(cache: &Cache<K>, key: Key, origin: Origin) {
    cache.set_unreadable(&key, None);
    cache.put(key, None, origin);
}
