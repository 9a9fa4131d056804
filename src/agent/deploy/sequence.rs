//! Where in its hooks and waves a deploy begins.

use crate::agent::apply::PreparedObject;
use crate::api::{DeploymentSpec, Inventory, Sequence, digest};

/// Carries on with the stored sequence if that is of this revision, and otherwise starts a new one.
pub fn resume(spec: &DeploymentSpec, inventory: &Inventory, values_from_digest: &str) -> Sequence {
    let revision = digest(&(&spec.digest, values_from_digest));
    if inventory.sequence.revision == revision && (inventory.sequence.was_applied || !spec.skip_hooks) {
        return inventory.sequence.clone();
    }
    // An earlier release of Towline stored no sequence, and what it deployed must run no hook now.
    let was_applied = inventory.applied_digest == spec.digest && inventory.values_from_digest == values_from_digest;
    Sequence { revision, was_applied: was_applied || spec.skip_hooks, ..Sequence::default() }
}

/// Whether an object is a Job that a rollback without hooks keeps from running.
pub fn is_job_to_skip(spec: &DeploymentSpec, inventory: &Inventory, object: &PreparedObject) -> bool {
    if !object.id.is_job() {
        return false;
    }
    match inventory.entries.iter().find(|entry| entry.is(&object.id) && entry.hash == object.hash) {
        Some(entry) => entry.not_run || (spec.skip_hooks && entry.uid.is_empty()),
        None => spec.skip_hooks,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn a_revision_that_is_deployed_already_needs_no_hook() {
        let inventory = from_json(json!({"appliedDigest": "one", "valuesFromDigest": "same"}));
        for (digest, values_from, was_applied) in
            [("one", "same", true), ("two", "same", false), ("one", "edited", false)]
        {
            let spec = from_json(json!({"route": "Local", "digest": digest}));
            assert_eq!(resume(&spec, &inventory, values_from).was_applied, was_applied, "{digest} {values_from}");
        }
    }
}
