//! Sorts the plain manifests of a bundle by what their marks make of them.

use std::collections::BTreeSet;

use crate::agent::apply::{PreparedObject, is_served, only_served, prepare_with};
use crate::agent::hooks::name_generated;
use crate::agent::pass::Inputs;
use crate::api::{Entry, Failure, HookEvent, ObjectId, Reason};
use crate::manifest::Object;
use crate::render::finish::defined_kinds;
use crate::render::marks::{Marks, Role, check_own_hook};

#[derive(Default)]
pub struct Plan {
    pub objects: Vec<PreparedObject>,
    pub hooks: Vec<PreparedObject>,
    /// The cluster lacks the kinds of these, which something that comes before them may install.
    pub unknown: Vec<Object>,
    pub skipped: Vec<ObjectId>,
    /// The waves of the objects and of the hooks that run among them.
    pub waves: BTreeSet<i32>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub async fn of(inputs: &Inputs<'_>, mut all: Vec<Object>) -> Result<Self, Failure> {
        let options = &inputs.spec.options;
        let own_kinds = defined_kinds(&all);
        let marks: Vec<_> = all.iter().map(|object| Marks::of(&object.value)).collect();
        let among_waves = marks.iter().filter(|marks| is_among_waves(marks));
        let mut plan = Self { waves: among_waves.map(|marks| marks.wave).collect(), ..Self::default() };
        let has_early_hooks = marks.iter().any(|marks| marks.runs_at(HookEvent::PreApply));

        let mut objects = Vec::new();
        let mut hooks = Vec::new();
        let mut skipped = Vec::new();
        name_generated(all.iter_mut().map(|object| &mut object.value), &inputs.spec.digest);
        for (object, marks) in all.into_iter().zip(marks) {
            let id = object.id();
            check_own_hook(&object.value).map_err(|failure| failure.at(format_args!("{id} ({})", object.file)))?;
            plan.warnings.extend(marks.warnings.iter().map(|warning| format!("{id} ({}): {warning}", object.file)));
            let is_in_first_wave = is_among_waves(&marks) && plan.waves.first() == Some(&marks.wave);
            let comes_first = marks.runs_at(HookEvent::PreApply) || (is_in_first_wave && !has_early_hooks);
            let is_own_kind = own_kinds.iter().any(|kind| kind.is_kind_of(&id));
            match marks.role {
                Role::Skipped => skipped.push(object),
                _ if !comes_first && !is_own_kind && !is_served(inputs, &object).await? => plan.unknown.push(object),
                Role::Hook(_) => hooks.push(object),
                Role::Object => objects.push(object),
            }
        }
        plan.objects = prepare_with(inputs, objects, &own_kinds, options).await?;
        plan.hooks = prepare_with(inputs, hooks, &own_kinds, options).await?;
        for object in only_served(inputs, skipped).await? {
            // What could not have been applied is in no inventory.
            let prepared = prepare_with(inputs, vec![object], &[], options).await.unwrap_or_default();
            plan.skipped.extend(prepared.into_iter().map(|object| object.id));
        }
        Ok(plan)
    }

    /// Hooks are listed too, so that they are pruned. A delete hook is not, because it outlasts the inventory.
    pub fn entries(&self) -> Vec<Entry> {
        let is_listed = |hook: &&PreparedObject| {
            let runs_in_a_deploy =
                matches!(&hook.marks.role, Role::Hook(events) if events.iter().any(|event| !event.is_deletion()));
            runs_in_a_deploy && self.objects.iter().all(|object| object.id != hook.id)
        };
        self.objects.iter().chain(self.hooks.iter().filter(is_listed)).map(PreparedObject::entry).collect()
    }

    pub fn has_hook_at(&self, events: &[HookEvent]) -> bool {
        let unknown = self.unknown.iter().map(|object| Marks::of(&object.value));
        let mut all = self.hooks.iter().map(|hook| hook.marks.clone()).chain(unknown);
        all.any(|marks| events.iter().any(|event| marks.runs_at(*event)))
    }

    /// Whether all of it is applied in one go, so that there is no progress to store.
    pub fn is_simple(&self) -> bool {
        self.waves.len() <= 1 && self.hooks.is_empty() && self.unknown.is_empty() && self.skipped.is_empty()
    }

    /// Fails if something whose turn has come is still of an unknown kind.
    pub async fn require_known(&self, inputs: &Inputs<'_>, is_due: impl Fn(&Marks) -> bool) -> Result<(), Failure> {
        let due = self.unknown.iter().filter(|object| is_due(&Marks::of(&object.value))).cloned().collect();
        match prepare_with(inputs, due, &[], &inputs.spec.options).await?.first() {
            Some(object) => {
                Err(Failure::transient(Reason::Waiting, format!("the kind of {} has just arrived", object.id)))
            }
            None => Ok(()),
        }
    }
}

pub fn is_among_waves(marks: &Marks) -> bool {
    marks.role == Role::Object || marks.runs_at(HookEvent::Apply)
}
