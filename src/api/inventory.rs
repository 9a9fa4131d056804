//! What a BundleDeployment has put on its cluster.

use std::collections::HashSet;
use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::packing::{MAX_UNPACKED_BYTES, pack, unpack};
use super::{Failure, HookRun, ObjectId, Reason, Sequence, is_default};

/// Entries whose JSON is longer than this are stored packed.
const MAX_PLAIN_ENTRIES_BYTES: usize = 600_000;
/// This leaves room for the rest of the object within the 1.5 MiB that etcd takes.
const MAX_PACKED_ENTRIES_BYTES: usize = 1_300_000;
/// What a UID adds to an entry, rounded up.
const PLAIN_UID_BYTES: usize = 48;
const PACKED_UID_BYTES: usize = 36;

/// The UID in the entry of a Job that had completed before a restore. Backup tools leave such Jobs out.
pub const LEFT_OUT_OF_BACKUP: &str = "left-out-of-backup";
/// The one `activity` that comes before a digest is recorded.
pub const WAITING_FOR_HELM: &str = "waiting for other Helm releases to end; see agent.maxConcurrentHelm";

/// A write-ahead log of what is on the cluster.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// The digest whose objects are all listed.
    pub recorded_digest: String,
    /// The digest that was applied in full. Unset while a deploy is under way.
    pub applied_digest: String,
    /// The `forceSyncGeneration` that every object was last applied for.
    pub force_sync_generation: i64,
    /// A digest of the `valuesFrom` data that it was applied with.
    pub values_from_digest: String,
    /// What Helm is waiting for, while it runs for `recordedDigest`.
    pub activity: String,
    /// What the recorded revision asks for and does not get.
    pub warnings: Vec<String>,
    /// How far its hooks and waves have got.
    pub sequence: Sequence,
    /// The hooks that have been started for it, in order.
    pub hooks: Vec<HookRun>,
    #[serde_with(skip_apply)]
    #[serde(flatten, serialize_with = "write_entries", deserialize_with = "read_entries")]
    #[schemars(with = "StoredEntries")]
    pub entries: Vec<Entry>,
}

impl Inventory {
    /// Refuses entries that would not fit even packed, once each of them has its UID.
    /// The wanted ones get only half of the room, so that one commit can replace them all.
    pub fn check_size(&self) -> Result<(), Failure> {
        let all: Vec<_> = self.entries.iter().collect();
        let wanted: Vec<_> = self.entries.iter().filter(|entry| !entry.stale).collect();
        let problem = if let Some(limit) = exceeded_limit(&wanted, 2)? {
            format!("the inventory of {} objects is past its limit of {limit}; split the bundle", wanted.len())
        } else if let Some(limit) = exceeded_limit(&all, 1)? {
            let count = all.len() - wanted.len();
            format!("with the {count} objects that wait to be pruned, the inventory is past its limit of {limit}")
        } else {
            return Ok(());
        };
        Err(Failure::permanent(Reason::LimitExceeded, problem))
    }
}

/// Names the limit that these entries are past, if the room must hold them `copies` times.
fn exceeded_limit(entries: &[&Entry], copies: usize) -> io::Result<Option<String>> {
    let json = serde_json::to_vec(entries)?;
    if json.len() <= MAX_PLAIN_ENTRIES_BYTES {
        return Ok(None);
    }
    let missing_uids = entries.iter().filter(|entry| entry.uid.is_empty()).count();
    let unpacked_room = MAX_UNPACKED_BYTES / copies;
    if json.len() + missing_uids * PLAIN_UID_BYTES > unpacked_room {
        return Ok(Some(format!("{unpacked_room} bytes")));
    }
    let packed_room = MAX_PACKED_ENTRIES_BYTES / copies;
    let packed_size = pack(&json)?.len() + missing_uids * PACKED_UID_BYTES;
    Ok((packed_size > packed_room).then(|| format!("{packed_room} bytes when packed")))
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StoredEntries {
    /// The objects, and Helm releases as kind `Release` of group `helm.sh`.
    entries: Vec<Entry>,
    /// Takes the place of `entries` when they are many: base64 of their JSON, compressed with zstd.
    packed_entries: String,
}

fn write_entries<S: Serializer>(entries: &[Entry], serializer: S) -> Result<S::Ok, S::Error> {
    let json = serde_json::to_vec(entries).map_err(ser::Error::custom)?;
    let mut stored = StoredEntries::default();
    if json.len() > MAX_PLAIN_ENTRIES_BYTES {
        stored.packed_entries = pack(&json).map_err(ser::Error::custom)?;
    } else {
        stored.entries = entries.to_vec();
    }
    stored.serialize(serializer)
}

/// An older agent may have written `entries` beside packed ones. No entry of either form may be lost.
fn read_entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Entry>, D::Error> {
    let StoredEntries { mut entries, packed_entries } = StoredEntries::deserialize(deserializer)?;
    if !packed_entries.is_empty() {
        let unpacked: Vec<Entry> = unpack(&packed_entries).map_err(de::Error::custom)?;
        let known: HashSet<_> = entries.iter().map(Entry::id).collect();
        entries.extend(unpacked.into_iter().filter(|entry| !known.contains(&entry.id())));
    }
    Ok(entries)
}

/// One object on the cluster.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its API group.
    pub group: String,
    /// The version that it was applied at. It is no part of its identity.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID, once this bundle has applied it, or one that may hand it over has.
    pub uid: String,
    /// The UID of this data came from another bundle. It is forgotten if that one, while it lists the data, may keep it.
    pub uid_is_inherited: bool,
    /// A digest of its manifest.
    pub hash: String,
    /// Another bundle had it first.
    pub shared: bool,
    /// It may own data, and this bundle may not have made it, so it is pruned only once its UID is known.
    pub preexisting: bool,
    /// It has left this bundle, and waits to be pruned or handed over.
    pub stale: bool,
    /// It is a hook, so its health and drift are not followed.
    pub hook: bool,
    /// Its wave. Higher waves are pruned first.
    pub wave: i32,
    /// A digest of what git said for each field that `comparePatches` ignores.
    pub ignored: Vec<String>,
    /// For a Job that has ended, whether it succeeded. This outlasts a Job with a time to live.
    pub succeeded: Option<bool>,
    /// It is a Job that a rollback without hooks left out. It is not run until its manifest changes.
    pub not_run: bool,
}

impl Entry {
    pub fn new(id: ObjectId, version: &str) -> Self {
        let ObjectId { group, kind, namespace, name } = id;
        Self { group, version: version.to_owned(), kind, namespace, name, ..Self::default() }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, &self.namespace, &self.name)
    }

    /// Whether its health and drift count.
    pub fn is_followed(&self) -> bool {
        !self.stale && !self.hook && !self.not_run
    }

    /// Whether it may own data, and this bundle has applied it itself.
    pub fn is_applied_data(&self) -> bool {
        !self.uid.is_empty() && !self.uid_is_inherited && self.id().may_own_data()
    }

    /// Notes the UID of an object that this bundle has just applied.
    pub fn note_applied(&mut self, uid: &str) {
        uid.clone_into(&mut self.uid);
        self.uid_is_inherited = false;
    }

    pub fn is(&self, id: &ObjectId) -> bool {
        self.name == id.name && self.namespace == id.namespace && id.is(&self.group, &self.kind)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{digest, sha256, to_json};
    use crate::testing::{assert_has, from_json};

    fn inventory_of(count: usize) -> Inventory {
        let mut inventory = Inventory { recorded_digest: "d".into(), ..Inventory::default() };
        for number in 0..count {
            let id = ObjectId::new("", "ConfigMap", "shop", &format!("{number:0>246}"));
            inventory.entries.push(Entry { hash: digest(&number), ..Entry::new(id, "v1") });
        }
        inventory
    }

    #[test]
    fn only_a_large_inventory_is_packed_and_each_reads_back() {
        for (count, form) in [(1, "entries"), (1000, "entries"), (4500, "packedEntries")] {
            let inventory = inventory_of(count);
            let stored = to_json(&inventory);
            assert_eq!(stored, json!({"recordedDigest": "d", form: stored[form]}));
            assert_eq!(from_json::<Inventory>(stored), inventory);
            inventory.check_size().unwrap();
        }
        assert_eq!(to_json(&Inventory::default()), json!({}));
    }

    #[test]
    fn no_entry_is_lost_whatever_the_stored_form() {
        let large = inventory_of(3000);
        assert_eq!(from_json::<Inventory>(json!({"entries": large.entries})).entries, large.entries);
        let mut both = to_json(&large);
        both["entries"] = json!([large.entries[0], {"name": "other"}]);
        assert_eq!(from_json::<Inventory>(both).entries.len(), 3001);
        assert!(serde_json::from_value::<Inventory>(json!({"packedEntries": "AAAA"})).is_err());
    }

    #[test]
    fn an_inventory_that_passes_still_fits_with_its_uids() {
        let mut inventory = inventory_of(5000);
        let packed_size = |inventory: &Inventory| to_json(inventory)["packedEntries"].as_str().unwrap().len();
        let allowed = packed_size(&inventory) + inventory.entries.len() * PACKED_UID_BYTES;
        for entry in &mut inventory.entries {
            let hex = sha256(&[entry.name.as_bytes()]);
            entry.uid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-");
        }
        assert!(packed_size(&inventory) <= allowed, "{} > {allowed}", packed_size(&inventory));
    }

    #[test]
    fn an_inventory_must_leave_room_for_its_successor() {
        let mut inventory = inventory_of(18_000);
        let failure = inventory.check_size().unwrap_err();
        assert!(failure.reason == Reason::LimitExceeded && !failure.retry);
        assert_has(&failure.message, &["limit of 650000 bytes"]);

        for entry in &mut inventory.entries[9000..] {
            entry.stale = true;
        }
        inventory.check_size().unwrap();
    }
}
