//! Takes over the UIDs that other bundles know.
//!
//! An heir may never get to apply an object that is handed over to it, and must be able to prune that all the same.
//! Data here includes what may own data, such as a StatefulSet or a database's custom resource.

use crate::agent::inventory::OtherOwner;
use crate::agent::pass::Inputs;
use crate::api::{Entry, Removal};
use crate::manifest::text_at;
use crate::render::keep::KeepSettings;
use crate::runtime::describe;

/// Takes the UIDs that other bundles pass on, and gives back those of data that they hold on to.
///
/// An entry whose object cannot be read keeps its UID until a later pass, which at worst spares that object.
pub async fn settle_inherited_uids(inputs: &Inputs<'_>, entries: &mut [Entry]) {
    for entry in entries {
        let owners = inputs.owners.of(&entry.id());
        if entry.id().may_own_data() {
            disclaim(entry, &owners);
        }
        // A bundle that is leaving is handed nothing.
        if inputs.spec.removal.is_none() && may_inherit(entry) {
            take_an_offered_uid(inputs, entry, &owners).await;
        }
    }
}

async fn take_an_offered_uid(inputs: &Inputs<'_>, entry: &mut Entry, owners: &[OtherOwner]) {
    let mut offers = offered_uids(entry, owners);
    if entry.uid.is_empty() {
        if let Some(uid) = offers.pop() {
            inherit(entry, uid);
        }
    } else if !offers.is_empty() {
        // One of the bundles has made the object again, and only the cluster can tell which.
        match live_uid(inputs, entry).await {
            Ok(Some(live)) if offers.contains(&live) => inherit(entry, live),
            Ok(_) => {}
            Err(error) => tracing::debug!(object = %entry.id(), "cannot read its UID: {}", describe(&error)),
        }
    }
}

fn inherit(entry: &mut Entry, uid: String) {
    entry.uid = uid;
    entry.uid_is_inherited = entry.id().may_own_data();
}

fn may_inherit(entry: &Entry) -> bool {
    let id = entry.id();
    if entry.stale {
        // Data passes on later than the workload that uses it, so the heir may have dropped both by then.
        return id.may_own_data() && entry.uid.is_empty() && !entry.hook;
    }
    // For a release, a hook or a Job, a UID also means that this bundle has run it.
    !(entry.hook || id.is_release() || id.is_job())
}

/// Keeps this bundle from pruning data that it has not applied, and that is another bundle's.
fn disclaim(data: &mut Entry, owners: &[OtherOwner]) {
    // A revert, a rollback or a change of options can call a handover off.
    if data.uid_is_inherited && owners.iter().any(holds_on_to_data) {
        data.uid.clear();
        data.uid_is_inherited = false;
    }
    // Another bundle may have made it since this one listed it.
    data.preexisting |= data.uid.is_empty() && owners.iter().any(|owner| !owner.entry.uid.is_empty());
}

fn offered_uids(entry: &Entry, owners: &[OtherOwner]) -> Vec<String> {
    if owners.iter().any(holds_on_to_data) {
        return Vec::new();
    }
    let uids = owners.iter().filter(|owner| passes_its_uid_on(owner)).map(|owner| owner.entry.uid.clone());
    uids.filter(|uid| !uid.is_empty() && *uid != entry.uid).collect()
}

fn holds_on_to_data(owner: &OtherOwner) -> bool {
    owner.entry.is_applied_data() && !passes_its_uid_on(owner)
}

/// A bundle can be told to keep its objects up to the last moment, so data passes on only when it would be pruned.
fn passes_its_uid_on(owner: &OtherOwner) -> bool {
    let spec = &owner.deployment.spec;
    let id = owner.entry.id();
    if owner.wants_it() || spec.removal == Some(Removal::Pending) {
        return !spec.options.keep_resources && !id.may_own_data();
    }
    !KeepSettings::of(spec).may_keep(&id)
}

pub async fn live_uid(inputs: &Inputs<'_>, entry: &Entry) -> kube::Result<Option<String>> {
    let found = inputs.client.find(&entry.id(), &entry.version).await?;
    Ok(found.map(|found| text_at(&found.live, "/metadata/uid").to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
    fn an_inherited_uid_is_forgotten_when_the_bundle_that_applied_the_data_wants_it_back() {
        let claim = |mut fields: serde_json::Value| {
            fields["kind"] = json!("PersistentVolumeClaim");
            fields
        };
        let inherited = || json!({"uid": "1", "uidIsInherited": true});
        let applied = || json!({"uid": "1"});
        for (own, others, expected) in [
            (inherited(), applied(), json!({"preexisting": true})),
            (inherited(), json!({"uid": "1", "stale": true}), inherited()),
            (inherited(), inherited(), inherited()),
            (inherited(), json!({}), inherited()),
            (applied(), applied(), applied()),
            (json!({}), applied(), json!({"preexisting": true})),
            (json!({}), json!({}), json!({})),
        ] {
            let mut entry: Entry = from_json(claim(own.clone()));
            disclaim(&mut entry, &[OtherOwner::sample(claim(others.clone()), &json!({}))]);
            assert_eq!(entry, from_json(claim(expected)), "{own} beside {others}");
        }
    }

    #[test]
    fn no_heir_passes_on_data_that_the_bundle_which_applied_it_wants() {
        let maker = || OtherOwner::sample(json!({"kind": "PersistentVolumeClaim", "uid": "1"}), &json!({}));
        let dropped = json!({"kind": "PersistentVolumeClaim", "uid": "1", "uidIsInherited": true, "stale": true});
        let heir = || OtherOwner::sample(dropped.clone(), &json!({}));
        let entry = from_json(json!({"kind": "PersistentVolumeClaim"}));
        assert_eq!(offered_uids(&entry, &[heir()]), ["1"]);
        assert_eq!(offered_uids(&entry, &[heir(), maker()]), [""; 0]);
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
            (json!({"group": "apps", "kind": "StatefulSet"}), json!({}), false),
            (json!({"group": "db.example.com", "kind": "Database"}), json!({}), false),
            (json!({"group": "db.example.com", "kind": "Database", "stale": true}), json!({}), true),
            (json!({"kind": "PersistentVolumeClaim", "stale": true}), json!({}), true),
            (json!({"kind": "PersistentVolumeClaim", "stale": true}), json!({"rollback": true}), false),
            (json!({"kind": "PersistentVolumeClaim"}), json!({"removal": "Pending"}), false),
            (json!({"kind": "PersistentVolumeClaim"}), json!({"removal": "Approved"}), true),
        ] {
            assert_eq!(passes_its_uid_on(&OtherOwner::sample(entry.clone(), &spec)), expected, "{entry} {spec}");
        }
    }
}
