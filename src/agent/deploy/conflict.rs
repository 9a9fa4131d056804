//! What a bundle does when another has its objects or its release first, and wants them otherwise.

use std::collections::HashSet;

use crate::agent::apply::{Applier, PreparedObject, write_ahead};
use crate::agent::inventory::{InventoryWriter, OtherOwner};
use crate::agent::pass::Inputs;
use crate::api::{Entry, Failure, Inventory, Reason};
use crate::runtime::{describe, http_status};

/// Fails on a conflict, after getting in line for the objects that the others have.
pub async fn check_objects(
    applier: &Applier<'_>,
    inventory: &mut InventoryWriter,
    entries: &[Entry],
    objects: &[PreparedObject],
) -> Result<(), Failure> {
    let inputs = applier.inputs;
    let conflict = match write_ahead::check_no_conflict(inputs, entries) {
        Err(conflict) if conflict.reason == Reason::OwnershipConflict => conflict,
        other => return other,
    };
    let mut awaited = Vec::new();
    for object in objects.iter().filter(|object| !inputs.owners.of(&object.id).is_empty()) {
        if inventory.wanted().any(|entry| entry.is(&object.id)) {
            continue;
        }
        // An account that may not write an object must not be able to keep its owner from deleting it.
        let tried = inputs.client.dry_run_apply(&object.address, &object.manifest, applier.manager).await;
        if !tried.is_err_and(|error| http_status(&error) == 403 && describe(&error).contains(" cannot ")) {
            awaited.push(object.entry());
        }
    }
    give_up_what_others_await(inputs, inventory, entries);
    write_ahead::wait_in_line(inputs, inventory, awaited).await?;
    Err(conflict)
}

/// Two GitRepos that swap objects would otherwise each wait for the other. Nothing is pruned until this one is applied.
fn give_up_what_others_await(inputs: &Inputs<'_>, inventory: &mut Inventory, wanted: &[Entry]) {
    let wanted: HashSet<_> = wanted.iter().map(Entry::id).collect();
    for entry in inventory.entries.iter_mut().filter(|entry| !entry.stale && !entry.id().is_release()) {
        let id = entry.id();
        if !wanted.contains(&id) && inputs.owners.of(&id).iter().any(OtherOwner::wants_it) {
            entry.stale = true;
            inventory.applied_digest.clear();
        }
    }
}
