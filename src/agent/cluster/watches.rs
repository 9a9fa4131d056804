//! One watch for each kind in use, shared by all bundles. They carry metadata, and only wake.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::api::text::root_cause;
use crate::runtime::objects::{ObjectAddress, ServedKind};
use crate::runtime::{Key, Queue, retry, version_of};

pub struct SharedWatches {
    client: Client,
    state: Arc<Mutex<State>>,
}

struct State {
    queue: Queue,
    kinds: HashMap<Arc<ServedKind>, Watched>,
    /// What each BundleDeployment follows.
    followed: HashMap<Key, HashSet<ObjectAddress>>,
}

struct Watched {
    objects: HashMap<Key, Tracked>,
    is_broken: bool,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Tracked {
    followers: Vec<Key>,
    /// The highest version seen, a deletion's included.
    version: u64,
    /// Counts the times that it was seen to be gone, or events may have been missed.
    gaps: u64,
}

/// What the watch knows of an object at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WatchPosition {
    version: u64,
    gaps: u64,
}

impl WatchPosition {
    /// The mark was taken before the object was read at `version`.
    pub fn read_at(self, version: u64) -> Self {
        Self { version: self.version.max(version), ..self }
    }

    pub fn is_covered_by(self, earlier: Self) -> bool {
        self.gaps == earlier.gaps && self.version <= earlier.version
    }
}

impl SharedWatches {
    pub fn new(client: Client, queue: Queue) -> Self {
        Self { client, state: Arc::new(Mutex::new(State { queue, kinds: HashMap::new(), followed: HashMap::new() })) }
    }

    /// Wakes `follower` when an object changes. Call it before reading the object, so that no change is missed.
    /// `None` means that the watch does not work, and the object must be looked at from time to time.
    pub fn follow(&self, follower: &Key, place: &ObjectAddress) -> Option<WatchPosition> {
        let state = &mut *self.state.lock();
        let watched = state.kinds.entry(place.resource.clone()).or_insert_with(|| {
            let task = tokio::spawn(watch(self.client.clone(), place.resource.clone(), Arc::downgrade(&self.state)));
            Watched { objects: HashMap::new(), is_broken: false, _task: AbortOnDropHandle::new(task) }
        });
        let tracked = watched.objects.entry(Key::new(&place.namespace, &place.name)).or_default();
        if !tracked.followers.contains(follower) {
            tracked.followers.push(follower.clone());
            state.followed.entry(follower.clone()).or_default().insert(place.clone());
        }
        (!watched.is_broken).then_some(WatchPosition { version: tracked.version, gaps: tracked.gaps })
    }

    /// Stops following what `is_wanted` turns down. A watch ends with its last follower.
    pub fn retain(&self, follower: &Key, is_wanted: impl Fn(&ObjectAddress) -> bool) {
        let State { kinds, followed, .. } = &mut *self.state.lock();
        let Some(places) = followed.get_mut(follower) else { return };
        for place in places.extract_if(|place| !is_wanted(place)) {
            let (Some(watched), key) = (kinds.get_mut(&place.resource), Key::new(&place.namespace, &place.name)) else {
                continue;
            };
            watched.objects.entry(key.clone()).or_default().followers.retain(|other| other != follower);
            if watched.objects[&key].followers.is_empty() {
                watched.objects.remove(&key);
            }
            if watched.objects.is_empty() {
                kinds.remove(&place.resource);
            }
        }
        if places.is_empty() {
            followed.remove(follower);
        }
    }
}

async fn watch(client: Client, resource: Arc<ServedKind>, state: Weak<Mutex<State>>) {
    let ServedKind { group, version, kind, plural, .. } = (*resource).clone();
    let api: Api<PartialObjectMeta<DynamicObject>> =
        Api::all_with(client, &ApiResource { api_version: resource.api_version(), group, version, kind, plural });
    let mut failures = 0;
    loop {
        let mut events = watcher::watcher(api.clone(), watcher::Config::default()).boxed();
        let mut unlisted = HashSet::new();
        while let (Some(event), Some(state)) = (events.next().await, state.upgrade()) {
            let State { queue, kinds, .. } = &mut *state.lock();
            let Some(watched) = kinds.get_mut(&resource) else { return };
            let wake = |tracked: &Tracked| tracked.followers.iter().for_each(|follower| queue.wake(follower.clone()));
            match event {
                Ok(Event::Init) => unlisted = watched.objects.keys().cloned().collect(),
                Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) => {
                    unlisted.remove(&Key::of(&object));
                    if let Some(tracked) =
                        watched.objects.get_mut(&Key::of(&object)).filter(|t| t.version < version_of(&object))
                    {
                        tracked.version = version_of(&object);
                        wake(tracked);
                    }
                }
                Ok(Event::InitDone) => {
                    (watched.is_broken, failures) = (false, 0);
                    for (_, tracked) in watched.objects.iter_mut().filter(|(key, _)| unlisted.contains(*key)) {
                        tracked.gaps += 1;
                        wake(tracked);
                    }
                }
                Err(error) => {
                    tracing::debug!(kind = resource.kind, error = root_cause(&error), "watch failed");
                    // An expired version is routine. Anything else starts over with a list, which shows that it works again.
                    if !matches!(&error, watcher::Error::WatchError(status) if status.code == 410) {
                        if !std::mem::replace(&mut watched.is_broken, true) {
                            watched.objects.values().for_each(wake);
                        }
                        break;
                    }
                }
            }
        }
        failures += 1;
        tokio::time::sleep(retry::RECONCILE.delay(failures + 2, fastrand::u64(..))).await;
    }
}
