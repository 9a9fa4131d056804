//! Notes the data that a bundle finds in place.
//!
//! Without a UID, pruning goes by an object's field manager. All bundles share that, so it cannot tell who made the object.

use std::collections::HashSet;

use super::inherit::live_uid;
use crate::agent::pass::{Inputs, concurrently};
use crate::api::{Entry, ObjectId};

/// Looks only at the wanted entries that are not listed yet.
pub async fn mark_preexisting(inputs: &Inputs<'_>, wanted: &mut [Entry], listed: &[Entry]) {
    let listed: HashSet<_> = listed.iter().map(Entry::id).filter(ObjectId::holds_data).collect();
    let new_data = wanted.iter_mut().filter(|entry| entry.id().holds_data() && !listed.contains(&entry.id()));
    concurrently(new_data.map(|entry| mark(inputs, entry)).collect()).await;
}

async fn mark(inputs: &Inputs<'_>, entry: &mut Entry) {
    let is_surely_absent = matches!(live_uid(inputs, entry).await, Ok(None));
    // A bundle that has it first may be just about to make it.
    entry.preexisting = !is_surely_absent || !inputs.owners.of(&entry.id()).is_empty();
}
