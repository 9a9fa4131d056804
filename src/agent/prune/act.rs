//! Reads what `decide` needs, and carries its decisions out.

use std::collections::HashSet;

use super::decide::{Blocker, Candidate, Decision, PruneRules, decide, is_worth_waiting_for};
use super::namespace::{objection_from_contents, objection_from_owners};
use crate::agent::apply::ApplyPhase;
use crate::agent::helm::keep_marker;
use crate::agent::helm::uninstall::InstalledRelease;
use crate::agent::inventory::{InventoryWriter, OtherOwner};
use crate::agent::pass::{Inputs, all_or_first, concurrently};
use crate::api::{Entry, Failure, ObjectId, Reason, Removal};
use crate::manifest::text_at;
use crate::render::keep::why_kept;
use crate::runtime::objects::{Deletion, ObjectAddress, about, failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pruning {
    Done,
    Waiting(Blocker),
}

/// What became of one entry.
enum Outcome {
    Gone,
    Kept,
    Waiting(Blocker),
}

/// Prunes the stale entries, or all of them if the bundle is being removed.
pub async fn prune(inputs: &Inputs<'_>, inventory: &mut InventoryWriter) -> Result<Pruning, Failure> {
    // The approval must be the hub's current word, not one from before a cut connection.
    inventory.refresh().await?;
    if inventory.stored().metadata.generation != inputs.deployment.metadata.generation {
        return Ok(Pruning::Waiting(Blocker::NewerSpec));
    }
    inputs.owners.require_readable()?;
    let is_removing = inputs.spec.removal.is_some();
    if is_removing {
        // The removal may be called off half-way, and the same digest must then be applied again.
        inventory.applied_digest.clear();
        inventory.store().await?;
    }
    let pruner = Pruner::new(inputs, inventory);
    pruner.uninstall_releases(inventory).await?;
    let mut blocker = pruner.prune_objects(inventory).await?;
    if blocker.is_none() && is_removing && inputs.spec.options.delete_namespace {
        blocker = pruner.tolerate(pruner.delete_own_namespace(inventory).await)?.blocker();
    }
    Ok(blocker.map_or(Pruning::Done, Pruning::Waiting))
}

impl Outcome {
    fn blocker(self) -> Option<Blocker> {
        if let Self::Waiting(blocker) = self { Some(blocker) } else { None }
    }
}

struct Pruner<'a> {
    inputs: &'a Inputs<'a>,
    rules: PruneRules<'a>,
    unwanted: Vec<Entry>,
}

impl<'a> Pruner<'a> {
    fn new(inputs: &'a Inputs<'a>, inventory: &InventoryWriter) -> Self {
        let is_removing = inputs.spec.removal.is_some();
        let (unwanted, wanted): (Vec<_>, Vec<_>) =
            inventory.entries.iter().cloned().partition(|entry| is_removing || entry.stale);
        let releases = inputs.deployment.entries().iter().filter(|entry| entry.id().is_release());
        let rules = PruneRules {
            options: &inputs.spec.options,
            wanted_uids: wanted.into_iter().map(|entry| entry.uid).collect(),
            releases: releases.map(|release| release.name.clone()).collect(),
        };
        Self { inputs, rules, unwanted }
    }

    /// In a terminating namespace, what the account can no longer delete is left. It is never tried with more rights.
    fn tolerate(&self, result: Result<Outcome, Failure>) -> Result<Outcome, Failure> {
        if self.inputs.spec.removal != Some(Removal::BestEffort) {
            return result;
        }
        let is_hopeless = |failure: &Failure| {
            failure.reason == Reason::Forbidden || !failure.retry || failure.message.contains("forbidden")
        };
        match result {
            Err(failure) if is_hopeless(&failure) => {
                tracing::warn!("left in place, because the namespace is being deleted: {failure}");
                Ok(Outcome::Gone)
            }
            Ok(Outcome::Waiting(_)) => Ok(Outcome::Gone),
            other => other,
        }
    }

    async fn uninstall_releases(&self, inventory: &mut InventoryWriter) -> Result<(), Failure> {
        for entry in self.unwanted.iter().filter(|entry| entry.id().is_release()) {
            self.tolerate(self.uninstall(&entry.id()).await.map(|()| Outcome::Gone))?;
            inventory.entries.retain(|other| other != entry);
        }
        Ok(())
    }

    /// Lets Helm delete only what pruning would.
    async fn uninstall(&self, id: &ObjectId) -> Result<(), Failure> {
        if self.inputs.owners.of(id).iter().any(OtherOwner::wants_it) {
            return Ok(());
        }
        let Some(release) = InstalledRelease::find(self.inputs, id).await? else { return Ok(()) };
        let mut to_delete = Vec::new();
        let ownership = self.inputs.cluster.ownership_lock.lock().await;
        for object in &release.objects {
            if let Some(address) = &object.address
                && self.may_helm_delete(&address.id()).await?
            {
                to_delete.push(object.manifest.clone());
            }
        }
        drop(ownership);
        release.uninstall(self.inputs, &to_delete).await
    }

    async fn may_helm_delete(&self, id: &ObjectId) -> Result<bool, Failure> {
        // Namespaces and CRDs wait for all else to be gone.
        if ApplyPhase::of(id) == ApplyPhase::Holders {
            return Ok(false);
        }
        let Some(entry) = self.unwanted.iter().find(|entry| entry.is(id)) else { return Ok(false) };
        let Some(address) = self.locate(entry).await? else { return Ok(false) };
        Ok(matches!(self.read_and_decide(entry, &address).await?, Decision::Delete { .. }))
    }

    /// Returns the first thing that is still waited for.
    async fn prune_objects(&self, inventory: &mut InventoryWriter) -> Result<Option<Blocker>, Failure> {
        let mut first_blocker = None;
        for phase in ApplyPhase::ALL.into_iter().rev() {
            // A Namespace or a CRD goes only after all that may be in it.
            if phase == ApplyPhase::Holders && first_blocker.is_some() {
                break;
            }
            let blocker = self.prune_phase(phase, inventory).await?;
            first_blocker = first_blocker.or(blocker);
        }
        Ok(first_blocker)
    }

    async fn prune_phase(
        &self,
        phase: ApplyPhase,
        inventory: &mut InventoryWriter,
    ) -> Result<Option<Blocker>, Failure> {
        let is_due = |entry: &&Entry| !entry.id().is_release() && ApplyPhase::of(&entry.id()) == phase;
        let entries: Vec<_> = self.unwanted.iter().filter(is_due).collect();
        let _ownership = self.inputs.cluster.ownership_lock.lock().await;
        let requests = entries.iter().map(|entry| async { self.tolerate(self.prune_one(entry).await) });
        let outcomes = concurrently(requests.collect()).await;

        let mut done = HashSet::new();
        for (entry, outcome) in entries.iter().zip(&outcomes) {
            if matches!(outcome, Ok(Outcome::Gone | Outcome::Kept)) {
                done.insert(entry.id());
            }
        }
        inventory.entries.retain(|entry| !done.contains(&entry.id()));
        // This is stored under the lock, or two bundles that leave together could each leave a shared object to the other.
        if outcomes.iter().any(|outcome| matches!(outcome, Ok(Outcome::Kept))) {
            inventory.store().await?;
        }
        Ok(all_or_first(outcomes)?.into_iter().find_map(Outcome::blocker))
    }

    async fn prune_one(&self, entry: &Entry) -> Result<Outcome, Failure> {
        let Some(address) = self.locate(entry).await? else { return Ok(Outcome::Gone) };
        let mut decision = self.read_and_decide(entry, &address).await?;
        if entry.id().is_namespace() && matches!(decision, Decision::Delete { .. }) {
            decision = self.objection_to_deleting(&entry.name).await?.unwrap_or(decision);
        }
        self.carry_out(&address, decision).await
    }

    async fn objection_to_deleting(&self, namespace: &str) -> Result<Option<Decision>, Failure> {
        match objection_from_owners(self.inputs, namespace) {
            Some(objection) => Ok(Some(objection)),
            None => objection_from_contents(&self.inputs.client, namespace).await,
        }
    }

    /// An entry has no address if its whole kind is gone.
    async fn locate(&self, entry: &Entry) -> Result<Option<ObjectAddress>, Failure> {
        let id = entry.id();
        self.inputs.client.locate(&id, &entry.version).await.map_err(|error| failure(&error).at(&id))
    }

    async fn read_and_decide(&self, entry: &Entry, address: &ObjectAddress) -> Result<Decision, Failure> {
        let Some(live) = self.inputs.client.get(address).await.map_err(about(address))? else {
            return Ok(Decision::Gone);
        };
        let owners = self.inputs.owners.of(&entry.id());
        Ok(decide(&Candidate { entry, live: &live, owners: &owners, rules: &self.rules }))
    }

    async fn carry_out(&self, address: &ObjectAddress, decision: Decision) -> Result<Outcome, Failure> {
        let client = &self.inputs.client;
        let id = address.id();
        match decision {
            Decision::Keep { why, remove_marker } => {
                if remove_marker {
                    keep_marker::remove(client, address).await?;
                }
                tracing::info!(object = %id, "not pruned: {why}");
                Ok(Outcome::Kept)
            }
            Decision::Wait(blocker) => Ok(Outcome::Waiting(blocker)),
            Decision::Gone => Ok(Outcome::Gone),
            Decision::Delete { uid } => {
                let deletion = client.delete(address, &uid).await.map_err(about(address))?;
                tracing::info!(object = %id, "pruned");
                let is_awaited = deletion != Deletion::Gone && is_worth_waiting_for(&id);
                Ok(if is_awaited { Outcome::Waiting(Blocker::Terminating(id)) } else { Outcome::Gone })
            }
        }
    }

    /// The user asked for this by `deleteNamespace`, so objects that Towline did not apply do not stand in the way.
    async fn delete_own_namespace(&self, inventory: &mut InventoryWriter) -> Result<Outcome, Failure> {
        // The emptied inventory is stored first, so that bundles which leave together do not wait for one another.
        inventory.store().await?;
        let options = self.rules.options;
        let address = ObjectAddress::core("Namespace", "", options.effective_namespace());
        let _ownership = self.inputs.cluster.ownership_lock.lock().await;
        let Some(live) = self.inputs.client.get(&address).await.map_err(about(&address))? else {
            return Ok(Outcome::Gone);
        };
        let is_marked_to_stay = why_kept(&address.id(), &live["metadata"], options).is_some();
        if is_marked_to_stay || !live["metadata"]["deletionTimestamp"].is_null() {
            return Ok(Outcome::Gone);
        }
        let delete = Decision::Delete { uid: text_at(&live, "/metadata/uid").to_owned() };
        self.carry_out(&address, objection_from_owners(self.inputs, &address.name).unwrap_or(delete)).await
    }
}
