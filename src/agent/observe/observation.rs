//! What was last seen of each object.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::drift::{self, Drift};
use crate::agent::cluster::WatchPosition;
use crate::agent::health::{self, Health};
use crate::agent::pass::Inputs;
use crate::api::{Entry, ObjectId};
use crate::manifest::text_at;
use crate::runtime::objects::ObjectAddress;
use crate::runtime::quick_hash;

#[derive(Clone, Debug)]
pub struct Observation {
    /// An object whose kind is gone has none.
    pub address: Option<ObjectAddress>,
    /// The hash of the manifest that the object was compared with.
    pub manifest_hash: String,
    pub health: Health,
    pub drift: Option<Drift>,
    /// Without one, no watch will tell of a change, and the object must be looked at from time to time.
    pub position: Option<WatchPosition>,
    /// A hash of the live object but for its status. While that stays the same, so does `drift`.
    pub live_hash: Option<u64>,
    /// This is the storage class of a pending claim that no pod has asked for, until the class has been looked at.
    pub unasked_class: Option<String>,
}

impl Observation {
    /// Judges an object's health, and leaves its drift to the caller. `position` is from before it was read.
    pub fn of(
        inputs: &Inputs<'_>,
        address: &ObjectAddress,
        manifest_hash: &str,
        live: &Value,
        position: Option<WatchPosition>,
    ) -> Self {
        let version = text_at(live, "/metadata/resourceVersion").parse().unwrap_or(0);
        // A pending pod turns from unscheduled to failed with no event.
        let changes_with_time = live["kind"] == "Pod" && live["status"]["phase"] == "Pending";
        Self {
            address: Some(address.clone()),
            manifest_hash: manifest_hash.to_owned(),
            health: health::judge(live, &inputs.spec.options.ignore.conditions, jiff::Timestamp::now()),
            drift: None,
            unasked_class: unasked_class(live),
            position: if changes_with_time { None } else { position.map(|position| position.read_at(version)) },
            live_hash: Some(quick_hash(&drift::comparable(live, &address.id(), &[]))),
        }
    }
}

fn unasked_class(live: &Value) -> Option<String> {
    let is_pending_claim = live["kind"] == "PersistentVolumeClaim" && live["status"]["phase"] == "Pending";
    let is_asked_for = !live["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null()
        || !text_at(live, "/spec/volumeName").is_empty();
    let class = text_at(live, "/spec/storageClassName");
    (is_pending_claim && !is_asked_for && !class.is_empty()).then(|| class.to_owned())
}

/// How some objects are doing together, the worst first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Failed(String),
    Missing(ObjectId),
    InProgress(String),
    Healthy,
}

#[derive(Default)]
pub struct Observations(HashMap<ObjectId, Observation>);

impl Observations {
    pub fn get(&self, id: &ObjectId) -> Option<&Observation> {
        self.0.get(id)
    }

    /// What was last seen of an object, if it was compared with this manifest and nothing has happened to it since.
    pub fn current(&self, inputs: &Inputs<'_>, id: &ObjectId, manifest_hash: &str) -> Option<&Observation> {
        let seen = self.0.get(id)?;
        let is_unchanged = inputs.follow_and_is_unchanged(seen.address.as_ref()?, seen.position);
        (is_unchanged && seen.manifest_hash == manifest_hash).then_some(seen)
    }

    pub fn standing<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Standing {
        let standing_of = |id: ObjectId| match self.0.get(&id) {
            None => Standing::InProgress(format!("{id} is being looked at")),
            Some(seen) if seen.drift == Some(Drift::Missing) => Standing::Missing(id),
            Some(seen) => match &seen.health {
                Health::Failed(why) => Standing::Failed(format!("{id}: {why}")),
                Health::InProgress(why) => Standing::InProgress(format!("{id}: {why}")),
                Health::Current => Standing::Healthy,
            },
        };
        entries.map(Entry::id).map(standing_of).min().unwrap_or(Standing::Healthy)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ObjectId, &Observation)> {
        self.0.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Observation> {
        self.0.values_mut()
    }

    pub fn addresses(&self) -> impl Iterator<Item = &ObjectAddress> {
        self.0.values().filter_map(|seen| seen.address.as_ref())
    }

    pub fn insert(&mut self, id: ObjectId, seen: Observation) {
        self.0.insert(id, seen);
    }

    pub fn forget(&mut self, id: &ObjectId) {
        self.0.remove(id);
    }

    pub fn keep_only(&mut self, wanted: &HashSet<ObjectId>) {
        self.0.retain(|id, _| wanted.contains(id));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
