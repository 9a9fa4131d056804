//! Writes a GitRepo's Bundles.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kube::ResourceExt;

use super::observe::Observed;
use crate::api::names::{GITREPO_LABEL, labelled};
use crate::api::{Bundle, BundleSpec, GitRepo, Placement, Rollback, Snapshot, SnapshotBundle, to_json};
use crate::controller::shared::choose::Choice;
use crate::controller::shared::indexes::ByRepo;
use crate::runtime::{Cache, Key};

const PARALLEL_WRITES: usize = 16;

/// The specs of a GitRepo's Bundles, by name.
type Specs = BTreeMap<String, BundleSpec>;

/// Moves the Bundles to the chosen Snapshot. Without one, they keep their content and their place.
pub async fn sync(cache: &Cache<Bundle>, repo: &GitRepo, observed: &Observed) -> kube::Result<()> {
    let key = Key::of(repo);
    let specs = wanted_specs(repo, observed, &cache.find(&ByRepo(key.clone())));
    let writes = stream::iter(specs).map(|(name, spec)| write(cache, key.sibling(&name), spec));
    writes.buffer_unordered(PARALLEL_WRITES).try_collect().await
}

/// Whether following the choice would change what some cluster is given.
pub fn would_deploy(repo: &GitRepo, observed: &Observed, existing: &[Arc<Bundle>]) -> bool {
    let place = |spec: &BundleSpec| Placement {
        ignores_windows: false,
        rollback: Rollback::default(),
        ..spec.placement.clone()
    };
    let specs = wanted_specs(repo, observed, existing);
    specs.len() != existing.len()
        || existing.iter().any(|bundle| {
            let old = &bundle.spec;
            let new = &specs[&bundle.name_any()];
            new.definition != old.definition || new.removed != old.removed || place(new) != place(old)
        })
}

fn wanted_specs(repo: &GitRepo, observed: &Observed, existing: &[Arc<Bundle>]) -> Specs {
    let before: Specs = existing.iter().map(|bundle| (bundle.name_any(), bundle.spec.clone())).collect();
    let mut specs = before.clone();
    let mut placement = None;
    if let Some(snapshot) = observed.choice.snapshot() {
        take_content(&mut specs, snapshot);
        placement = Some(chosen_placement(repo, observed));
    } else if !observed.pins.is_empty() {
        // A bundle can be taken back while the rest must stay, but is released only by a move.
        placement = existing.first().map(|bundle| bundle.spec.placement.clone());
    }
    if let Some(mut placement) = placement {
        for (name, snapshot) in &observed.pins {
            let Some(entry) = snapshot.bundle(name) else { continue };
            let mut spec = before.get(name).cloned().unwrap_or_default();
            take_entry(&mut spec, entry, snapshot);
            specs.insert(name.clone(), spec);
            placement.rollback.bundles.insert(name.clone(), snapshot.name_any());
            placement.rollback.options = repo.spec.pin_options;
        }
        for spec in specs.values_mut() {
            spec.placement.clone_from(&placement);
        }
    }
    for spec in specs.values_mut() {
        spec.git_repo = repo.name_any();
        spec.paused = repo.spec.paused;
        spec.service_account.clone_from(&repo.spec.service_account);
    }
    specs
}

fn chosen_placement(repo: &GitRepo, observed: &Observed) -> Placement {
    let mut rollback = Rollback::default();
    match &observed.choice {
        Choice::RolledBack { .. } => rollback.automatic = true,
        Choice::Pinned(snapshot) => {
            rollback.snapshot = snapshot.name_any();
            rollback.options = repo.spec.pin_options;
        }
        _ => {}
    }
    let force_sync_generation = observed.highest().map_or(0, |highest| highest.spec.force_sync_generation);
    Placement { force_sync_generation, ignores_windows: observed.ignores_windows, rollback, ..repo.spec.placement() }
}

/// Gives each Bundle what the Snapshot has for it, and marks the others as removed.
fn take_content(specs: &mut Specs, snapshot: &Snapshot) {
    for (name, spec) in specs.iter_mut() {
        // Git has dropped what a removed bundle had, so that must not be deployed again if the bundle comes back broken.
        if spec.removed && snapshot.spec.bundles.iter().any(|entry| entry.name == *name) {
            spec.definition = None;
        }
        spec.removed = true;
    }
    for entry in &snapshot.spec.bundles {
        take_entry(specs.entry(entry.name.clone()).or_default(), entry, snapshot);
    }
}

fn take_entry(spec: &mut BundleSpec, entry: &SnapshotBundle, snapshot: &Snapshot) {
    // A bundle that failed to render keeps its last good content; one that is unchanged costs no write.
    if entry.definition.is_some() && entry.definition != spec.definition {
        spec.definition.clone_from(&entry.definition);
        spec.commit.clone_from(&snapshot.spec.commit);
    }
    spec.error = entry.error.as_ref().map(ToString::to_string).unwrap_or_default();
    spec.path.clone_from(&entry.path);
    spec.removed = false;
}

async fn write(cache: &Cache<Bundle>, key: Key, spec: BundleSpec) -> kube::Result<()> {
    let existing = cache.get(&key);
    let is_up_to_date = match &existing {
        Some(bundle) => bundle.spec == spec,
        // A removed Bundle that is missing has just been wound up.
        None => spec.removed,
    };
    if is_up_to_date {
        return Ok(());
    }
    let definition = spec.definition.as_ref();
    let annotations = definition.map(|definition| definition.annotations.clone()).unwrap_or_default();
    let mut labels = definition.map(|definition| definition.labels.clone()).unwrap_or_default();
    labels.insert(GITREPO_LABEL.into(), spec.git_repo.clone());

    if let Some(own) = existing.filter(|bundle| bundle.spec.git_repo == spec.git_repo) {
        let fields = [
            ("/spec", to_json(&spec)),
            ("/metadata/labels", to_json(&labels)),
            ("/metadata/annotations", to_json(&annotations)),
        ];
        cache.replace(&own, &fields).await?;
    } else {
        // A Bundle has no owner: the garbage collector must not get to it before the final keepResources does.
        let mut metadata = labelled(&key.namespace, &key.name, &[]);
        metadata.labels = Some(labels);
        metadata.annotations = Some(annotations);
        cache.create(&Bundle { metadata, spec, status: None }).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Definition;
    use crate::testing::from_json;

    #[test]
    fn a_broken_bundle_keeps_its_last_good_content_unless_git_had_dropped_that() {
        let broken =
            from_json(json!({"metadata": {}, "spec": {"bundles": [{"name": "web", "error": {"message": "no"}}]}}));
        for removed in [false, true] {
            let spec = BundleSpec { definition: Some(Definition::default()), removed, ..BundleSpec::default() };
            let mut specs = Specs::from([("web".into(), spec)]);
            take_content(&mut specs, &broken);
            assert_eq!(specs["web"].definition.is_none(), removed);
        }
    }
}
