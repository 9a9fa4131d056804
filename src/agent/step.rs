//! What a pass is to do.

use crate::api::{DeploymentSpec, Inventory, Removal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing may change yet, for this reason.
    Wait(&'static str),
    Remove,
    /// The pass applies the wanted digest, and then maintains it.
    Deploy,
    /// The pass prunes, checks health and corrects drift.
    Maintain,
}

/// `values_from_digest` speaks of the `valuesFrom` data as it is now.
pub fn next_step(spec: &DeploymentSpec, inventory: &Inventory, values_from_digest: &str) -> Step {
    if let Some(removal) = spec.removal {
        let may_remove = !spec.paused && removal != Removal::Pending;
        return if may_remove { Step::Remove } else { Step::Wait("it waits to be removed") };
    }
    let is_applied = inventory.applied_digest == spec.digest && inventory.values_from_digest == values_from_digest;
    if is_applied {
        Step::Maintain
    } else if spec.paused {
        Step::Wait("it is paused, with a change still to apply")
    } else {
        Step::Deploy
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn a_pause_stops_every_change_and_a_removal_needs_approval() {
        let inventory = from_json(json!({"appliedDigest": "old", "valuesFromDigest": "same"}));
        let paused = Step::Wait("it is paused, with a change still to apply");
        let unapproved = Step::Wait("it waits to be removed");
        for (mut spec, values_from, expected) in [
            (json!({"digest": "old"}), "same", Step::Maintain),
            (json!({"digest": "old", "paused": true}), "same", Step::Maintain),
            (json!({"digest": "old"}), "edited", Step::Deploy),
            (json!({"digest": "new"}), "same", Step::Deploy),
            (json!({"digest": "new", "paused": true}), "same", paused),
            (json!({"digest": "new", "removal": "Pending"}), "same", unapproved),
            (json!({"removal": "Approved", "paused": true}), "same", unapproved),
            (json!({"removal": "Approved"}), "same", Step::Remove),
            (json!({"removal": "BestEffort"}), "same", Step::Remove),
        ] {
            spec["route"] = json!("Local");
            assert_eq!(next_step(&from_json(spec.clone()), &inventory, values_from), expected, "{spec}");
        }
    }
}
