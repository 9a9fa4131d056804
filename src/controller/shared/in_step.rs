//! Whether a GitRepo's Bundles are all at one Snapshot.
//! They are written one by one, and nothing may act on half of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;

use super::caches::Caches;
use super::choose::choose;
use crate::api::{Bundle, BundleSpec, GitRepo, Snapshot, SnapshotBundle};
use crate::runtime::Key;

pub fn are_in_step(caches: &Caches, repo: &GitRepo, bundles: &[Arc<Bundle>]) -> bool {
    if let Some(status) = &repo.status
        && let Some(in_force) = caches.snapshots.get(&Key::of(repo).sibling(&status.snapshot))
        && are_at(&in_force, bundles)
    {
        return true;
    }
    // The Snapshot that they are moving to counts too, so that a deploy need not wait for a status write.
    let Ok(snapshots) = caches.snapshots_of(repo) else { return false };
    choose(repo, &snapshots).snapshot().is_some_and(|chosen| are_at(chosen, bundles))
}

/// A pinned bundle is at a Snapshot of its own. Its pin is written with its content, so equal placements vouch for it.
pub fn are_at(snapshot: &Snapshot, bundles: &[Arc<Bundle>]) -> bool {
    let no_pins = BTreeMap::new();
    let pins = bundles.first().map_or(&no_pins, |bundle| &bundle.spec.placement.rollback.bundles);
    let present = bundles.iter().filter(|bundle| !bundle.spec.removed);
    let specs: BTreeMap<_, _> = present.map(|bundle| (bundle.name_any(), &bundle.spec)).collect();
    let entries: Vec<_> = snapshot.spec.bundles.iter().filter(|entry| !pins.contains_key(&entry.name)).collect();
    specs.len() == entries.len() + pins.len()
        && bundles.windows(2).all(|pair| pair[0].spec.placement == pair[1].spec.placement)
        && pins.keys().all(|name| specs.contains_key(name))
        && entries.iter().all(|entry| specs.get(&entry.name).is_some_and(|spec| is_at(entry, spec)))
}

fn is_at(entry: &SnapshotBundle, spec: &BundleSpec) -> bool {
    if entry.error.is_some() {
        return !spec.error.is_empty();
    }
    spec.error.is_empty() && spec.definition == entry.definition
}
