//! Turns Flux's `dependsOn` into that of bundles, once every unit has its name.

use serde_json::{Value, json};

use super::source::Sources;
use super::unit::{Reference, Unit};

pub fn link(units: &mut [Unit<'_>], sources: &Sources<'_>) {
    for position in 0..units.len() {
        for reference in std::mem::take(&mut units[position].depends_on) {
            let mut warnings = Vec::new();
            let entries = entries_for(&units[position], &reference, units, sources, &mut warnings);
            let draft = &mut units[position].draft;
            draft.add_to_list("/dependsOn", entries);
            draft.warnings.extend(warnings);
        }
    }
}

fn entries_for(
    dependant: &Unit<'_>,
    reference: &Reference,
    units: &[Unit<'_>],
    sources: &Sources<'_>,
    warnings: &mut Vec<String>,
) -> Vec<Value> {
    let Some(named) = units.iter().find(|unit| reference.is_to(&unit.resource)) else {
        warnings.push(format!("its dependency on {reference}, which is not converted, does not carry over"));
        return Vec::new();
    };
    // The health of a Kustomization takes in that of the HelmReleases that it applies.
    let is_its_release = |unit: &&Unit<'_>| {
        let is_its_child = sources.parent_of(&unit.resource).is_some_and(|parent| parent.is_same_as(&named.resource));
        named.waits_for_health && unit.resource.kind == "HelmRelease" && is_its_child
    };
    let mut entries = Vec::new();
    for unit in std::iter::once(named).chain(units.iter().filter(is_its_release)) {
        let is_beside = unit.draft.namespace == dependant.draft.namespace
            && unit.draft.spec["targets"] == dependant.draft.spec["targets"];
        if !is_beside {
            warnings.push(format!(
                "its dependency on {} does not carry over to another namespace or cluster",
                unit.resource
            ));
            continue;
        }
        if unit.draft.is_paused() {
            warnings.push(format!("it takes nothing over while {}, which it depends on, stays paused", unit.resource));
        }
        entries.push(entry_for(unit));
    }
    entries
}

/// Drift holds no dependant back in Flux, and unless it waits for health, nor does that.
fn entry_for(unit: &Unit<'_>) -> Value {
    let states =
        if unit.waits_for_health { json!(["Ready", "Modified"]) } else { json!(["Ready", "Modified", "NotReady"]) };
    json!({"name": unit.draft.name, "acceptedStates": states})
}
