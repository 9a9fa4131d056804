//! Records objects before they are applied, so that whatever is applied can be found again.

use std::collections::HashMap;

use super::inherit::settle_inherited_uids;
use super::preexisting::mark_preexisting;
use super::prepare::PreparedObject;
use crate::agent::inventory::{InventoryWriter, handover};
use crate::agent::pass::{Inputs, all_or_first};
use crate::api::text::clip;
use crate::api::{Entry, Failure, Inventory, ObjectId, Sequence};

const MAX_WARNINGS: usize = 10;
const MAX_WARNING_BYTES: usize = 500;

/// What a deploy is about to put on the cluster.
#[derive(Default)]
pub struct Intent<'a> {
    pub objects: &'a [Entry],
    pub release: Option<Entry>,
    /// An earlier Helm release had these objects. The inventory takes them in, so that the unwanted ones get pruned.
    pub inherited: Vec<Entry>,
    /// A mark says that these objects are neither applied nor pruned, so the inventory lets go of them.
    pub skipped: Vec<ObjectId>,
    pub sequence: Sequence,
    pub warnings: Vec<String>,
}

pub fn entries_of(objects: &[PreparedObject]) -> Vec<Entry> {
    objects.iter().map(PreparedObject::entry).collect()
}

/// Fails if another bundle has one of the objects and wants it otherwise.
pub fn check_no_conflict(inputs: &Inputs<'_>, wanted: &[Entry]) -> Result<(), Failure> {
    with_shared_marked(inputs, wanted).map(drop)
}

fn with_shared_marked(inputs: &Inputs<'_>, wanted: &[Entry]) -> Result<Vec<Entry>, Failure> {
    let is_outdated = inputs.owners.is_own_pass_outdated();
    let mark_one = |entry: &Entry| {
        let others = inputs.owners.of(&entry.id());
        handover::check_safe(inputs.spec, entry, &others, is_outdated)?;
        Ok(Entry { shared: handover::is_shared(inputs.spec, entry, &others)?, ..entry.clone() })
    };
    all_or_first(wanted.iter().map(mark_one).collect())
}

pub async fn record(inputs: &Inputs<'_>, inventory: &mut InventoryWriter, intent: Intent<'_>) -> Result<(), Failure> {
    let _ownership = inputs.cluster.ownership.lock(intent.objects.iter().chain(&intent.release).map(Entry::id)).await;
    let mut wanted = with_shared_marked(inputs, intent.objects)?;
    mark_preexisting(inputs, &mut wanted, &inventory.entries).await;
    wanted.extend(intent.release);
    let mut known = [intent.inherited, std::mem::take(&mut inventory.entries)].concat();
    known.retain(|entry| !intent.skipped.contains(&entry.id()));
    inventory.entries = merge(wanted, known);
    for entry in inventory.entries.iter_mut().filter(|entry| entry.uid.is_empty()) {
        if let Some(completed) = completed_elsewhere(inputs, &entry.id(), &entry.hash) {
            entry.uid = completed.uid;
            entry.succeeded = completed.succeeded;
        }
    }
    settle_inherited_uids(inputs, &mut inventory.entries).await;
    begin_sequence(inventory, intent.sequence);
    note_warnings(inventory, &intent.warnings);
    inventory.recorded_digest.clone_from(&inputs.spec.digest);
    inventory.applied_digest.clear();
    inventory.store().await?;

    // That write may have shown that this pass is outdated.
    let is_outdated = inputs.owners.is_own_pass_outdated();
    for entry in intent.objects {
        handover::check_safe(inputs.spec, entry, &inputs.owners.of(&entry.id()), is_outdated)?;
    }
    Ok(())
}

/// Another bundle's entry for the same Job, if that has seen it complete. The Job itself may have gone since.
pub fn completed_elsewhere(inputs: &Inputs<'_>, id: &ObjectId, hash: &str) -> Option<Entry> {
    if !id.is_job() {
        return None;
    }
    let mut entries = inputs.owners.of(id).into_iter().map(|owner| owner.entry);
    entries.find(|entry| entry.hash == hash && entry.succeeded == Some(true))
}

pub fn note_warnings(inventory: &mut Inventory, warnings: &[String]) {
    inventory.warnings = warnings.iter().take(MAX_WARNINGS).map(|warning| clip(warning, MAX_WARNING_BYTES)).collect();
}

/// The hooks of another revision are forgotten, but for those of a release that is still on its way out.
fn begin_sequence(inventory: &mut Inventory, sequence: Sequence) {
    let is_same_revision = inventory.sequence.revision == sequence.revision;
    let has_leaving_release = inventory.entries.iter().any(|entry| entry.stale && entry.id().is_release());
    inventory.hooks.retain(|run| if run.event.is_deletion() { has_leaving_release } else { is_same_revision });
    inventory.sequence = sequence;
}

/// Lists, behind their owners, the objects that this bundle is waiting for. They are then handed over and not deleted.
pub async fn wait_in_line(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    mut wanted: Vec<Entry>,
) -> Result<(), Failure> {
    let _ownership = inputs.cluster.ownership.lock(wanted.iter().map(Entry::id)).await;
    mark_preexisting(inputs, &mut wanted, &inventory.entries).await;
    for entry in wanted {
        let id = entry.id();
        match inventory.entries.iter_mut().find(|listed| listed.is(&id)) {
            Some(listed) if !listed.stale => continue,
            Some(listed) => {
                let Entry { uid, uid_is_inherited, preexisting, .. } = listed.clone();
                *listed = Entry { shared: true, uid, uid_is_inherited, preexisting, ..entry };
            }
            None => inventory.entries.push(Entry { shared: true, ..entry }),
        }
        // The inventory is no longer that of the digest which was applied last.
        inventory.applied_digest.clear();
    }
    settle_inherited_uids(inputs, &mut inventory.entries).await;
    inventory.store().await
}

/// The wanted entries keep what is known of their objects, and all other known entries become stale.
fn merge(mut wanted: Vec<Entry>, known: Vec<Entry>) -> Vec<Entry> {
    let mut known: HashMap<ObjectId, Entry> = known.into_iter().map(|entry| (entry.id(), entry)).collect();
    for entry in &mut wanted {
        let Some(earlier) = known.remove(&entry.id()) else { continue };
        entry.uid = earlier.uid;
        entry.uid_is_inherited = earlier.uid_is_inherited;
        entry.preexisting |= earlier.preexisting;
        entry.ignored = earlier.ignored;
        if earlier.hash == entry.hash {
            entry.succeeded = earlier.succeeded;
            entry.not_run |= earlier.not_run;
        }
    }
    let mut stale: Vec<_> = known.into_values().map(|entry| Entry { stale: true, ..entry }).collect();
    stale.sort_by_key(Entry::id);
    [wanted, stale].concat()
}

/// Notes what git says for the ignored fields of objects that have been applied as they are here.
pub fn note_ignored<'a>(entries: &mut [Entry], objects: impl Iterator<Item = &'a PreparedObject>) {
    let objects: HashMap<_, _> = objects.map(|object| (&object.id, object)).collect();
    for entry in entries {
        if let Some(object) = objects.get(&entry.id()).filter(|object| object.hash == entry.hash) {
            entry.ignored.clone_from(&object.ignored);
        }
    }
}

/// Notes the UIDs of applied objects. A Job with a new UID has not ended yet.
pub fn note_uids(entries: &mut [Entry], uids: &HashMap<ObjectId, String>) {
    for entry in entries {
        let Some(uid) = uids.get(&entry.id()) else { continue };
        if *uid != entry.uid {
            entry.succeeded = None;
            entry.not_run = false;
        }
        entry.note_applied(uid);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::to_json;
    use crate::testing::from_json;

    #[test]
    fn no_entry_is_lost_and_only_an_unchanged_job_keeps_its_result() {
        let known = json!([
            {"name": "dropped", "uid": "1", "hash": "a"},
            {"name": "same", "uid": "2", "hash": "a", "succeeded": true},
            {"name": "changed", "uid": "3", "hash": "a", "succeeded": true},
            {"name": "back", "uid": "4", "hash": "a", "stale": true},
        ]);
        let wanted = json!([
            {"name": "same", "hash": "a"}, {"name": "changed", "hash": "b"}, {"name": "back", "hash": "a"}, {"name": "new"},
        ]);
        let expected = json!([
            {"name": "same", "uid": "2", "hash": "a", "succeeded": true},
            {"name": "changed", "uid": "3", "hash": "b"},
            {"name": "back", "uid": "4", "hash": "a"},
            {"name": "new"},
            {"name": "dropped", "uid": "1", "hash": "a", "stale": true},
        ]);
        assert_eq!(to_json(&merge(from_json(wanted), from_json(known))), expected);
    }
}
