//! Deploys plain manifests, or the output of Kustomize, by server-side apply.

use std::collections::HashMap;

use crate::agent::apply::write_ahead::{self, Intent};
use crate::agent::apply::{
    Applier, ApplyPhase, DryRun, PreparedObject, await_kinds, ensure_namespace, has_namespace_metadata, prepare,
};
use crate::agent::helm::fleet::WrapperRelease;
use crate::agent::inventory::InventoryWriter;
use crate::agent::observe::{Observation, Observations};
use crate::agent::pass::{Inputs, all_or_first, concurrently};
use crate::api::{Entry, Failure, ObjectId};
use crate::manifest::{Object, text_at};
use crate::runtime::objects::MANAGER;

#[derive(Clone, Copy)]
enum Action {
    Apply(ApplyPhase),
    EnsureNamespace,
    /// Custom resources can be tried only once their CRDs have been applied.
    TryCustomResources,
}

/// These come after the objects have been tried and recorded.
const ACTIONS: [Action; 8] = [
    Action::Apply(ApplyPhase::Holders),
    Action::EnsureNamespace,
    Action::TryCustomResources,
    Action::Apply(ApplyPhase::Foundations),
    Action::Apply(ApplyPhase::Connections),
    Action::Apply(ApplyPhase::Workloads),
    Action::Apply(ApplyPhase::Dependants),
    Action::Apply(ApplyPhase::Interceptors),
];

/// An object that has to be applied.
struct Due {
    object: PreparedObject,
    dry_run: DryRun,
}

/// An object that has been applied.
struct Applied {
    id: ObjectId,
    uid: String,
    observation: Observation,
}

pub async fn deploy(
    inputs: &Inputs<'_>,
    objects: Vec<Object>,
    inventory: &mut InventoryWriter,
    observations: &mut Observations,
) -> Result<(), Failure> {
    let options = &inputs.spec.options;
    let objects = prepare(inputs, objects).await?;
    let entries = write_ahead::entries_of(&objects);
    write_ahead::check_no_conflict(inputs, &entries)?;
    let uses_own_namespace = entries.iter().any(|entry| entry.namespace == options.effective_namespace());

    let applier = Applier { inputs, manager: MANAGER };
    let mut due = try_all(&applier, unsettled(inputs, objects, inventory, observations)).await?;
    // A release of Fleet's is looked for whenever no deploy is on record as finished.
    let from_fleet = if inventory.applied_digest.is_empty() { WrapperRelease::find(inputs).await? } else { None };
    let inherited = from_fleet.as_ref().map(|release| release.entries.clone()).unwrap_or_default();
    write_ahead::record(inputs, inventory, Intent { objects: &entries, release: None, inherited }).await?;

    for action in ACTIONS {
        match action {
            Action::Apply(phase) => apply_phase(&applier, phase, &due, inventory, observations).await?,
            Action::EnsureNamespace if uses_own_namespace || has_namespace_metadata(options) => {
                ensure_namespace(inputs).await?;
            }
            Action::EnsureNamespace => {}
            Action::TryCustomResources => try_untried(&applier, &mut due).await?,
        }
    }
    if let Some(release) = from_fleet {
        release.forget(&inputs.client).await?;
    }
    inventory.force_sync_generation = options.force_sync_generation;
    Ok(())
}

/// Leaves out the objects for which applying would change nothing, or would run a finished Job again.
fn unsettled(
    inputs: &Inputs<'_>,
    mut objects: Vec<PreparedObject>,
    inventory: &InventoryWriter,
    observations: &Observations,
) -> Vec<PreparedObject> {
    if inventory.force_sync_generation != inputs.spec.options.force_sync_generation {
        return objects;
    }
    let entries: HashMap<_, _> = inventory.wanted().map(|entry| (entry.id(), entry)).collect();
    objects
        .retain(|object| !entries.get(&object.id).is_some_and(|entry| is_settled(inputs, object, entry, observations)));
    objects
}

fn is_settled(inputs: &Inputs<'_>, object: &PreparedObject, entry: &Entry, observations: &Observations) -> bool {
    let was_applied = entry.hash == object.hash && !entry.uid.is_empty();
    // Another bundle may have written it a moment ago, which the watch has yet to show.
    let is_contested = inputs.owners.of(&object.id).iter().any(|owner| owner.entry.hash != object.hash);
    if !was_applied || is_contested {
        return false;
    }
    let is_finished_job = entry.succeeded.is_some();
    is_finished_job || observations.current(inputs, &object.id, &object.hash).is_some_and(|seen| seen.drift.is_none())
}

async fn try_all(applier: &Applier<'_>, mut objects: Vec<PreparedObject>) -> Result<Vec<Due>, Failure> {
    let dry_runs = applier.try_all(objects.iter_mut().collect()).await?;
    Ok(objects.into_iter().zip(dry_runs).map(|(object, dry_run)| Due { object, dry_run }).collect())
}

async fn try_untried(applier: &Applier<'_>, due: &mut [Due]) -> Result<(), Failure> {
    let mut untried: Vec<_> = due.iter_mut().filter(|due| due.dry_run.is_untried).collect();
    let mut objects: Vec<_> = untried.iter_mut().map(|due| &mut due.object).collect();
    await_kinds(&applier.inputs.client, &mut objects).await?;
    let dry_runs = applier.try_all(objects).await?;
    for (due, dry_run) in untried.into_iter().zip(dry_runs) {
        due.dry_run = dry_run;
    }
    Ok(())
}

async fn apply_phase(
    applier: &Applier<'_>,
    phase: ApplyPhase,
    due: &[Due],
    inventory: &mut InventoryWriter,
    observations: &mut Observations,
) -> Result<(), Failure> {
    let in_phase = due.iter().filter(|due| ApplyPhase::of(&due.object.id) == phase);
    let results = concurrently(in_phase.map(|due| apply_one(applier, due)).collect()).await;
    // What did get applied is noted even if another object failed.
    let mut uids = HashMap::new();
    for applied in results.iter().flatten() {
        uids.insert(applied.id.clone(), applied.uid.clone());
        observations.insert(applied.id.clone(), applied.observation.clone());
    }
    write_ahead::note_uids(&mut inventory.entries, &uids);
    all_or_first(results)?;
    Ok(())
}

async fn apply_one(applier: &Applier<'_>, Due { object, dry_run }: &Due) -> Result<Applied, Failure> {
    let position = applier.inputs.follow(&object.address);
    let live = applier.apply(object, dry_run).await?;
    let observation = Observation::of(applier.inputs, &object.address, &object.hash, &live, position);
    Ok(Applied { id: object.id.clone(), uid: text_at(&live, "/metadata/uid").to_owned(), observation })
}
