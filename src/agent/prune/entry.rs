//! Prunes one entry: reads what `decide` needs, and carries its decision out.

use std::sync::Arc;

use serde_json::Value;

use super::crd;
use super::decide::{Blocker, Candidate, Decision, PruneRules, Spared, decide, is_worth_waiting_for};
use super::namespace::{KeptBy, objection_from_contents, objection_from_owners};
use super::usage::Usage;
use crate::agent::apply::{ApplyPhase, owned_claim};
use crate::agent::cluster::OwnershipGuard;
use crate::agent::helm::keep_marker;
use crate::agent::inventory::OtherOwner;
use crate::agent::pass::Inputs;
use crate::api::{BundleDeployment, Entry, Failure, ObjectId, Reason};
use crate::render::helm_marks::release_of;
use crate::render::keep::why_kept;
use crate::runtime::objects::{Deletion, Found, ObjectAddress, about, failure};

/// What became of one entry.
pub enum Fate {
    Gone,
    Kept(Spared),
    Waiting(Blocker),
}

pub async fn find(inputs: &Inputs<'_>, entry: &Entry) -> Result<Option<Found>, Failure> {
    let id = entry.id();
    inputs.client.find(&id, &entry.version).await.map_err(|error| failure(&error).at(&id))
}

/// The caller locks the entries first.
pub struct EntryPruner<'a> {
    pub inputs: &'a Inputs<'a>,
    pub rules: &'a PruneRules<'a>,
    pub usage: Usage,
}

impl EntryPruner<'_> {
    /// The releases are locked too, because a bundle that takes one over inherits its objects.
    pub async fn lock(&self, entries: &[&Entry]) -> OwnershipGuard<'_> {
        let mut objects = self.rules.leaving_releases.clone();
        objects.extend(entries.iter().map(|entry| entry.id()));
        self.inputs.cluster.ownership.lock_to_delete(objects).await
    }

    pub async fn prune(&self, entry: &Entry) -> Result<Fate, Failure> {
        let Some(found) = find(self.inputs, entry).await? else { return Ok(Fate::Gone) };
        self.prune_found(entry, &found, &self.inputs.owners.of(&entry.id())).await
    }

    pub async fn prune_found(&self, entry: &Entry, found: &Found, owners: &[OtherOwner]) -> Result<Fate, Failure> {
        let mut decision = decide(&Candidate { entry, live: &found.live, owners, rules: self.rules });
        if decision == Decision::Delete && self.is_spared_by_rollback(&found.address).await? {
            decision = Decision::Wait(Blocker::RolledBack(entry.id()));
        }
        if decision == Decision::Delete {
            decision = self.objection(&entry.id(), &found.live).await?.unwrap_or(decision);
        }
        self.carry_out(found, decision).await
    }

    /// Git has not given up what a later commit added, so going back must lose none of its data.
    async fn is_spared_by_rollback(&self, address: &ObjectAddress) -> Result<bool, Failure> {
        if !self.inputs.spec.rollback {
            return Ok(false);
        }
        if address.id().holds_data() {
            return Ok(true);
        }
        match owned_claim(&self.inputs.client, address).await {
            // An account that may not list claims cannot show that there are none.
            Err(failure) if failure.reason == Reason::Forbidden => Ok(true),
            owned => Ok(owned?.is_some()),
        }
    }

    /// What the rest of the cluster has against deleting an object.
    async fn objection(&self, id: &ObjectId, live: &Value) -> Result<Option<Decision>, Failure> {
        // A bundle that waits for the release has not rendered it, and so cannot list its objects.
        let leaving_release = release_of(live).filter(|release| self.rules.leaving_releases.contains(release));
        let release_owners = leaving_release.map(|release| self.inputs.owners.of(&release)).unwrap_or_default();
        if let Some(heir) = release_owners.iter().find(|owner| owner.wants_it()) {
            return Ok(Some(Decision::keep(Spared::HandedOver(heir.name()))));
        }
        if id.is_namespace() {
            return self.objection_to_namespace(&id.name, KeptBy::Anything).await;
        }
        if id.is_crd() {
            return crd::objection(self.inputs, self.rules, live).await;
        }
        let Some(user) = self.usage.user_of(self.inputs, id, live).await? else { return Ok(None) };
        if !user.is_ending && self.is_last_of_its_gitrepo() {
            return Ok(Some(Decision::keep(Spared::StillUsed(user.id))));
        }
        Ok(Some(Decision::Wait(Blocker::InUse { id: id.clone(), user: user.id })))
    }

    /// Whether the whole GitRepo is leaving the cluster, and has no workload left whose pods could still go.
    fn is_last_of_its_gitrepo(&self) -> bool {
        let may_run_pods =
            |entry: &Entry| !entry.id().is_release() && ApplyPhase::of(&entry.id()) >= ApplyPhase::Workloads;
        let is_done = |sibling: &Arc<BundleDeployment>| {
            sibling.spec.removal.is_some() && !sibling.entries().iter().any(may_run_pods)
        };
        self.inputs.spec.removal.is_some() && self.inputs.owners.siblings().iter().all(is_done)
    }

    async fn objection_to_namespace(&self, name: &str, kept_by: KeptBy) -> Result<Option<Decision>, Failure> {
        match objection_from_owners(self.inputs, name) {
            Some(objection) => Ok(Some(objection)),
            None => objection_from_contents(&self.inputs.client, name, kept_by).await,
        }
    }

    async fn carry_out(&self, Found { address, live }: &Found, decision: Decision) -> Result<Fate, Failure> {
        let client = &self.inputs.client;
        let id = address.id();
        match decision {
            Decision::Keep { why, remove_marker } => {
                if remove_marker {
                    keep_marker::remove(client, address).await?;
                }
                tracing::info!(object = %id, "not pruned: {why}");
                Ok(Fate::Kept(why))
            }
            Decision::Wait(blocker) => Ok(Fate::Waiting(blocker)),
            Decision::Gone => Ok(Fate::Gone),
            Decision::Delete => {
                let deletion = client.delete_with_pods(address, live).await.map_err(about(address))?;
                tracing::info!(object = %id, "pruned");
                let is_awaited = deletion != Deletion::Gone && is_worth_waiting_for(&id);
                Ok(if is_awaited { Fate::Waiting(Blocker::Terminating(id)) } else { Fate::Gone })
            }
        }
    }

    /// The user asked for this by `deleteNamespace`, so of the objects in it only marked ones stand in the way.
    pub async fn delete_own_namespace(&self) -> Result<Fate, Failure> {
        let options = self.rules.options;
        let address = ObjectAddress::core("Namespace", "", options.effective_namespace());
        let Some(live) = self.inputs.client.get(&address).await.map_err(about(&address))? else {
            return Ok(Fate::Gone);
        };
        let is_marked_to_stay = why_kept(&address.id(), &live["metadata"], options).is_some();
        if is_marked_to_stay || !live["metadata"]["deletionTimestamp"].is_null() {
            return Ok(Fate::Gone);
        }
        if self.inputs.spec.rollback {
            return Ok(Fate::Waiting(Blocker::RolledBack(address.id())));
        }
        let objection = self.objection_to_namespace(&address.name, KeptBy::KeepMarks).await?;
        self.carry_out(&Found { address, live }, objection.unwrap_or(Decision::Delete)).await
    }
}
