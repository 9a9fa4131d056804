//! Who else has an object on the same cluster, as the other inventories tell.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::active_passes::{ActivePass, ActivePasses};
use crate::api::checkpoint::end_of_restore;
use crate::api::{BundleDeployment, DeploymentSpec, Entry, Failure, Inventory, ObjectId, Reason, Removal, Route};
use crate::render::keep::KeepSettings;
use crate::runtime::objects::failure;
use crate::runtime::{Cache, Index, Key};

/// A name that all BundleDeployments of one cluster share. The agent's own cluster has the empty one.
fn cluster_of(deployment: &BundleDeployment) -> String {
    let spec = &deployment.spec;
    // A tenant can choose a Cluster's identity, and so could pose as another tenant's cluster.
    if spec.route == Route::Kubeconfig {
        format!("{}/{}", spec.source_namespace, spec.cluster_uid)
    } else {
        String::new()
    }
}

/// Finds the BundleDeployments whose inventories list this object.
#[derive(Hash)]
pub struct ListsObject {
    cluster: String,
    id: ObjectId,
}

impl Index<BundleDeployment> for ListsObject {
    fn of(deployment: &BundleDeployment) -> Vec<Self> {
        deployment.entries().iter().map(|entry| Self { cluster: cluster_of(deployment), id: entry.id() }).collect()
    }
}

/// Finds the BundleDeployments whose inventories list anything in this namespace.
#[derive(Hash)]
pub struct UsesNamespace {
    cluster: String,
    namespace: String,
}

impl Index<BundleDeployment> for UsesNamespace {
    fn of(deployment: &BundleDeployment) -> Vec<Self> {
        let namespaces: BTreeSet<_> = deployment.entries().iter().map(|entry| entry.namespace.clone()).collect();
        namespaces.into_iter().map(|namespace| Self { cluster: cluster_of(deployment), namespace }).collect()
    }
}

/// The others that list an object of a bundle whose hold on its objects has changed. One of them may be waiting for just that.
pub fn affected(
    all: &Cache<BundleDeployment>,
    old: Option<&BundleDeployment>,
    new: Option<&BundleDeployment>,
) -> BTreeSet<Key> {
    let mut keys = BTreeSet::new();
    if old.zip(new).is_some_and(|(old, new)| has_the_same_hold(old, new)) {
        return keys;
    }
    for changed in old.into_iter().chain(new) {
        for object in ListsObject::of(changed) {
            keys.extend(all.find(&object).iter().map(|other| Key::of(&**other)));
        }
        keys.remove(&Key::of(changed));
    }
    keys
}

/// Whether it lists the same objects, and would keep or prune them as before.
fn has_the_same_hold(old: &BundleDeployment, new: &BundleDeployment) -> bool {
    old.entries() == new.entries()
        && old.spec.removal == new.spec.removal
        && KeepSettings::of(&old.spec) == KeepSettings::of(&new.spec)
}

/// Reads the inventory alone. If the fault lies there, it may list anything.
fn may_list(deployment: &str, objects: &[Entry]) -> bool {
    #[derive(Deserialize)]
    struct Outline {
        #[serde(default)]
        status: Status,
    }
    #[derive(Default, Deserialize)]
    struct Status {
        #[serde(default)]
        inventory: Inventory,
    }

    let Ok(Outline { status }) = serde_json::from_str(deployment) else { return true };
    let listed: HashSet<_> = status.inventory.entries.iter().map(Entry::id).collect();
    objects
        .iter()
        .map(Entry::id)
        .any(|id| listed.contains(&id) || (id.is_holder() && listed.iter().any(|other| id.holds(other))))
}

/// Whether a bundle could list an object, or anything that goes with it, for all that its spec tells.
fn may_want(spec: &DeploymentSpec, id: &ObjectId) -> bool {
    let namespace = if id.is_namespace() { &id.name } else { &id.namespace };
    let forced = &spec.options.namespace;
    // A CRD's resources may lie in any namespace.
    id.is_crd() || (spec.allows_namespace(namespace) && (forced.is_empty() || forced == namespace))
}

/// Another BundleDeployment's entry for an object.
pub struct OtherOwner {
    pub deployment: Arc<BundleDeployment>,
    pub entry: Entry,
    pub active_pass: Option<ActivePass>,
}

impl OtherOwner {
    /// Whether the object has not left that bundle, and the bundle is not leaving.
    pub fn wants_it(&self) -> bool {
        !self.entry.stale && self.deployment.spec.removal.is_none()
    }

    /// Whether that bundle is of another GitRepo in the same namespace.
    pub fn is_peer_of(&self, git_repo: &Key) -> bool {
        let spec = &self.deployment.spec;
        spec.source_namespace == *git_repo.namespace && spec.git_repo != *git_repo.name
    }

    /// Whether the object has left that bundle, and the hub has yet to let it prune.
    pub fn awaits_approval(&self) -> bool {
        let spec = &self.deployment.spec;
        spec.removal.map_or(self.entry.stale && !spec.prune, |removal| removal == Removal::Pending)
    }

    /// Whether that bundle may be applying right now. If it runs Helm, it then relies on the object's keep marker.
    pub fn may_be_applying(&self) -> bool {
        self.active_pass.as_ref().is_some_and(|pass| pass.applying.is_some())
    }

    pub fn name(&self) -> String {
        let spec = &self.deployment.spec;
        format!("bundle {} of GitRepo {}/{}", spec.bundle, spec.source_namespace, spec.git_repo)
    }
}

/// Looks up the other BundleDeployments of one cluster, as they are at the moment of asking.
pub struct OtherOwners<'a> {
    all: &'a Cache<BundleDeployment>,
    active_passes: &'a ActivePasses,
    own: &'a BundleDeployment,
}

impl<'a> OtherOwners<'a> {
    pub fn new(all: &'a Cache<BundleDeployment>, active_passes: &'a ActivePasses, own: &'a BundleDeployment) -> Self {
        Self { all, active_passes, own }
    }

    pub fn of(&self, id: &ObjectId) -> Vec<OtherOwner> {
        self.find(&ListsObject { cluster: cluster_of(self.own), id: id.clone() }, |entry| entry.is(id))
    }

    /// What the others have in a namespace.
    pub fn within(&self, namespace: &str) -> Vec<OtherOwner> {
        let users = UsesNamespace { cluster: cluster_of(self.own), namespace: namespace.to_owned() };
        self.find(&users, |entry| entry.namespace == namespace)
    }

    /// The other bundles of the same GitRepo.
    pub fn siblings(&self) -> Vec<Arc<BundleDeployment>> {
        let own = &self.own.spec;
        let is_sibling = |other: &Arc<BundleDeployment>| {
            let spec = &other.spec;
            let is_same_repo = spec.source_namespace == own.source_namespace && spec.git_repo == own.git_repo;
            is_same_repo && spec.cluster == own.cluster && spec.bundle != own.bundle && !other.is_stray()
        };
        self.all.all().into_iter().filter(is_sibling).collect()
    }

    /// Fails if a BundleDeployment that could not be decoded may list one of these, since an error is never an empty list.
    pub fn require_readable(&self, leaving: &[Entry]) -> Result<(), Failure> {
        self.all.require_current().map_err(|error| failure(&error))?;
        let data: Vec<_> = leaving.iter().map(Entry::id).filter(ObjectId::may_own_data).collect();
        if !data.is_empty() {
            self.require_rebuilt(&data)?;
        }
        match self.all.unreadable().into_iter().find(|(_, undecodable)| may_list(&undecodable.json, leaving)) {
            // The cause may quote the object, which may be another tenant's. The log has it.
            Some((key, _)) => {
                Err(Failure::transient(Reason::APIError, format!("BundleDeployment {key} cannot be read")))
            }
            None => Ok(()),
        }
    }

    /// A restored BundleDeployment lists nothing until its inventory has been rebuilt, and may want what we would delete.
    fn require_rebuilt(&self, data: &[ObjectId]) -> Result<(), Failure> {
        let is_unknown = |other: &Arc<BundleDeployment>| {
            let is_another_here =
                other.metadata.uid != self.own.metadata.uid && cluster_of(other) == cluster_of(self.own);
            let is_being_restored = || other.recovery().is_some() && Timestamp::now() < end_of_restore(&**other);
            let is_concerned = || data.iter().any(|id| may_want(&other.spec, id));
            !other.has_inventory() && is_another_here && is_being_restored() && !other.is_stray() && is_concerned()
        };
        let Some(restored) = self.all.all().into_iter().find(is_unknown) else { return Ok(()) };
        let problem =
            format!("data stays until the restored BundleDeployment {} has listed what it wants", Key::of(&*restored));
        Err(Failure::transient(Reason::Waiting, problem))
    }

    /// Whether the hub has moved this bundle on since the pass began.
    pub fn is_own_pass_outdated(&self) -> bool {
        let Some(latest) = self.all.get(&Key::of(self.own)) else { return true };
        latest.spec.digest != self.own.spec.digest || latest.spec.superseded || latest.spec.removal.is_some()
    }

    /// Whether the hub now wants another digest of this bundle, or has approved its removal.
    pub fn is_own_pass_overtaken(&self) -> bool {
        let Some(latest) = self.all.get(&Key::of(self.own)) else { return true };
        latest.spec.digest != self.own.spec.digest || latest.spec.removal >= Some(Removal::Approved)
    }

    fn find(&self, value: &impl Index<BundleDeployment>, is_meant: impl Fn(&Entry) -> bool) -> Vec<OtherOwner> {
        let mut owners = Vec::new();
        for other in self.all.find(value) {
            // The index holds hashes, so what it finds is checked again.
            let is_on_same_cluster = cluster_of(&other) == cluster_of(self.own) && !other.is_stray();
            if other.metadata.uid == self.own.metadata.uid || !is_on_same_cluster {
                continue;
            }
            for entry in other.entries().iter().filter(|entry| is_meant(entry)) {
                let active_pass = self.active_passes.of(&other);
                owners.push(OtherOwner { deployment: other.clone(), entry: entry.clone(), active_pass });
            }
        }
        owners
    }
}

#[cfg(test)]
impl OtherOwner {
    /// The bundle `other` of the GitRepo `team/repo`, at rest with its digest recorded. `spec` is laid over that.
    pub fn sample(entry: serde_json::Value, spec: &serde_json::Value) -> Self {
        let mut deployment = serde_json::json!({
            "metadata": {},
            "spec": {"route": "Local", "sourceNamespace": "team", "gitRepo": "repo", "bundle": "other", "digest": "one"},
            "status": {"inventory": {"recordedDigest": "one"}},
        });
        json_patch::merge(&mut deployment["spec"], spec);
        let deployment = Arc::new(crate::testing::from_json(deployment));
        Self { deployment, entry: crate::testing::from_json(entry), active_pass: None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_that_cannot_be_decoded_holds_back_only_what_it_may_list() {
        let secret = |name| Entry::new(ObjectId::new("", "Secret", "shop", name), "v1");
        let namespace = |name| Entry::new(ObjectId::new("", "Namespace", "", name), "v1");
        let odd = json!({"status": {"conditions": 1, "inventory": {"entries": [secret("db")]}}}).to_string();
        let cases =
            [(secret("db"), true), (secret("tls"), false), (namespace("shop"), true), (namespace("blog"), false)];
        for (entry, expected) in cases {
            assert_eq!(may_list(&odd, &[entry]), expected);
        }
        assert!(may_list(r#"{"status": {"inventory": {"packedEntries": "?"}}}"#, &[secret("tls")]));
    }

    #[test]
    fn a_restored_bundle_that_is_confined_holds_back_no_data_elsewhere() {
        let claim = |namespace| ObjectId::new("", "PersistentVolumeClaim", namespace, "db");
        let namespace = |name| ObjectId::new("", "Namespace", "", name);
        let volume = ObjectId::new("", "PersistentVolume", "", "db");
        let crd = ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", "widgets.example.com");
        let ids = [claim("shop"), namespace("shop"), crd, claim("blog"), namespace("blog"), volume];
        let only_in_shop = [true, true, true, false, false, false];
        for (spec, expected) in [
            (json!({}), [true; 6]),
            (json!({"options": {"namespace": "shop"}}), only_in_shop),
            (json!({"allowedNamespaces": [["sh*"]]}), only_in_shop),
        ] {
            let owner = OtherOwner::sample(json!(Entry::new(claim("shop"), "v1")), &spec);
            assert_eq!(ids.each_ref().map(|id| may_want(&owner.deployment.spec, id)), expected, "{spec}");
        }
    }
}
