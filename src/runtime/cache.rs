//! An indexed copy of the objects of one kind. Unlike kube's store, it also learns from our own writes.

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::Client;
use parking_lot::RwLock;

use super::{Index, Key, Kind, Undecodable, Watch, error, index, version_of};

type KeySubscriber = Box<dyn Fn(&Key) + Send + Sync>;
type Subscriber<K> = Box<dyn Fn(Option<&K>, Option<&K>) + Send + Sync>;

#[derive(Clone)]
pub struct Cache<K>(Arc<Shared<K>>);

struct Shared<K> {
    client: Client,
    watch: Watch<K>,
    state: RwLock<State<K>>,
    subscribers: RwLock<Vec<Subscriber<K>>>,
    unreadable_subscribers: RwLock<Vec<KeySubscriber>>,
    outage_subscribers: RwLock<Vec<Box<dyn Fn() + Send + Sync>>>,
}

struct State<K> {
    objects: BTreeMap<Key, Arc<K>>,
    /// Each term of each index, with the key of an object that has it.
    index: BTreeSet<(u64, Key)>,
    /// Objects that could not be decoded.
    unreadable: BTreeMap<Key, Undecodable>,
    /// Why the watch has not worked for a while. The objects are then out of date.
    outage: Option<String>,
    /// The highest version that the watch has delivered.
    watched_version: u64,
}

/// Who tells the cache of a change, and at which version.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Watch(u64),
    /// A fresh list, which overrules everything: the server's storage may have been restored.
    List,
    /// The server's reply to one of our own requests.
    Reply(u64),
}

impl Origin {
    /// Whether a change from here is at least as new as what the cache knows.
    fn is_current(self, held_version: Option<u64>, watched_version: u64) -> bool {
        match self {
            Self::List => true,
            Self::Watch(version) => held_version.is_none_or(|held| held <= version),
            Self::Reply(version) => match held_version {
                Some(held) => held <= version,
                // A reply that the watch has overtaken could bring a deleted object back.
                None => version > watched_version,
            },
        }
    }
}

impl<K: Kind> State<K> {
    fn replace(&mut self, key: Key, new: Option<Arc<K>>, watch: &Watch<K>) {
        if let Some(old) = self.objects.get(&key) {
            for term in watch.terms(old) {
                self.index.remove(&(term, key.clone()));
            }
        }
        let Some(new) = new else {
            self.objects.remove(&key);
            return;
        };
        for term in watch.terms(&new) {
            self.index.insert((term, key.clone()));
        }
        self.objects.insert(key, new);
    }
}

impl<K: Kind> Cache<K> {
    pub(super) fn new(client: Client, watch: Watch<K>) -> Self {
        let state = State {
            objects: BTreeMap::new(),
            index: BTreeSet::new(),
            unreadable: BTreeMap::new(),
            outage: None,
            watched_version: 0,
        };
        Self(Arc::new(Shared {
            client,
            watch,
            state: RwLock::new(state),
            subscribers: RwLock::default(),
            unreadable_subscribers: RwLock::default(),
            outage_subscribers: RwLock::default(),
        }))
    }

    pub fn client(&self) -> &Client {
        &self.0.client
    }

    pub(super) fn watch(&self) -> &Watch<K> {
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
        state
            .objects
            .range(Key::new(namespace, prefix)..)
            .take_while(|(key, _)| key.starts_with(namespace, prefix))
            .map(|(_, object)| object.clone())
            .collect()
    }

    pub fn spans_namespaces(&self) -> bool {
        let state = self.0.state.read();
        let mut namespaces = state.objects.keys().map(|key| &key.namespace);
        namespaces.next().is_some_and(|first| namespaces.next_back().is_some_and(|last| last != first))
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        self.with_prefix(namespace, "")
    }

    /// The objects that an index finds under this value. The cache's watch must list that index.
    pub fn find<I: Index<K>>(&self, value: &I) -> Vec<Arc<K>> {
        let is_kept = self.watch().indexes.iter().any(|indexer| indexer.index == TypeId::of::<I>());
        assert!(is_kept, "this cache has no index {}", type_name::<I>());
        let term = index::term(value);
        let lowest_key = Key::new("", "");
        let state = self.0.state.read();
        state
            .index
            .range((term, lowest_key)..)
            .take_while(|(other_term, _)| *other_term == term)
            .filter_map(|(_, key)| state.objects.get(key).cloned())
            .collect()
    }

    /// Fails if an object whose name starts like this could not be decoded: an error is never an empty list.
    pub fn require_readable(&self, prefix: &Key) -> kube::Result<()> {
        self.require_current()?;
        for (key, Undecodable { why, .. }) in &self.0.state.read().unreadable {
            if key.starts_with(&prefix.namespace, &prefix.name) {
                return Err(error(format!("{} {} cannot be read: {why}", K::kind(&()), key.name)));
            }
        }
        Ok(())
    }

    /// Fails if an object of any namespace could not be decoded.
    pub fn require_all_readable(&self) -> kube::Result<()> {
        self.require_current()?;
        match self.0.state.read().unreadable.first_key_value() {
            // The cause may quote the object, which may be another tenant's. The log has it.
            Some((key, _)) => Err(error(format!("{} {key} cannot be read", K::kind(&())))),
            None => Ok(()),
        }
    }

    /// The objects that could not be decoded.
    pub fn unreadable(&self) -> BTreeMap<Key, Undecodable> {
        self.0.state.read().unreadable.clone()
    }

    /// Calls back when an object cannot be decoded, and when that ends.
    pub fn on_unreadable(&self, subscriber: impl Fn(&Key) + Send + Sync + 'static) {
        self.0.unreadable_subscribers.write().push(Box::new(subscriber));
    }

    /// Fails while the watch does not work.
    pub fn require_current(&self) -> kube::Result<()> {
        match &self.0.state.read().outage {
            Some(why) => Err(error(format!("{} cannot be watched: {why}", K::plural(&())))),
            None => Ok(()),
        }
    }

    /// Calls back when an outage of the watch begins or ends.
    pub fn on_outage(&self, subscriber: impl Fn() + Send + Sync + 'static) {
        self.0.outage_subscribers.write().push(Box::new(subscriber));
    }

    /// An outage keeps its first cause, so that status stays still.
    pub(super) fn set_outage(&self, outage: Option<String>) {
        if self.0.state.read().outage.is_some() == outage.is_some() {
            return;
        }
        self.0.state.write().outage = outage;
        for subscriber in self.0.outage_subscribers.read().iter() {
            subscriber();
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

    pub(super) fn set_watched_version(&self, version: u64) {
        self.0.state.write().watched_version = version;
    }

    pub(super) fn set_unreadable(&self, key: &Key, undecodable: Option<Undecodable>) {
        let is_unreadable = undecodable.is_some();
        let before = match undecodable {
            Some(undecodable) => self.0.state.write().unreadable.insert(key.clone(), undecodable),
            None => self.0.state.write().unreadable.remove(key),
        };
        if is_unreadable || before.is_some() {
            for subscriber in self.0.unreadable_subscribers.read().iter() {
                subscriber(key);
            }
        }
    }

    /// Stores an object, or with `None` removes it, unless the cache knows better. Subscribers hear of each change.
    pub(super) fn put(&self, key: Key, new: Option<K>, origin: Origin) {
        let new = new.and_then(|object| self.watch().admit(object)).map(Arc::new);
        let mut state = self.0.state.write();
        if let Origin::Watch(version) = origin {
            state.watched_version = state.watched_version.max(version);
        }
        let old = state.objects.get(&key).cloned();
        let held_version = old.as_deref().map(version_of);
        let new_version = new.as_deref().map(version_of);
        if held_version == new_version || !origin.is_current(held_version, state.watched_version) {
            return;
        }
        state.replace(key, new.clone(), self.watch());
        // A subscriber may read this cache.
        drop(state);
        for subscriber in self.0.subscribers.read().iter() {
            subscriber(old.as_deref(), new.as_deref());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_takes_the_cache_back_in_time() {
        let watched_version = 7;
        for (origin, held_version, is_current) in [
            (Origin::List, Some(9), true),
            (Origin::Watch(5), None, true),
            (Origin::Watch(5), Some(5), true),
            (Origin::Watch(5), Some(6), false),
            (Origin::Reply(5), Some(5), true),
            (Origin::Reply(5), Some(6), false),
            (Origin::Reply(7), None, false),
            (Origin::Reply(8), None, true),
        ] {
            assert_eq!(origin.is_current(held_version, watched_version), is_current, "{origin:?} {held_version:?}");
        }
    }
}
