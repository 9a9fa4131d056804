//! Who else has an object on the same cluster, as the other inventories tell.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::active_passes::ActivePasses;
use crate::api::{BundleDeployment, Entry, Failure, ObjectId, Reason, Route};
use crate::runtime::{Cache, Index, Key};

/// The same for all BundleDeployments that go to one cluster.
fn site(deployment: &BundleDeployment) -> &str {
    if deployment.spec.route == Route::Kubeconfig { &deployment.spec.cluster_uid } else { "" }
}

/// Finds the BundleDeployments whose inventories list this object.
#[derive(Hash)]
pub struct ListsObject {
    cluster: String,
    id: ObjectId,
}

impl Index<BundleDeployment> for ListsObject {
    fn of(deployment: &BundleDeployment) -> Vec<Self> {
        deployment.entries().iter().map(|entry| Self { cluster: site(deployment).to_owned(), id: entry.id() }).collect()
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
        let namespaces: BTreeSet<_> = deployment.entries().iter().map(|entry| &entry.namespace).collect();
        let term = |namespace: &String| Self { cluster: site(deployment).to_owned(), namespace: namespace.clone() };
        namespaces.into_iter().map(term).collect()
    }
}

/// The others that list an object whose entry has changed. One of them may be waiting for just that.
pub fn affected(
    all: &Cache<BundleDeployment>,
    old: Option<&BundleDeployment>,
    new: Option<&BundleDeployment>,
) -> BTreeSet<Key> {
    let Some(latest) = new.or(old).filter(|_| old.map(BundleDeployment::entries) != new.map(BundleDeployment::entries))
    else {
        return BTreeSet::new();
    };
    let entries = old.into_iter().chain(new).flat_map(BundleDeployment::entries);
    let others = entries.flat_map(|entry| all.find(&ListsObject { cluster: site(latest).to_owned(), id: entry.id() }));
    others.map(|other| Key::of(&*other)).filter(|key| *key != Key::of(latest)).collect()
}

pub struct OtherOwners<'a> {
    pub all: &'a Cache<BundleDeployment>,
    pub at_work: &'a ActivePasses,
    pub own: &'a BundleDeployment,
}

/// Another BundleDeployment's entry for an object.
pub struct OtherOwner {
    pub holder: Arc<BundleDeployment>,
    pub entry: Entry,
}

impl OtherOwner {
    /// It has not left that bundle, and the bundle is not leaving.
    pub fn is_wanted(&self) -> bool {
        !self.entry.stale && self.holder.spec.removal.is_none()
    }

    fn recorded_digest(&self) -> Option<&String> {
        self.holder.status.as_ref().map(|status| &status.inventory.recorded_digest)
    }

    /// Its bundle has yet to take in a newer commit, and so may be about to give the object up.
    fn is_behind(&self) -> bool {
        let spec = &self.holder.spec;
        self.recorded_digest() != Some(&spec.digest) || spec.superseded || spec.removal.is_some()
    }

    pub fn holder_name(&self) -> String {
        let spec = &self.holder.spec;
        format!("bundle {} of GitRepo {}/{}", spec.bundle, spec.source_namespace, spec.git_repo)
    }
}

impl OtherOwners<'_> {
    fn others(&self, term: &impl Index<BundleDeployment>) -> impl Iterator<Item = Arc<BundleDeployment>> {
        self.all
            .find(term)
            .into_iter()
            .filter(|other| other.metadata.uid != self.own.metadata.uid && site(other) == site(self.own))
    }

    pub fn on(&self, id: &ObjectId) -> Vec<OtherOwner> {
        let term = ListsObject { cluster: site(self.own).to_owned(), id: id.clone() };
        let claim = |holder: Arc<BundleDeployment>| {
            Some(OtherOwner { entry: holder.entries().iter().find(|entry| entry.is(id))?.clone(), holder })
        };
        self.others(&term).filter_map(claim).collect()
    }

    /// What the others have in a namespace.
    pub fn within(&self, namespace: &str) -> Vec<OtherOwner> {
        let claims = |holder: Arc<BundleDeployment>| {
            let entries = holder.entries().iter().filter(|entry| entry.namespace == namespace);
            entries.map(|entry| OtherOwner { entry: entry.clone(), holder: holder.clone() }).collect::<Vec<_>>()
        };
        let term = UsesNamespace { cluster: site(self.own).to_owned(), namespace: namespace.to_owned() };
        self.others(&term).flat_map(claims).collect()
    }

    fn is_sibling(&self, claim: &OtherOwner) -> bool {
        let (ours, theirs) = (&self.own.spec, &claim.holder.spec);
        (&ours.source_namespace, &ours.git_repo) == (&theirs.source_namespace, &theirs.git_repo)
    }

    /// Whether another bundle that lists this object may be running Helm, which relies on the object's shield.
    pub fn is_in_other_hands(&self, id: &ObjectId) -> bool {
        self.on(id).iter().any(|claim| self.at_work.of(&claim.holder).is_some_and(|work| work.applies.is_some()))
    }

    /// Fails while an object that moves between bundles could be deleted, or get an older commit on top of a newer one.
    pub fn check_handover(&self, id: &ObjectId, hash: &str) -> Result<(), Failure> {
        let is_outdated = || {
            let latest = self.all.get(&Key::of(self.own));
            latest.is_none_or(|own| {
                own.spec.digest != self.own.spec.digest || own.spec.superseded || own.spec.removal.is_some()
            })
        };
        let is_in_the_way = |claim: &&OtherOwner| {
            let work = self.at_work.of(&claim.holder);
            let applies_old = work.as_ref().is_some_and(|work| work.applies.as_ref() == claim.recorded_digest())
                && claim.is_behind()
                && !claim.entry.stale;
            work.is_some_and(|work| work.may_uninstall)
                || (self.is_sibling(claim) && (applies_old || (claim.entry.hash != hash && is_outdated())))
        };
        match self.on(id).iter().find(is_in_the_way) {
            Some(claim) => {
                Err(Failure::transient(Reason::Waiting, format!("{id} is moving to or from {}", claim.holder_name())))
            }
            None => Ok(()),
        }
    }

    /// Whether another bundle has this object first and wants the same. If it wants something else, that is an error.
    pub fn is_shared(&self, id: &ObjectId, hash: &str) -> Result<bool, Failure> {
        let stands = |claim: &OtherOwner| {
            !(claim.entry.stale || claim.entry.shared || (self.is_sibling(claim) && claim.is_behind()))
        };
        match self.on(id).into_iter().find(stands) {
            None => Ok(false),
            Some(first) if first.entry.hash == hash => Ok(true),
            Some(first) => {
                let problem = format!(
                    "{id} belongs to {}, and bundle {} wants it otherwise",
                    first.holder_name(),
                    self.own.spec.bundle
                );
                Err(Failure::transient(Reason::OwnershipConflict, problem))
            }
        }
    }
}
