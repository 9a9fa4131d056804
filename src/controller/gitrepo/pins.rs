//! Pins of single bundles, what a pin leaves in history, and when one may be let go.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{Bundle, Failure, GitRepoSpec, Reason, Snapshot, SnapshotStatus};
use crate::controller::shared::choose::{Choice, find_pinned};

/// The Snapshot that each pinned bundle is held at, by the bundle's name.
pub type BundlePins = BTreeMap<String, Arc<Snapshot>>;

pub fn bundle_pins(spec: &GitRepoSpec, snapshots: &[Arc<Snapshot>]) -> Result<BundlePins, Failure> {
    let mut pins = BundlePins::new();
    for (bundle, pin) in &spec.pinned_bundles {
        let snapshot = find_pinned("pinnedBundles", pin, spec, snapshots)?;
        if snapshot.bundle(bundle).is_none_or(|entry| entry.definition.is_none()) {
            let message = format!("the pinned Snapshot {pin} has no bundle {bundle} that can be deployed");
            return Err(Failure::permanent(Reason::PinUnusable, message));
        }
        pins.insert(bundle.clone(), snapshot);
    }
    Ok(pins)
}

/// The bundles of a Snapshot that do not run, because a pin has put others in their place.
pub fn replaced_bundles(pins: &BundlePins, snapshot: &Snapshot) -> Vec<String> {
    let differing = pins.iter().filter(|(name, pinned)| pinned.bundle(name) != snapshot.bundle(name));
    differing.map(|(name, _)| name.clone()).collect()
}

/// Whether the Bundles are held by a pin that the spec no longer has.
pub fn is_being_released(spec: &GitRepoSpec, bundles: &[Arc<Bundle>]) -> bool {
    bundles.iter().map(|bundle| &bundle.spec.placement.rollback).any(|held| {
        let whole_is_released = !held.snapshot.is_empty() && spec.pinned_snapshot.is_empty();
        whole_is_released || held.bundles.keys().any(|name| !spec.pinned_bundles.contains_key(name))
    })
}

/// Marks what the pins have taken back, so that neither a later rollback nor a promotion picks it.
pub fn mark(status: &mut SnapshotStatus, snapshot: &Snapshot, choice: &Choice, pins: &BundlePins) {
    if choice.snapshot().is_some_and(|chosen| chosen.sequence() == snapshot.sequence()) {
        status.rolled_back_to.clear();
        status.rolled_back_bundles = replaced_bundles(pins, snapshot);
        if snapshot.started_at().is_none() {
            status.withheld_bundles.clone_from(&status.rolled_back_bundles);
        }
        status.withheld_bundles.retain(|bundle| status.rolled_back_bundles.contains(bundle));
        return;
    }
    if status.started_at.is_none() {
        return;
    }
    if let Choice::Pinned(pinned) = choice
        && pinned.sequence() < snapshot.sequence()
        && !pinned.has_bundles_of(snapshot)
    {
        status.rolled_back_to.clone_from(&pinned.spec.commit);
    }
    for bundle in replaced_bundles(pins, snapshot) {
        if pins[&bundle].sequence() < snapshot.sequence() && !status.rolled_back_bundles.contains(&bundle) {
            status.rolled_back_bundles.push(bundle);
        }
    }
}

/// Whether something that a pin had taken back is now being deployed.
pub fn lets_through(before: &SnapshotStatus, after: &SnapshotStatus) -> bool {
    let whole_is_back = !before.rolled_back_to.is_empty() && after.rolled_back_to.is_empty();
    whole_is_back || before.rolled_back_bundles.iter().any(|bundle| !after.rolled_back_bundles.contains(bundle))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{from_json, history};

    fn pinning(bundle: &str, snapshot: &str) -> GitRepoSpec {
        from_json(json!({"repo": "", "pinnedBundles": {bundle: snapshot}}))
    }

    fn marked(snapshot: &Snapshot, choice: &Choice, pins: &BundlePins) -> SnapshotStatus {
        let mut status = snapshot.status.clone().unwrap_or_default();
        mark(&mut status, snapshot, choice, pins);
        status
    }

    #[test]
    fn a_bundle_is_pinned_only_to_a_kept_snapshot_that_has_it() {
        let snapshots = history("a refused ab");
        for (pin, expected) in [
            ("app-1", Some(Reason::PinUnusable)),
            ("app-2", Some(Reason::PinUnusable)),
            ("app-3", None),
            ("app-4", Some(Reason::PinNotFound)),
        ] {
            let refusal = bundle_pins(&pinning("db", pin), &snapshots).err();
            assert_eq!(refusal.map(|failure| failure.reason), expected, "{pin}");
        }
    }

    #[test]
    fn a_pin_marks_the_later_releases_that_ran() {
        let snapshots = history("a:Healthy b:Healthy b:Healthy c:Healthy d:Deploying e");
        let choice = Choice::Pinned(snapshots[1].clone());
        let marks = snapshots.iter().map(|snapshot| marked(snapshot, &choice, &BundlePins::new()).rolled_back_to);
        assert_eq!(marks.collect::<Vec<_>>(), ["", "", "", "c2", "c2", ""]);
    }

    #[test]
    fn a_pinned_bundle_is_marked_where_it_differs_later() {
        let snapshots = history("aa:Healthy ba:Healthy bb:Healthy cb:Healthy cc:Healthy");
        let pins = bundle_pins(&pinning("web", "app-2"), &snapshots).unwrap();
        let choice = Choice::Latest(snapshots[4].clone());
        let counts = snapshots.iter().map(|snapshot| marked(snapshot, &choice, &pins).rolled_back_bundles.len());
        assert_eq!(counts.collect::<Vec<_>>(), [0, 0, 0, 1, 1]);
    }
}
