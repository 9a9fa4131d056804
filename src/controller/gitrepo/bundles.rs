//! A GitRepo's Bundles.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;

use crate::api::names::{GITREPO_LABEL, labelled};
use crate::api::{Bundle, BundleSpec, GitRepo, Placement, Snapshot, to_json};
use crate::controller::Context;
use crate::controller::shared::choose::{Choice, choose};
use crate::controller::shared::indexes::ByRepo;
use crate::runtime::Key;

const PARALLEL_WRITES: usize = 16;

/// What each Bundle should say. With no Snapshot to move to, they keep their content and their place.
fn wanted(
    repo: &GitRepo,
    target: Option<&Snapshot>,
    force: i64,
    existing: &[Arc<Bundle>],
) -> BTreeMap<String, BundleSpec> {
    let mut specs: BTreeMap<_, _> = existing.iter().map(|bundle| (bundle.name_any(), bundle.spec.clone())).collect();
    if let Some(snapshot) = target {
        for spec in specs.values_mut() {
            spec.removed = true;
        }
        for entry in &snapshot.spec.bundles {
            let spec = specs.entry(entry.name.clone()).or_default();
            // A bundle that failed to render keeps its last good content; one that is unchanged costs no write.
            if entry.definition.is_some() && entry.definition != spec.definition {
                (spec.definition, spec.commit) = (entry.definition.clone(), snapshot.spec.commit.clone());
            }
            spec.error = entry.error.as_ref().map(ToString::to_string).unwrap_or_default();
            (spec.path, spec.removed) = (entry.path.clone(), false);
        }
    }
    let placement = Placement {
        targets: repo.spec.targets.clone(),
        target_namespace: repo.spec.target_namespace.clone(),
        correct_drift: repo.spec.correct_drift.clone(),
        force_sync_generation: force,
    };
    for spec in specs.values_mut() {
        (spec.git_repo, spec.paused, spec.service_account) =
            (repo.name_any(), repo.spec.paused, repo.spec.service_account.clone());
        if target.is_some() {
            spec.placement.clone_from(&placement);
        }
    }
    specs
}

/// Whether the Bundles are all at one Snapshot. They are written one by one, and nothing may act on half of them.
pub fn are_in_step(context: &Context, repo: &GitRepo, bundles: &[Arc<Bundle>]) -> bool {
    let stored =
        repo.status.as_ref().and_then(|status| context.snapshots.get(&Key::of(repo).sibling(&status.snapshot)));
    // The one that they are moving to counts too, so that a deploy need not wait for a status write.
    let chosen = context.snapshots_of(repo).ok().and_then(|snapshots| choose(repo, &snapshots).snapshot().cloned());
    stored.into_iter().chain(chosen).any(|snapshot| are_at(&snapshot, bundles))
}

fn are_at(snapshot: &Snapshot, bundles: &[Arc<Bundle>]) -> bool {
    let current: BTreeMap<_, _> =
        bundles.iter().filter(|bundle| !bundle.spec.removed).map(|b| (b.name_any(), &b.spec)).collect();
    current.len() == snapshot.spec.bundles.len()
        && bundles.windows(2).all(|pair| pair[0].spec.placement == pair[1].spec.placement)
        && snapshot.spec.bundles.iter().all(|entry| {
            current.get(&entry.name).is_some_and(|spec| {
                spec.error.is_empty() == entry.error.is_none()
                    && (entry.error.is_some() || spec.definition == entry.definition)
            })
        })
}

pub async fn sync(context: &Context, repo: &GitRepo, choice: &Choice, highest: Option<&Snapshot>) -> kube::Result<()> {
    let (key, force) = (Key::of(repo), highest.map_or(0, |snapshot| snapshot.spec.force_sync_generation));
    let specs =
        wanted(repo, choice.snapshot().map(|snapshot| &**snapshot), force, &context.bundles.find(&ByRepo(key.clone())));
    let writes = futures::stream::iter(specs).map(|(name, spec)| write(context, key.sibling(&name), spec));
    writes.buffer_unordered(PARALLEL_WRITES).try_collect().await
}

async fn write(context: &Context, key: Key, spec: BundleSpec) -> kube::Result<()> {
    let existing = context.bundles.get(&key);
    // A removed Bundle that is missing has just been wound up.
    if existing.as_ref().map_or(spec.removed, |bundle| bundle.spec == spec) {
        return Ok(());
    }
    let (mut labels, annotations) =
        spec.definition.as_ref().map(|d| (d.labels.clone(), d.annotations.clone())).unwrap_or_default();
    labels.insert(GITREPO_LABEL.into(), spec.git_repo.clone());
    match existing {
        Some(bundle) if bundle.spec.git_repo == spec.git_repo => {
            let fields = [
                ("/spec", to_json(&spec)),
                ("/metadata/labels", to_json(&labels)),
                ("/metadata/annotations", to_json(&annotations)),
            ];
            context.bundles.replace(&bundle, &fields).await.map(drop)
        }
        // No owner reference: the garbage collector must not get here before the final keepResources does.
        _ => {
            let metadata = kube::api::ObjectMeta {
                labels: Some(labels),
                annotations: Some(annotations),
                ..labelled(&key.namespace, &key.name, &[])
            };
            context.bundles.create(&Bundle { metadata, spec, status: None }).await.map(drop)
        }
    }
}
