//! Applies the objects of one wave, phase by phase.

use std::collections::HashMap;

use super::obstacles;
use crate::agent::apply::{Applier, ApplyPhase, DryRun, Obstacle, PreparedObject, await_kinds, write_ahead};
use crate::agent::inventory::InventoryWriter;
use crate::agent::observe::{Observation, Observations};
use crate::agent::pass::{all_or_first, concurrently};
use crate::api::{Failure, ObjectId};
use crate::manifest::text_at;

/// An object that has to be applied.
pub struct Due {
    pub object: PreparedObject,
    /// It has none until it has been tried.
    pub dry_run: Option<DryRun>,
}

/// An object that has been applied.
struct Applied {
    id: ObjectId,
    uid: String,
    observation: Observation,
}

/// Dry-runs those of the objects that have not been tried.
pub async fn try_untried<'a>(applier: &Applier<'_>, due: impl IntoIterator<Item = &'a mut Due>) -> Result<(), Failure> {
    let mut untried: Vec<_> = due.into_iter().filter(|due| due.dry_run.is_none()).collect();
    let dry_runs = applier.try_all(untried.iter_mut().map(|due| &mut due.object).collect()).await?;
    for (due, dry_run) in untried.into_iter().zip(dry_runs) {
        due.dry_run = Some(dry_run).filter(|dry_run| !dry_run.is_untried);
    }
    Ok(())
}

pub struct WaveApplier<'a> {
    pub applier: &'a Applier<'a>,
    pub inventory: &'a mut InventoryWriter,
    pub observations: &'a mut Observations,
}

impl WaveApplier<'_> {
    /// What the state of the cluster refuses is passed over, and tried again once the rest is there.
    pub async fn apply(&mut self, due: Vec<Due>) -> Result<(), Failure> {
        let refused = self.apply_phases(due).await?;
        if refused.is_empty() {
            return Ok(());
        }
        let refusals: Vec<_> = refused.iter().map(|(object, failure)| (object, failure)).collect();
        obstacles::clear(self.applier, self.inventory, &refusals).await?;
        let again = refused.into_iter().map(|(object, _)| Due { object, dry_run: None });
        let refused = self.apply_phases(again.collect()).await?;
        // A webhook or a quota takes a moment to follow its object, so the refusal is not yet the commit's fault.
        let failures = refused.into_iter().map(|(_, failure)| Err::<(), _>(Failure { retry: true, ..failure }));
        all_or_first(failures.collect()).map(drop)
    }

    /// Returns the objects that met an obstacle.
    async fn apply_phases(&mut self, mut due: Vec<Due>) -> Result<Vec<(PreparedObject, Failure)>, Failure> {
        try_untried(self.applier, &mut due).await?;
        let mut refused = Vec::new();
        for phase in ApplyPhase::ALL {
            let in_phase: Vec<_> = due.extract_if(.., |due| ApplyPhase::of(&due.object.id) == phase).collect();
            refused.extend(self.apply_together(in_phase).await?);
            // Custom resources can be tried only once their CRDs have been applied.
            if phase == ApplyPhase::Holders {
                let mut objects: Vec<_> = due.iter_mut().map(|due| &mut due.object).collect();
                await_kinds(&self.applier.inputs.client, &mut objects).await?;
                try_untried(self.applier, &mut due).await?;
            }
        }
        Ok(refused)
    }

    async fn apply_together(&mut self, due: Vec<Due>) -> Result<Vec<(PreparedObject, Failure)>, Failure> {
        let results = concurrently(due.iter().map(|due| apply_one(self.applier, due)).collect()).await;
        let mut uids = HashMap::new();
        let mut applied_objects = Vec::new();
        let mut refused = Vec::new();
        let mut failures = Vec::new();
        for (due, result) in due.into_iter().zip(results) {
            match result {
                Ok(applied) => {
                    // An object that was only found there does not become ours to prune.
                    if !due.dry_run.as_ref().is_some_and(|dry_run| dry_run.is_left_alone) {
                        uids.insert(applied.id.clone(), applied.uid);
                    }
                    self.observations.insert(applied.id, applied.observation);
                    applied_objects.push(due.object);
                }
                Err(failure) if Obstacle::in_message(&failure.message).is_some() => refused.push((due.object, failure)),
                Err(failure) => failures.push(Err::<(), _>(failure)),
            }
        }
        // What did get applied is noted even if another object failed.
        write_ahead::note_uids(&mut self.inventory.entries, &uids);
        write_ahead::note_ignored(&mut self.inventory.entries, applied_objects.iter());
        all_or_first(failures)?;
        Ok(refused)
    }
}

async fn apply_one(applier: &Applier<'_>, Due { object, dry_run }: &Due) -> Result<Applied, Failure> {
    let position = applier.inputs.follow(&object.address);
    let live = applier.apply(object, &dry_run.clone().unwrap_or_default()).await?;
    let observation = Observation::of(applier.inputs, &object.address, &object.hash, &live, position).await;
    Ok(Applied { id: object.id.clone(), uid: text_at(&live, "/metadata/uid").to_owned(), observation })
}
