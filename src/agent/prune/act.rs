//! Takes a removal through its steps. Each waits until the one before has really gone.

use std::collections::HashSet;

use super::decide::{Blocker, PruneRules, Spared, is_leaving, leaving_entries};
use super::entry::{EntryPruner, Fate, find};
use super::usage::Usage;
use super::{crd, farewell, order};
use crate::agent::apply::{ApplyPhase, PreparedObject, write_ahead};
use crate::agent::hooks;
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::{Gate, Inputs, all_or_first, concurrently};
use crate::api::{Entry, Failure, HookEvent, ObjectId, Reason, Removal};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pruning {
    Done,
    Waiting(Blocker),
}

/// Prunes the stale entries, or all of them if the bundle is being removed.
pub async fn prune(inputs: &Inputs<'_>, inventory: &mut InventoryWriter) -> Result<Pruning, Failure> {
    // The approval must be the hub's current word, not one from before a cut connection.
    inventory.refresh().await?;
    if inventory.stored().metadata.generation != inputs.deployment.metadata.generation {
        return Ok(Pruning::Waiting(Blocker::NewerSpec));
    }
    inputs.owners.require_readable(&leaving_entries(inputs.spec, &inventory.entries))?;
    if inputs.spec.removal.is_some() {
        // The removal may be called off half-way, and the same digest must then be applied again.
        inventory.applied_digest.clear();
        inventory.store().await?;
    }
    let pruner = Pruner { inputs, rules: PruneRules::of(inputs.spec, &inventory.entries) };
    Ok(pruner.run(inventory).await?.map_or(Pruning::Done, Pruning::Waiting))
}

/// Each of its methods returns what is still waited for, if anything is.
struct Pruner<'a> {
    inputs: &'a Inputs<'a>,
    rules: PruneRules<'a>,
}

impl Pruner<'_> {
    async fn run(&self, inventory: &mut InventoryWriter) -> Result<Option<Blocker>, Failure> {
        let inputs = self.inputs;
        let mut releases = self.rules.leaving_releases.clone();
        if !self.rules.options.prunes() {
            // A release whose objects stay keeps its history, and no delete hook of its may run.
            inventory.entries.retain(|entry| !releases.contains(&entry.id()));
            releases.clear();
        }
        farewell::leave_shared_releases(inputs, inventory, &mut releases).await?;
        let hooks =
            self.tolerate(farewell::delete_hooks(inputs, inventory, &releases).await).await?.unwrap_or_default();
        if let Some(blocker) = self.run_hooks(inventory, HookEvent::PreDelete, &hooks).await? {
            return Ok(Some(blocker));
        }
        if let Some(blocker) = self.prune_objects(inventory).await? {
            return Ok(Some(blocker));
        }
        if let Some(blocker) = self.run_hooks(inventory, HookEvent::PostDelete, &hooks).await? {
            return Ok(Some(blocker));
        }
        if !hooks.is_empty() {
            self.tolerate(hooks::clean_up(inputs, inventory).await).await?;
        }
        for release in &releases {
            let _ownership = inputs.cluster.ownership.lock([release.clone()]).await;
            self.tolerate(farewell::forget_release(inputs, release).await).await?;
            inventory.entries.retain(|entry| !entry.is(release));
        }
        self.prune_holders(inventory).await
    }

    /// In a terminating namespace, what the account can no longer do is left. It is never tried with more rights.
    async fn tolerate<T>(&self, result: Result<T, Failure>) -> Result<Option<T>, Failure> {
        let is_hopeless = |failure: &Failure| {
            failure.reason == Reason::Forbidden || !failure.retry || failure.message.contains("forbidden")
        };
        match result {
            Err(failure) if self.is_best_effort() && is_hopeless(&failure) => {
                let failure = self.inputs.redactor.clean(failure).await;
                tracing::warn!("left in place, because the namespace is being deleted: {failure}");
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn is_best_effort(&self) -> bool {
        self.inputs.spec.removal == Some(Removal::BestEffort)
    }

    /// A terminating namespace waits for nothing.
    async fn tolerate_fate(&self, result: Result<Fate, Failure>) -> Result<Fate, Failure> {
        Ok(match self.tolerate(result).await? {
            Some(Fate::Waiting(_)) if self.is_best_effort() => Fate::Gone,
            fate => fate.unwrap_or(Fate::Gone),
        })
    }

    async fn run_hooks(
        &self,
        inventory: &mut InventoryWriter,
        event: HookEvent,
        hooks: &[PreparedObject],
    ) -> Result<Option<Blocker>, Failure> {
        let gate = self.tolerate(hooks::run_event(self.inputs, inventory, event, hooks).await).await?;
        Ok(if let Some(Gate::Closed(why)) = gate { Some(Blocker::Hook(why)) } else { None })
    }

    fn unwanted(&self, inventory: &InventoryWriter) -> Vec<Entry> {
        leaving_entries(self.inputs.spec, &inventory.entries)
    }

    /// Prunes all but Namespaces and CRDs.
    async fn prune_objects(&self, inventory: &mut InventoryWriter) -> Result<Option<Blocker>, Failure> {
        let unwanted = self.unwanted(inventory);
        let mut in_use = None;
        for step in order::steps(&unwanted).into_iter().filter(|step| step.phase != ApplyPhase::Holders) {
            if step.phase == ApplyPhase::Workloads
                && let Some(blocker) = self.let_dependants_finish(inventory).await?
            {
                return Ok(Some(blocker));
            }
            match self.prune_step(&step.entries, inventory).await? {
                Some(blocker) if blocker.is_in_use() => in_use = in_use.or(Some(blocker)),
                Some(blocker) => return Ok(Some(blocker)),
                None => {}
            }
        }
        Ok(in_use)
    }

    /// A workload may be the operator that clears the finalizers of a sibling's resources, or of those in a CRD that goes.
    async fn let_dependants_finish(&self, inventory: &mut InventoryWriter) -> Result<Option<Blocker>, Failure> {
        let is_dependant =
            |entry: &Entry| !entry.id().is_release() && ApplyPhase::of(&entry.id()) == ApplyPhase::Dependants;
        let unwanted = self.unwanted(inventory);
        // A bundle that has such resources in a lower wave waits for nobody, so no two wait for each other.
        if self.is_best_effort() || unwanted.iter().any(is_dependant) {
            return Ok(None);
        }
        for sibling in self.inputs.owners.siblings().iter().filter(|sibling| !sibling.spec.paused) {
            let spec = &sibling.spec;
            let is_going_ahead = match spec.removal {
                Some(removal) => removal != Removal::Pending,
                // When the GitRepo goes, a bundle that keeps its resources is never given leave to prune.
                None => spec.prune || self.inputs.spec.removal.is_none(),
            };
            let leaving = sibling.entries().iter().find(|entry| is_leaving(spec, entry) && is_dependant(entry));
            if let Some(entry) = leaving.filter(|_| is_going_ahead) {
                return Ok(Some(Blocker::GoesFirst(entry.id())));
            }
        }
        let mut occupied = Vec::new();
        for entry in unwanted.iter().filter(|entry| entry.id().is_crd() && self.rules.options.delete_crd_resources) {
            if let Some(found) = find(self.inputs, entry).await?
                && crd::instances(self.inputs, &found.live).await.is_ok_and(|instances| !instances.is_empty())
            {
                occupied.push(entry);
            }
        }
        let blocker = self.prune_step(&occupied, inventory).await?;
        Ok(blocker.filter(|blocker| !matches!(blocker, Blocker::RolledBack(_))))
    }

    async fn prune_holders(&self, inventory: &mut InventoryWriter) -> Result<Option<Blocker>, Failure> {
        let holders = self.unwanted(inventory);
        let blocker = self.prune_step(&holders.iter().collect::<Vec<_>>(), inventory).await?;
        let spec = self.inputs.spec;
        if blocker.is_some() || spec.removal.is_none() || !spec.options.delete_namespace {
            return Ok(blocker);
        }
        // The emptied inventory is stored first, so that bundles which leave together do not wait for one another.
        inventory.store().await?;
        let namespace = ObjectId::new("", "Namespace", "", spec.options.effective_namespace());
        self.inputs.owners.require_readable(&[Entry::new(namespace.clone(), "v1")])?;
        let _ownership = self.inputs.cluster.ownership.lock_to_delete([namespace]).await;
        let fate = self.tolerate_fate(self.entry_pruner().delete_own_namespace().await).await?;
        Ok(if let Fate::Waiting(blocker) = fate { Some(blocker) } else { None })
    }

    fn entry_pruner(&self) -> EntryPruner<'_> {
        EntryPruner { inputs: self.inputs, rules: &self.rules, usage: Usage::default() }
    }

    async fn prune_step(
        &self,
        entries: &[&Entry],
        inventory: &mut InventoryWriter,
    ) -> Result<Option<Blocker>, Failure> {
        if entries.is_empty() {
            return Ok(None);
        }
        let pruner = self.entry_pruner();
        let _ownership = pruner.lock(entries).await;
        let requests = entries.iter().map(|entry| async { self.tolerate_fate(pruner.prune(entry).await).await });
        let fates = concurrently(requests.collect()).await;

        let mut done = HashSet::new();
        for (entry, fate) in entries.iter().zip(&fates) {
            if matches!(fate, Ok(Fate::Gone | Fate::Kept(_))) {
                done.insert(entry.id());
            }
            if let Ok(Fate::Kept(why @ (Spared::Occupied(_) | Spared::Unreadable(_) | Spared::NeverApplied))) = fate {
                let warning = format!("{} has left git and stays: {why}", entry.id());
                let warnings = [vec![warning], inventory.warnings.clone()].concat();
                write_ahead::note_warnings(inventory, &warnings);
            }
        }
        inventory.entries.retain(|entry| !done.contains(&entry.id()));
        // Two bundles that leave together could each leave a shared object to the other, so this is stored under the lock.
        if fates.iter().any(|fate| matches!(fate, Ok(Fate::Kept(_)))) {
            inventory.store().await?;
        }
        let blockers = all_or_first(fates)?
            .into_iter()
            .filter_map(|fate| if let Fate::Waiting(blocker) = fate { Some(blocker) } else { None });
        Ok(blockers.min_by_key(Blocker::is_in_use))
    }
}
