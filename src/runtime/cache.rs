//! An indexed copy of the objects of one kind. Unlike kube's store, it also learns from our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::Client;
use parking_lot::RwLock;

use super::{Index, Key, Kind, Watch, index, version_of};

type Subscriber<K> = Box<dyn Fn(Option<&K>, Option<&K>) + Send + Sync>;

#[derive(Clone)]
pub struct Cache<K>(Arc<Shared<K>>);

struct Shared<K> {
    client: Client,
    watch: Watch<K>,
    state: RwLock<State<K>>,
    subscribers: RwLock<Vec<Subscriber<K>>>,
}

struct State<K> {
    objects: BTreeMap<Key, Arc<K>>,
    index: BTreeSet<(u64, Key)>,
    /// Objects that could not be decoded, and why.
    unreadable: BTreeMap<Key, String>,
    /// The highest version that the watch has delivered.
    watched: u64,
}

/// Who tells the cache of a change, and at which version.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Watch(u64),
    /// A fresh list, which overrules everything: the server's storage may have been restored.
    List,
    Reply(u64),
}

impl<K: Kind> Cache<K> {
    pub(super) fn new(client: Client, watch: Watch<K>) -> Self {
        let state = State { objects: BTreeMap::new(), index: BTreeSet::new(), unreadable: BTreeMap::new(), watched: 0 };
        Self(Arc::new(Shared { client, watch, state: RwLock::new(state), subscribers: RwLock::default() }))
    }

    pub fn client(&self) -> &Client {
        &self.0.client
    }

    pub(super) fn settings(&self) -> &Watch<K> {
        &self.0.watch
    }

    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.0.state.read().objects.get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.0.state.read().objects.values().cloned().collect()
    }

    /// The objects of a namespace whose names start with `prefix`, by name.
    pub fn with_prefix(&self, namespace: &str, prefix: &str) -> Vec<Arc<K>> {
        let state = self.0.state.read();
        let from = state.objects.range(Key::new(namespace, prefix)..);
        let within = from.take_while(|(key, _)| *key.namespace == *namespace && key.name.starts_with(prefix));
        within.map(|(_, object)| object.clone()).collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        self.with_prefix(namespace, "")
    }

    /// The objects that an index finds under this value. The cache's watch must list that index.
    pub fn find<I: Index<K>>(&self, value: &I) -> Vec<Arc<K>> {
        let is_kept = self.0.watch.indexes.iter().any(|indexer| indexer.index == std::any::TypeId::of::<I>());
        assert!(is_kept, "this cache has no index {}", std::any::type_name::<I>());
        let term = index::term(value);
        let state = self.0.state.read();
        let filed = state.index.range((term, Key::new("", ""))..).take_while(|(other, _)| *other == term);
        filed.filter_map(|(_, key)| state.objects.get(key).cloned()).collect()
    }

    /// Fails if an object whose name starts like this could not be decoded: an error is never an empty list.
    pub fn require_readable(&self, prefix: &Key) -> kube::Result<()> {
        let is_meant = |key: &Key| key.namespace == prefix.namespace && key.name.starts_with(&*prefix.name);
        match self.0.state.read().unreadable.iter().find(|(key, _)| is_meant(key)) {
            Some((key, why)) => Err(super::error(format!("{} {} cannot be read: {why}", K::kind(&()), key.name))),
            None => Ok(()),
        }
    }

    /// Calls back with the old and the new object after each change.
    pub fn subscribe(&self, subscriber: impl Fn(Option<&K>, Option<&K>) + Send + Sync + 'static) {
        self.0.subscribers.write().push(Box::new(subscriber));
    }

    /// Takes in the server's reply, so that the next pass need not wait for the watch to see it.
    pub fn remember(&self, object: K) {
        let version = version_of(&object);
        self.put(Key::of(&object), Some(object), Origin::Reply(version));
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        let state = self.0.state.read();
        state.objects.keys().chain(state.unreadable.keys()).cloned().collect()
    }

    pub(super) fn set_watched(&self, version: u64) {
        self.0.state.write().watched = version;
    }

    pub(super) fn mark_unreadable(&self, key: Key, why: Option<String>) {
        let unreadable = &mut self.0.state.write().unreadable;
        match why {
            Some(why) => unreadable.insert(key, why),
            None => unreadable.remove(&key),
        };
    }

    pub(super) fn put(&self, key: Key, new: Option<K>, origin: Origin) {
        let watch = self.settings();
        let new = new.and_then(|object| watch.admit(object)).map(Arc::new);
        let mut state = self.0.state.write();
        let old = state.objects.get(&key).cloned();
        let held = old.as_deref().map(version_of);
        let is_news = match origin {
            Origin::List => true,
            Origin::Watch(version) => {
                state.watched = state.watched.max(version);
                held <= Some(version)
            }
            // A reply that the watch has overtaken could bring a deleted object back.
            Origin::Reply(version) => held <= Some(version) && (held.is_some() || version > state.watched),
        };
        if !is_news || held == new.as_deref().map(version_of) {
            return;
        }
        for term in old.iter().flat_map(|object| watch.terms(object)) {
            state.index.remove(&(term, key.clone()));
        }
        state.index.extend(new.iter().flat_map(|object| watch.terms(object)).map(|term| (term, key.clone())));
        match &new {
            Some(object) => state.objects.insert(key, object.clone()),
            None => state.objects.remove(&key),
        };
        drop(state);
        for subscriber in self.0.subscribers.read().iter() {
            subscriber(old.as_deref(), new.as_deref());
        }
    }
}
