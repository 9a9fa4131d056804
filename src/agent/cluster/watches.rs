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
use crate::runtime::{Guarded, Key, Queue, retry, version_of, vitals};

type Metadata = Guarded<PartialObjectMeta<DynamicObject>>;

/// What a watch knows of an object at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WatchPosition {
    /// The highest version seen, a deletion's included.
    version: u64,
    /// This counts the lists that lacked the object, since its deletion may have been missed.
    gaps: u64,
}

impl WatchPosition {
    /// Moves a position that was taken before a read up to the version that was read.
    pub fn read_at(self, version: u64) -> Self {
        Self { version: self.version.max(version), ..self }
    }

    fn is_covered_by(self, earlier: Self) -> bool {
        self.gaps == earlier.gaps && self.version <= earlier.version
    }
}

pub struct SharedWatches {
    client: Client,
    state: Arc<Mutex<State>>,
}

struct State {
    queue: Queue,
    kinds: HashMap<Arc<ServedKind>, WatchedKind>,
    /// What each BundleDeployment follows.
    followed: HashMap<Key, HashSet<ObjectAddress>>,
}

struct WatchedKind {
    objects: HashMap<Key, FollowedObject>,
    is_broken: bool,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct FollowedObject {
    followers: Vec<Key>,
    position: WatchPosition,
}

impl SharedWatches {
    pub fn new(client: Client, queue: Queue) -> Self {
        let state = State { queue, kinds: HashMap::new(), followed: HashMap::new() };
        Self { client, state: Arc::new(Mutex::new(state)) }
    }

    /// Wakes `follower` when an object changes. Call it before reading the object, so that no change is missed.
    /// `None` means that the watch does not work, and the object must be looked at from time to time.
    pub fn follow(&self, follower: &Key, address: &ObjectAddress) -> Option<WatchPosition> {
        let state = &mut *self.state.lock();
        let kind = state.kinds.entry(address.resource.clone()).or_insert_with(|| self.start(&address.resource));
        let object = kind.objects.entry(Key::new(&address.namespace, &address.name)).or_default();
        if !object.followers.contains(follower) {
            object.followers.push(follower.clone());
            state.followed.entry(follower.clone()).or_default().insert(address.clone());
        }
        (!kind.is_broken).then_some(object.position)
    }

    /// Follows an object, and says whether nothing has happened to it since an earlier position.
    pub fn is_unchanged(&self, follower: &Key, address: &ObjectAddress, since: Option<WatchPosition>) -> bool {
        self.follow(follower, address).zip(since).is_some_and(|(now, since)| now.is_covered_by(since))
    }

    /// Stops following what `is_wanted` turns down. A watch ends with its last follower.
    pub fn retain(&self, follower: &Key, is_wanted: impl Fn(&ObjectAddress) -> bool) {
        let State { kinds, followed, .. } = &mut *self.state.lock();
        let Some(addresses) = followed.get_mut(follower) else { return };
        for address in addresses.extract_if(|address| !is_wanted(address)) {
            let Some(kind) = kinds.get_mut(&address.resource) else { continue };
            kind.unfollow(follower, &Key::new(&address.namespace, &address.name));
            if kind.objects.is_empty() {
                kinds.remove(&address.resource);
            }
        }
        if addresses.is_empty() {
            followed.remove(follower);
        }
    }

    fn start(&self, kind: &Arc<ServedKind>) -> WatchedKind {
        let task =
            vitals::spawn("a shared watch", watch(self.client.clone(), kind.clone(), Arc::downgrade(&self.state)));
        WatchedKind { objects: HashMap::new(), is_broken: false, _task: AbortOnDropHandle::new(task) }
    }
}

impl FollowedObject {
    fn wake_followers(&self, queue: &Queue) {
        for follower in &self.followers {
            queue.wake(follower.clone());
        }
    }
}

impl WatchedKind {
    fn unfollow(&mut self, follower: &Key, key: &Key) {
        let Some(object) = self.objects.get_mut(key) else { return };
        object.followers.retain(|other| other != follower);
        if object.followers.is_empty() {
            self.objects.remove(key);
        }
    }

    fn note_change(&mut self, changed: &Metadata, queue: &Queue) {
        let Some(object) = self.objects.get_mut(&Key::of(changed)) else { return };
        if object.position.version < version_of(changed) {
            object.position.version = version_of(changed);
            object.wake_followers(queue);
        }
    }

    fn note_list_done(&mut self, unlisted: &HashSet<Key>, queue: &Queue) {
        self.is_broken = false;
        for (_, object) in self.objects.iter_mut().filter(|(key, _)| unlisted.contains(*key)) {
            object.position.gaps += 1;
            object.wake_followers(queue);
        }
    }

    fn note_broken(&mut self, queue: &Queue) {
        if !self.is_broken {
            self.is_broken = true;
            for object in self.objects.values() {
                object.wake_followers(queue);
            }
        }
    }
}

fn metadata_api(client: Client, served: &ServedKind) -> Api<Metadata> {
    let ServedKind { group, version, kind, plural, .. } = served.clone();
    Api::all_with(client, &ApiResource { api_version: served.api_version(), group, version, kind, plural })
}

async fn watch(client: Client, served: Arc<ServedKind>, state: Weak<Mutex<State>>) {
    let api = metadata_api(client, &served);
    let mut failures = 0;
    loop {
        let mut events = watcher::watcher(api.clone(), watcher::Config::default()).boxed();
        let mut unlisted = HashSet::new();
        while let Some(event) = events.next().await {
            let Some(state) = state.upgrade() else { return };
            let State { queue, kinds, .. } = &mut *state.lock();
            let Some(kind) = kinds.get_mut(&served) else { return };
            match event {
                Ok(Event::Init) => unlisted = kind.objects.keys().cloned().collect(),
                Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) => {
                    unlisted.remove(&Key::of(&object));
                    kind.note_change(&object, queue);
                }
                Ok(Event::InitDone) => {
                    failures = 0;
                    kind.note_list_done(&unlisted, queue);
                }
                Err(error) => {
                    tracing::debug!(kind = served.kind, error = root_cause(&error), "watch failed");
                    // An expired version is routine. Anything else starts over with a list, which shows that it works.
                    if !matches!(&error, watcher::Error::WatchError(status) if status.code == 410) {
                        kind.note_broken(queue);
                        break;
                    }
                }
            }
        }
        failures += 1;
        tokio::time::sleep(retry::RECONCILE.delay(failures + 2, fastrand::u64(..))).await;
    }
}
