//! Takes over the UIDs that other bundles know.
//!
//! An heir may never get to apply an object that is handed over to it, and must be able to prune that all the same.

use serde_json::json;

use crate::agent::inventory::OtherOwner;
use crate::agent::pass::Inputs;
use crate::api::{Entry, Removal};
use crate::manifest::text_at;
use crate::render::keep::why_kept;
use crate::runtime::describe;

/// An entry whose object cannot be read keeps its UID until a later pass, which at worst spares that object.
pub async fn inherit_uids(inputs: &Inputs<'_>, entries: &mut [Entry]) {
    for entry in entries.iter_mut().filter(|entry| entry.id().holds_data()) {
        disclaim(entry, &inputs.owners.of(&entry.id()));
    }
    if inputs.spec.removal.is_some() {
        return;
    }
    for entry in entries.iter_mut().filter(|entry| may_inherit(entry)) {
        let mut others = other_uids(inputs, entry);
        if entry.uid.is_empty() {
            entry.uid = others.pop().unwrap_or_default();
        } else if !others.is_empty() {
            // One of the bundles has made the object again, and only the cluster can tell which.
            match live_uid(inputs, entry).await {
                Ok(Some(live)) if others.contains(&live) => entry.uid = live,
                Ok(_) => {}
                Err(error) => tracing::debug!(object = %entry.id(), "cannot read its UID: {}", describe(&error)),
            }
        }
    }
}

fn may_inherit(entry: &Entry) -> bool {
    let id = entry.id();
    if entry.stale {
        // Data passes on later than the workload that uses it, and only the bundle that has both can prune it.
        return id.holds_data() && entry.uid.is_empty() && !entry.hook;
    }
    // For a release, a hook or a Job, a UID also means that this bundle has run it.
    !(entry.hook || id.is_release() || id.is_job())
}

/// Keeps this bundle from pruning data that it has not applied, and that is another bundle's.
fn disclaim(data: &mut Entry, owners: &[OtherOwner]) {
    let knows_its_uid = |owner: &OtherOwner| !owner.entry.uid.is_empty();
    // Another bundle may have made it since this one listed it.
    data.preexisting |= data.uid.is_empty() && owners.iter().any(knows_its_uid);
}

fn other_uids(inputs: &Inputs<'_>, entry: &Entry) -> Vec<String> {
    let owners = inputs.owners.of(&entry.id()).into_iter();
    let uids = owners.filter(passes_its_uid_on).map(|owner| owner.entry.uid);
    uids.filter(|uid| !uid.is_empty() && *uid != entry.uid).collect()
}

/// A bundle can be told to keep its objects up to the last moment, so data passes on only when it would be pruned.
fn passes_its_uid_on(owner: &OtherOwner) -> bool {
    let spec = &owner.deployment.spec;
    let id = owner.entry.id();
    let holds_data = id.holds_data();
    if owner.wants_it() || spec.removal == Some(Removal::Pending) {
        return !spec.options.keep_resources && !holds_data;
    }
    // The heir sees the object's own marks for itself, but not this bundle's options.
    let is_kept_by_options = why_kept(&id, &json!({}), &spec.options).is_some();
    !(is_kept_by_options || (holds_data && spec.rollback))
}

pub async fn live_uid(inputs: &Inputs<'_>, entry: &Entry) -> kube::Result<Option<String>> {
    let Some(address) = inputs.client.locate(&entry.id(), &entry.version).await? else { return Ok(None) };
    let live = inputs.client.get(&address).await?;
    Ok(live.map(|live| text_at(&live, "/metadata/uid").to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::from_json;

    #[test]
    fn an_entry_that_has_left_its_bundle_inherits_only_data_that_it_has_no_uid_for() {
        for (entry, expected) in [
            (json!({"kind": "Service"}), true),
            (json!({"kind": "Service", "stale": true}), false),
            (json!({"kind": "PersistentVolumeClaim", "stale": true}), true),
            (json!({"kind": "PersistentVolumeClaim", "stale": true, "uid": "earlier"}), false),
        ] {
            assert_eq!(may_inherit(&from_json(entry.clone())), expected, "{entry}");
        }
    }

    #[test]
    fn what_may_yet_be_kept_is_not_passed_on() {
        let keeps = || json!({"options": {"keepResources": true}});
        let dropped_crd =
            || json!({"group": "apiextensions.k8s.io", "kind": "CustomResourceDefinition", "stale": true});
        for (entry, spec, expected) in [
            (dropped_crd(), json!({}), false),
            (dropped_crd(), json!({"options": {"deleteCRDResources": true}}), true),
            (json!({"kind": "Service"}), json!({}), true),
            (json!({"kind": "Service"}), keeps(), false),
            (json!({"kind": "Service", "stale": true}), keeps(), true),
            (json!({"kind": "Service", "stale": true}), json!({"options": {"prune": false}}), false),
            (json!({"kind": "PersistentVolumeClaim"}), json!({}), false),
            (json!({"kind": "PersistentVolumeClaim", "stale": true}), json!({}), true),
            (json!({"kind": "PersistentVolumeClaim", "stale": true}), json!({"rollback": true}), false),
            (json!({"kind": "PersistentVolumeClaim"}), json!({"removal": "Pending"}), false),
            (json!({"kind": "PersistentVolumeClaim"}), json!({"removal": "Approved"}), true),
        ] {
            assert_eq!(passes_its_uid_on(&OtherOwner::sample(entry.clone(), &spec)), expected, "{entry} {spec}");
        }
    }
}
