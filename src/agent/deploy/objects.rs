//! Deploys plain manifests, or the output of Kustomize: early hooks first, and then wave after wave.

use std::collections::HashMap;

use super::plan::{Plan, is_among_waves};
use super::sequence::is_job_to_skip;
use super::wave::{Due, WaveApplier, try_untried};
use super::{conflict, finish};
use crate::agent::apply::write_ahead::{self, Intent};
use crate::agent::apply::{Applier, Obstacle, PreparedObject, ensure_namespace, has_namespace_metadata, time_to_live};
use crate::agent::helm::fleet::WrapperRelease;
use crate::agent::hooks;
use crate::agent::inventory::InventoryWriter;
use crate::agent::observe::{self, Drift, Observations, Standing};
use crate::agent::pass::{Gate, Inputs};
use crate::agent::prune::in_the_way::sets_rules;
use crate::api::{Entry, Failure, HookEvent, Reason, Sequence, is_built_in_group};
use crate::manifest::Object;
use crate::runtime::objects::MANAGER;

pub async fn deploy(
    inputs: &Inputs<'_>,
    objects: Vec<Object>,
    mut sequence: Sequence,
    inventory: &mut InventoryWriter,
    observations: &mut Observations,
) -> Result<Gate, Failure> {
    let mut plan = Plan::of(inputs, objects).await?;
    let mut entries = plan.entries();
    for job in plan.objects.extract_if(.., |object| is_job_to_skip(inputs.spec, inventory, object)) {
        for entry in entries.iter_mut().filter(|entry| entry.is(&job.id)) {
            entry.not_run = true;
        }
    }
    let applier = Applier { inputs, manager: MANAGER };
    conflict::check_objects(&applier, inventory, &entries, &plan.objects).await?;

    let unsettled = unsettled(inputs, std::mem::take(&mut plan.objects), inventory, observations);
    let mut due: Vec<_> = unsettled.into_iter().map(|object| Due { object, dry_run: None }).collect();
    let has_begun = inventory.sequence.revision == sequence.revision && !sequence.was_applied;
    if !has_begun {
        try_ahead(&applier, &plan, &mut due).await?;
        sequence.awaits_health |=
            !sequence.was_applied && plan.has_hook_at(&[HookEvent::PostApply, HookEvent::OnFailure]);
        sequence.has_delete_hooks = plan.has_hook_at(&[HookEvent::PreDelete, HookEvent::PostDelete]);
    }
    // A release of Fleet's is looked for whenever no deploy is on record as finished.
    let from_fleet = if inventory.applied_digest.is_empty() { WrapperRelease::find(inputs).await? } else { None };
    let intent = Intent {
        objects: &entries,
        release: None,
        inherited: from_fleet.as_ref().map(|release| release.entries.clone()).unwrap_or_default(),
        skipped: plan.skipped.clone(),
        sequence: if plan.is_simple() { Sequence::default() } else { sequence },
        warnings: plan.warnings.clone(),
    };
    write_ahead::record(inputs, inventory, intent).await?;

    let waves = WaveApplier { applier: &applier, inventory, observations };
    let result = Rollout { inputs, plan: &plan, waves }.run(due).await;
    let gate = finish::after_failure(inputs, inventory, &plan, result).await?;
    if gate == Gate::Open
        && let Some(release) = from_fleet
    {
        release.forget(&inputs.client).await?;
    }
    Ok(gate)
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
    objects.retain(|object| {
        let may_have_gone = time_to_live::withheld(&object.manifest).is_some();
        !may_have_gone || write_ahead::completed_elsewhere(inputs, &object.id, &object.hash).is_none()
    });
    objects
        .retain(|object| !entries.get(&object.id).is_some_and(|entry| is_settled(inputs, object, entry, observations)));
    objects
}

fn is_settled(inputs: &Inputs<'_>, object: &PreparedObject, entry: &Entry, observations: &Observations) -> bool {
    let is_on_record = entry.hash == object.hash && !entry.uid.is_empty();
    // Another bundle may have written it a moment ago, which the watch has yet to show.
    let is_contested = inputs.owners.of(&object.id).iter().any(|owner| owner.entry.hash != object.hash);
    if !is_on_record || is_contested {
        return false;
    }
    let is_finished_job = entry.succeeded.is_some();
    is_finished_job || observations.current(inputs, &object.id, &object.hash).is_some_and(|seen| seen.drift.is_none())
}

/// Tries all that can be tried before anything changes, so that an invalid commit changes nothing.
async fn try_ahead(applier: &Applier<'_>, plan: &Plan, due: &mut [Due]) -> Result<(), Failure> {
    let has_early_hooks = plan.has_hook_at(&[HookEvent::PreApply]);
    let comes_first = |due: &Due| !has_early_hooks && plan.waves.first() == Some(&due.object.marks.wave);
    // What comes before a custom resource may change its CRD.
    let can_be_tried = |due: &&mut Due| comes_first(due) || is_built_in_group(&due.object.id.group);
    match try_untried(applier, due.iter_mut().filter(can_be_tried)).await {
        // An early hook may be there to clear the way.
        Err(failure) if has_early_hooks && failure.reason == Reason::ImmutableField => {}
        result => result?,
    }
    // These findings will be out of date when their turn comes.
    for due in due.iter_mut().filter(|due| !comes_first(due)) {
        due.dry_run = None;
    }
    Ok(())
}

/// Takes a recorded revision as far as it can go in this pass.
struct Rollout<'a> {
    inputs: &'a Inputs<'a>,
    plan: &'a Plan,
    waves: WaveApplier<'a>,
}

impl Rollout<'_> {
    /// What meets an obstacle may have been waiting for a webhook or a quota that is changed only in a later wave.
    async fn run(&mut self, due: Vec<Due>) -> Result<Gate, Failure> {
        let rules = due.iter().map(|due| &due.object).filter(|object| sets_rules(&object.id));
        let mut rules: Vec<_> = rules.map(|object| Due { object: object.clone(), dry_run: None }).collect();
        let result = self.run_in_order(due).await;
        if let Err(failure) = &result
            && Obstacle::in_message(&failure.message).is_some()
        {
            let inventory = &*self.waves.inventory;
            rules.retain(|rule| inventory.wanted().any(|entry| entry.is(&rule.object.id) && !entry.uid.is_empty()));
            self.waves.apply(rules).await?;
        }
        result
    }

    async fn run_in_order(&mut self, mut due: Vec<Due>) -> Result<Gate, Failure> {
        self.make_namespaces(&mut due).await?;
        let is_in_sequence = !self.plan.is_simple() && !self.waves.inventory.sequence.was_applied;
        if is_in_sequence {
            let gate =
                hooks::run_event(self.inputs, self.waves.inventory, HookEvent::PreApply, &self.plan.hooks).await?;
            if gate != Gate::Open {
                return Ok(gate);
            }
        }
        for &wave in &self.plan.waves {
            self.plan.require_known(self.inputs, |marks| is_among_waves(marks) && marks.wave == wave).await?;
            let in_wave = due.extract_if(.., |due| due.object.marks.wave == wave).collect();
            if !is_in_sequence {
                self.waves.apply(in_wave).await?;
            } else if let Gate::Closed(why) = self.run_wave(wave, in_wave).await? {
                return Ok(Gate::Closed(why));
            }
        }
        Ok(Gate::Open)
    }

    /// Namespaces come first whatever their wave, because the earliest hook may need one.
    async fn make_namespaces(&mut self, due: &mut Vec<Due>) -> Result<(), Failure> {
        self.waves.apply(due.extract_if(.., |due| due.object.id.is_namespace()).collect()).await?;
        let options = &self.inputs.spec.options;
        let is_used = self.waves.inventory.wanted().any(|entry| entry.namespace == options.effective_namespace());
        if is_used || has_namespace_metadata(options) {
            ensure_namespace(self.inputs).await?;
        }
        Ok(())
    }

    async fn run_wave(&mut self, wave: i32, due: Vec<Due>) -> Result<Gate, Failure> {
        let inputs = self.inputs;
        if self.waves.inventory.sequence.healthy_wave >= Some(wave) {
            return Ok(Gate::Open);
        }
        if self.waves.inventory.sequence.applied_wave < Some(wave) {
            self.waves.apply(due).await?;
            self.waves.inventory.sequence.applied_wave = Some(wave);
        }
        let inventory = &mut *self.waves.inventory;
        let hooks =
            self.plan.hooks.iter().filter(|hook| hook.marks.runs_at(HookEvent::Apply) && hook.marks.wave == wave);
        let gate = hooks::run_group(inputs, inventory, HookEvent::Apply, hooks.collect()).await?;
        // Nothing follows the last wave, so its health is reported like that of any bundle.
        if gate != Gate::Open || self.plan.waves.last() == Some(&wave) {
            return Ok(gate);
        }
        self.await_health(wave).await
    }

    async fn await_health(&mut self, wave: i32) -> Result<Gate, Failure> {
        let WaveApplier { inventory, observations, .. } = &mut self.waves;
        observe::observe(self.inputs, inventory, observations, |entry| entry.wave <= wave).await?;
        let result = match observations.standing(inventory.followed().filter(|entry| entry.wave == wave)) {
            Standing::Healthy => {
                inventory.sequence.healthy_wave = Some(wave);
                return Ok(Gate::Open);
            }
            Standing::InProgress(why) => Ok(Gate::Closed(format!("waiting for wave {wave}: {why}"))),
            Standing::Missing(id) => Ok(Gate::Closed(format!("waiting for wave {wave}: {id} is missing"))),
            Standing::Failed(why) => Err(Failure::permanent(Reason::HealthFailed, format!("wave {wave}: {why}"))),
        };
        // The wave may be waiting in vain for something that has been deleted or edited since it was applied.
        let corrects_drift = self.inputs.spec.options.corrects_drift();
        let needs_applying = |entry: &Entry| {
            let drift = observations.get(&entry.id()).and_then(|seen| seen.drift.as_ref());
            entry.wave <= wave && drift.is_some_and(|drift| corrects_drift || *drift == Drift::Missing)
        };
        if inventory.followed().any(needs_applying) {
            inventory.sequence.applied_wave = None;
            inventory.sequence.healthy_wave = None;
        }
        result
    }
}
