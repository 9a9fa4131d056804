//! Whether an object may be deleted. This is the rule behind "never a wrong deletion", and it touches no cluster.

use std::collections::HashSet;

use serde_json::Value;

use crate::agent::helm::keep_marker;
use crate::agent::inventory::OtherOwner;
use crate::api::{DeploymentSpec, Entry, ObjectId, Options};
use crate::manifest::{list_at, text_at};
use crate::render::helm_marks::is_part_of;
use crate::render::keep::{KeepSettings, Kept, why_kept};
use crate::runtime::Key;
use crate::runtime::objects::MANAGER;

/// What holds for every entry of one bundle.
pub struct PruneRules<'a> {
    pub git_repo: Key,
    pub options: &'a Options,
    pub keep_settings: KeepSettings,
    /// The UIDs of the objects that the bundle still wants.
    pub wanted_uids: HashSet<String>,
    /// The names of the Helm releases that the bundle lists.
    pub releases: Vec<String>,
    /// Those of the releases that the bundle no longer wants.
    pub leaving_releases: Vec<ObjectId>,
}

impl<'a> PruneRules<'a> {
    pub fn of(spec: &'a DeploymentSpec, entries: &[Entry]) -> Self {
        let wanted = entries.iter().filter(|entry| !is_leaving(spec, entry));
        let releases = entries.iter().filter(|entry| entry.id().is_release());
        Self {
            git_repo: Key::new(&spec.source_namespace, &spec.git_repo),
            options: &spec.options,
            keep_settings: KeepSettings::of(spec),
            wanted_uids: wanted.map(|entry| entry.uid.clone()).collect(),
            releases: releases.clone().map(|release| release.name.clone()).collect(),
            leaving_releases: releases.filter(|release| is_leaving(spec, release)).map(Entry::id).collect(),
        }
    }
}

pub fn is_leaving(spec: &DeploymentSpec, entry: &Entry) -> bool {
    spec.removal.is_some() || entry.stale
}

pub fn leaving_entries(spec: &DeploymentSpec, entries: &[Entry]) -> Vec<Entry> {
    entries.iter().filter(|entry| is_leaving(spec, entry)).cloned().collect()
}

/// An entry that has left its bundle, with what is known of its object.
pub struct Candidate<'a> {
    pub entry: &'a Entry,
    pub live: &'a Value,
    pub owners: &'a [OtherOwner],
    pub rules: &'a PruneRules<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The entry goes, since there is nothing left to delete.
    Gone,
    /// The entry goes, and the object stays.
    Keep {
        why: Spared,
        remove_marker: bool,
    },
    /// The entry stays for a later pass.
    Wait(Blocker),
    Delete,
}

impl Decision {
    pub fn keep(why: Spared) -> Self {
        Self::Keep { why, remove_marker: false }
    }
}

/// Why an object stays.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Spared {
    #[error("{0} has it")]
    HandedOver(String),
    #[error("Towline did not apply this one")]
    NotOurs,
    #[error("it may hold data, and this bundle is not known to have applied it")]
    NeverApplied,
    #[error("{0} uses it, and is not leaving")]
    StillUsed(ObjectId),
    #[error("it is still wanted")]
    StillWanted,
    #[error(transparent)]
    Marked(Kept),
    #[error("the cluster or Towline needs this namespace")]
    ProtectedNamespace,
    #[error("{0} keeps things in it")]
    NamespaceInUse(String),
    #[error("{0} is in it")]
    Occupied(String),
    #[error("it cannot be shown to be empty: {0}")]
    Unreadable(String),
}

/// What pruning waits for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blocker {
    #[error("the BundleDeployment has changed")]
    NewerSpec,
    #[error("{0} is terminating")]
    Terminating(ObjectId),
    #[error("{id} stays while {user} uses it")]
    InUse { id: ObjectId, user: ObjectId },
    #[error("{0} stays while the rollback lasts, because data could go with it")]
    RolledBack(ObjectId),
    #[error("{0} of another bundle goes first")]
    GoesFirst(ObjectId),
    #[error("{0}")]
    Hook(String),
    #[error("{0} is moving to another bundle")]
    Moving(ObjectId),
    #[error("{id} stays until {heir}, which lists it too, may prune; resume or mend that GitRepo")]
    HeirMovedOn { id: ObjectId, heir: String },
    #[error("{owner} has yet to leave the namespace {namespace}")]
    NamespaceNotLeft { owner: String, namespace: String },
}

impl Blocker {
    /// Such a wait holds back neither `Ready` nor other objects, but for Namespaces and CRDs.
    pub fn is_in_use(&self) -> bool {
        matches!(self, Self::InUse { .. } | Self::RolledBack(_))
    }
}

pub fn decide(candidate: &Candidate<'_>) -> Decision {
    let id = candidate.entry.id();
    let metadata = &candidate.live["metadata"];
    if let Some(why) = why_spared(candidate) {
        let has_marker = keep_marker::is_among(&metadata["annotations"]);
        if has_marker && candidate.owners.iter().any(OtherOwner::may_be_applying) {
            return Decision::Wait(Blocker::Moving(id));
        }
        if may_be_passing_its_uid_on(candidate) || heir_must_forget_first(candidate) {
            return Decision::Wait(Blocker::Moving(id));
        }
        return Decision::Keep { why, remove_marker: has_marker };
    }
    // A GitRepo that was to inherit it has taken in a newer commit, which may give it back to this one.
    let has_moved_on = |owner: &&OtherOwner| owner.is_peer_of(&candidate.rules.git_repo) && owner.awaits_approval();
    if let Some(heir) = candidate.owners.iter().find(has_moved_on).filter(|_| id.may_own_data()) {
        return Decision::Wait(Blocker::HeirMovedOn { id, heir: heir.name() });
    }
    if metadata["deletionTimestamp"].is_null() {
        return Decision::Delete;
    }
    if is_worth_waiting_for(&id) { Decision::Wait(Blocker::Terminating(id)) } else { Decision::Gone }
}

/// An heir learns the UID of data only from an entry that is leaving, so the entry outlasts the heir's pass.
/// An heir whose pass starts too late leaves the data behind, unless it gets to apply it.
/// The entry waits even if the settings keep the data now, since the heir may have read earlier ones.
fn may_be_passing_its_uid_on(Candidate { entry, owners, .. }: &Candidate<'_>) -> bool {
    let may_take_it = |heir: &OtherOwner| heir.entry.uid != entry.uid && heir.may_be_applying();
    entry.id().may_own_data() && !entry.uid.is_empty() && owners.iter().any(may_take_it)
}

/// The settings may have changed since an heir took the UID. The heir forgets it only while this entry is there.
fn heir_must_forget_first(Candidate { entry, owners, rules, .. }: &Candidate<'_>) -> bool {
    let has_an_heir = owners.iter().any(|heir| heir.entry.uid_is_inherited);
    has_an_heir && entry.is_applied_data() && rules.keep_settings.may_keep(&entry.id())
}

/// A namespace's deletion cannot be called off, and may itself be waiting for us. So only other objects are waited for.
pub fn is_worth_waiting_for(terminating: &ObjectId) -> bool {
    !terminating.is_namespace()
}

fn why_spared(candidate: &Candidate<'_>) -> Option<Spared> {
    let Candidate { entry, live, owners, rules } = candidate;
    let live_uid = text_at(live, "/metadata/uid");
    let will_prune_it = |owner: &OtherOwner| owner.entry.uid == live_uid;
    if let Some(owner) = owners.iter().find(|owner| owner.wants_it() || will_prune_it(owner)) {
        return Some(Spared::HandedOver(owner.name()));
    }
    if entry.uid.is_empty() && entry.preexisting {
        return Some(Spared::NeverApplied);
    }
    if !is_ours(candidate) {
        return Some(Spared::NotOurs);
    }
    // The bundle may want the same object under another API group.
    if rules.wanted_uids.contains(live_uid) {
        return Some(Spared::StillWanted);
    }
    why_kept(&entry.id(), &keep_marker::own_metadata(live), rules.options).map(Spared::Marked)
}

fn is_ours(Candidate { entry, live, rules, .. }: &Candidate<'_>) -> bool {
    if !entry.uid.is_empty() {
        return entry.uid == text_at(live, "/metadata/uid");
    }
    // The agent stopped between applying and recording the UID, so the object itself must show who applied it.
    let is_our_apply = |writer: &Value| writer["manager"] == MANAGER && writer["operation"] == "Apply";
    list_at(live, "/metadata/managedFields").iter().any(is_our_apply)
        || rules.releases.iter().any(|release| is_part_of(live, release))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    fn decision(entry: Value, metadata: Value, owners: &[OtherOwner]) -> Decision {
        decision_under(&DeploymentSpec::default(), entry, metadata, owners)
    }

    /// The entry has the UID `ours` unless it says otherwise, and so does the live object.
    fn decision_under(spec: &DeploymentSpec, mut entry: Value, mut metadata: Value, owners: &[OtherOwner]) -> Decision {
        for part in [&mut entry, &mut metadata] {
            part.as_object_mut().unwrap().entry("uid").or_insert(json!("ours"));
        }
        let rules = PruneRules {
            git_repo: Key::new("team", "own"),
            wanted_uids: ["wanted".into()].into(),
            releases: vec!["shop".into()],
            ..PruneRules::of(spec, &[])
        };
        decide(&Candidate { entry: &from_json(entry), live: &json!({"metadata": metadata}), owners, rules: &rules })
    }

    fn marked() -> Value {
        json!({"annotations": {"helm.sh/resource-policy": "keep", "towline.dev/awaiting-prune": "true"}})
    }

    #[test]
    fn only_what_we_applied_is_deleted() {
        let not_ours = || Decision::keep(Spared::NotOurs);
        let written_by = |manager, operation| json!({"managedFields": [{"manager": manager, "operation": operation}]});
        let in_release = |name| json!({"annotations": {"meta.helm.sh/release-name": name}});
        for (entry_uid, metadata, expected) in [
            ("ours", json!({}), Decision::Delete),
            ("ours", json!({"uid": "made again"}), not_ours()),
            ("older", written_by("towline", "Apply"), not_ours()),
            ("", json!({}), not_ours()),
            ("", written_by("towline", "Apply"), Decision::Delete),
            ("", written_by("towline", "Update"), not_ours()),
            ("", written_by("kubectl", "Apply"), not_ours()),
            ("", in_release("shop"), Decision::Delete),
            ("", in_release("another"), not_ours()),
            ("wanted", json!({"uid": "wanted"}), Decision::keep(Spared::StillWanted)),
        ] {
            assert_eq!(decision(json!({"uid": entry_uid}), metadata.clone(), &[]), expected, "{entry_uid} {metadata}");
        }
    }

    #[test]
    fn data_that_was_there_before_goes_only_by_its_uid() {
        let applied = json!({"managedFields": [{"manager": "towline", "operation": "Apply"}]});
        let in_release = json!({"annotations": {"meta.helm.sh/release-name": "shop"}});
        for metadata in [applied, in_release] {
            let decide_by = |uid| decision(json!({"preexisting": true, "uid": uid}), metadata.clone(), &[]);
            assert_eq!(decide_by(""), Decision::keep(Spared::NeverApplied));
            assert_eq!(decide_by("ours"), Decision::Delete);
        }
    }

    #[test]
    fn data_stays_listed_while_a_pass_of_its_heir_may_take_its_uid() {
        for (heirs_entry, is_in_a_pass, must_wait) in [
            (json!({}), true, true),
            (json!({"stale": true}), true, true),
            (json!({"uid": "earlier"}), true, true),
            (json!({}), false, false),
            (json!({"uid": "ours"}), true, false),
        ] {
            let mut heir = OtherOwner::sample(heirs_entry, &json!({}));
            if is_in_a_pass {
                heir.active_pass.get_or_insert_default().applying = Some("one".into());
            }
            // Without a bundle that wants it, it would be deleted.
            let wants_it = OtherOwner::sample(json!({}), &json!({}));
            let decided = decision(json!({"kind": "PersistentVolumeClaim"}), json!({}), &[heir, wants_it]);
            assert_eq!(matches!(decided, Decision::Wait(_)), must_wait, "{decided:?}");
        }
    }

    #[test]
    fn data_that_the_options_keep_stays_listed_until_its_heir_has_forgotten_the_uid() {
        let kept_crd = json!({"group": "apiextensions.k8s.io", "kind": "CustomResourceDefinition"});
        let inherited = json!({"uid": "ours", "uidIsInherited": true});
        for (entry, heirs_entry, must_wait) in [
            (kept_crd.clone(), inherited.clone(), true),
            (kept_crd.clone(), json!({"uid": "ours"}), false),
            (kept_crd, json!({"preexisting": true}), false),
            (json!({"kind": "PersistentVolumeClaim"}), inherited, false),
        ] {
            let decided = decision(entry, json!({}), &[OtherOwner::sample(heirs_entry, &json!({}))]);
            assert_eq!(matches!(decided, Decision::Wait(_)), must_wait, "{decided:?}");
        }
    }

    #[test]
    fn data_stays_listed_for_its_heir_when_a_rollback_or_the_options_come_to_keep_it() {
        let claim = json!({"kind": "PersistentVolumeClaim"});
        let rollback = DeploymentSpec { rollback: true, ..DeploymentSpec::default() };
        let no_pruning = DeploymentSpec { options: from_json(json!({"prune": false})), ..DeploymentSpec::default() };
        for spec in [rollback, no_pruning] {
            let has_stored_the_uid = OtherOwner::sample(json!({"uid": "ours", "uidIsInherited": true}), &json!({}));
            let mut may_have_taken_it = OtherOwner::sample(json!({}), &json!({}));
            may_have_taken_it.active_pass.get_or_insert_default().applying = Some("one".into());
            for heir in [has_stored_the_uid, may_have_taken_it] {
                let decided = decision_under(&spec, claim.clone(), json!({}), &[heir]);
                assert!(matches!(decided, Decision::Wait(Blocker::Moving(_))), "{decided:?}");
            }
        }
    }

    #[test]
    fn the_users_marks_keep_an_object_and_our_marker_does_not() {
        let mut also_in_manifest = marked();
        let keep_field = json!({"f:metadata": {"f:annotations": {"f:helm.sh/resource-policy": {}}}});
        also_in_manifest["managedFields"] = json!([{"fieldsV1": keep_field}]);
        let kept = |why| Decision::keep(Spared::Marked(why));
        for (metadata, expected) in [
            (json!({"annotations": {"towline.dev/prune": "disabled"}}), kept(Kept::PruneDisabled)),
            (json!({"annotations": {"helm.sh/resource-policy": "keep"}}), kept(Kept::HelmPolicy)),
            (marked(), Decision::Delete),
            (also_in_manifest, Decision::Keep { why: Spared::Marked(Kept::HelmPolicy), remove_marker: true }),
        ] {
            assert_eq!(decision(json!({}), metadata.clone(), &[]), expected, "{metadata}");
        }
        let crd = json!({"group": "apiextensions.k8s.io", "kind": "CustomResourceDefinition"});
        assert_eq!(decision(crd, json!({}), &[]), kept(Kept::Crd));
    }

    #[test]
    fn an_object_that_another_bundle_wants_or_has_applied_is_handed_over() {
        let handed_over = || Decision::keep(Spared::HandedOver("bundle other of GitRepo team/repo".into()));
        for (their_entry, their_spec, expected) in [
            (json!({}), json!({}), handed_over()),
            (json!({"stale": true, "uid": "ours"}), json!({}), handed_over()),
            (json!({"stale": true}), json!({}), Decision::Delete),
            (json!({"stale": true, "uid": "an earlier one"}), json!({}), Decision::Delete),
            (json!({}), json!({"removal": "Approved"}), Decision::Delete),
        ] {
            let owner = OtherOwner::sample(their_entry.clone(), &their_spec);
            assert_eq!(decision(json!({}), json!({}), &[owner]), expected, "{their_entry} {their_spec}");
        }
    }

    #[test]
    fn data_stays_while_its_heir_in_another_gitrepo_waits_for_leave_to_drop_it() {
        let claim = json!({"kind": "PersistentVolumeClaim"});
        for (their_spec, must_wait) in [
            (json!({}), true),
            (json!({"removal": "Pending"}), true),
            (json!({"prune": true}), false),
            (json!({"removal": "Approved"}), false),
            (json!({"gitRepo": "own"}), false),
            (json!({"sourceNamespace": "other"}), false),
        ] {
            let heir = OtherOwner::sample(json!({"stale": true}), &their_spec);
            assert_eq!(decision(claim.clone(), json!({}), &[heir]) != Decision::Delete, must_wait, "{their_spec}");
        }
    }

    #[test]
    fn the_marker_stays_while_the_other_bundle_may_rely_on_it() {
        let mut owner = OtherOwner::sample(json!({}), &json!({}));
        let at_rest = decision(json!({}), marked(), std::slice::from_ref(&owner));
        assert_eq!(at_rest, Decision::Keep { why: Spared::HandedOver(owner.name()), remove_marker: true });
        owner.active_pass.get_or_insert_default().applying = Some("one".into());
        assert_eq!(decision(json!({}), marked(), &[owner]), Decision::Wait(Blocker::Moving(ObjectId::default())));
    }

    #[test]
    fn a_terminating_object_is_waited_for_unless_it_is_a_namespace() {
        let terminating = || json!({"deletionTimestamp": "now"});
        assert_eq!(decision(json!({}), terminating(), &[]), Decision::Wait(Blocker::Terminating(ObjectId::default())));
        assert_eq!(decision(json!({"kind": "Namespace"}), terminating(), &[]), Decision::Gone);
    }
}
