//! A release is a run of Snapshots with the same bundles. Every list of Snapshots here is sorted lowest first.
//!
//! A refused Snapshot deploys nothing, so it neither belongs to a release nor ends one.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::{GitRepoSpec, Outcome, Snapshot};

pub struct Release<'a> {
    /// There is at least one.
    pub snapshots: Vec<&'a Arc<Snapshot>>,
}

/// Returns the releases, oldest first.
pub fn releases<'a>(spec: &GitRepoSpec, snapshots: &'a [Arc<Snapshot>]) -> Vec<Release<'a>> {
    let usable: Vec<_> = snapshots.iter().filter(|snapshot| snapshot.refusal(spec).is_none()).collect();
    let runs = usable.chunk_by(|one, next| one.has_bundles_of(next));
    runs.map(|run| Release { snapshots: run.to_vec() }).collect()
}

/// Goes from a Snapshot back to the oldest.
pub fn back_from<'a>(snapshots: &'a [Arc<Snapshot>], from: &Snapshot) -> impl Iterator<Item = &'a Arc<Snapshot>> {
    snapshots.iter().rev().skip_while(|snapshot| snapshot.sequence() > from.sequence())
}

/// Goes from a Snapshot back to the first of its release.
pub fn back_through_release<'a>(
    spec: &GitRepoSpec,
    snapshots: &'a [Arc<Snapshot>],
    from: &Snapshot,
) -> impl Iterator<Item = &'a Arc<Snapshot>> {
    let usable = back_from(snapshots, from).filter(|snapshot| snapshot.refusal(spec).is_none());
    usable.take_while(|snapshot| snapshot.has_bundles_of(from))
}

impl<'a> Release<'a> {
    /// The Snapshot of the commit that brought this content.
    pub fn first(&self) -> &'a Arc<Snapshot> {
        self.snapshots[0]
    }

    pub fn first_healthy(&self) -> Option<&'a Arc<Snapshot>> {
        self.snapshots.iter().copied().find(|snapshot| snapshot.outcome() == Some(Outcome::Healthy))
    }

    /// The Snapshot that has the last word on whether the release is good.
    pub fn last_judged(&self) -> Option<&'a Arc<Snapshot>> {
        self.snapshots.iter().copied().rfind(|snapshot| snapshot.is_judged())
    }

    /// A release that still waits for its turn has no outcome.
    pub fn outcome(&self) -> Option<Outcome> {
        match self.last_judged() {
            Some(judged) => judged.outcome(),
            None => self.snapshots.iter().rev().find_map(|snapshot| snapshot.outcome()),
        }
    }
}

/// The names of the bundles that were added, changed or removed between two Snapshots.
pub fn changed_bundles<'a>(old: &'a Snapshot, new: &'a Snapshot) -> BTreeSet<&'a str> {
    let names = old.spec.bundles.iter().chain(&new.spec.bundles).map(|bundle| bundle.name.as_str());
    names.filter(|name| old.bundle(name) != new.bundle(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::history;

    #[test]
    fn only_other_bundles_start_a_release_and_the_last_judgement_is_its_outcome() {
        let snapshots = history("a:Healthy a refused a:Deploying b:Healthy b:RolledBack b a:Superseded a:Deploying c");
        let found = releases(&GitRepoSpec::default(), &snapshots);
        let summaries: Vec<_> = found.iter().map(|release| (release.first().sequence(), release.outcome())).collect();
        let expected =
            [(1, Some(Outcome::Healthy)), (5, Some(Outcome::RolledBack)), (8, Some(Outcome::Deploying)), (10, None)];
        assert_eq!(summaries, expected);
    }

    #[test]
    fn a_bundle_that_came_or_went_has_changed() {
        let snapshots = history("aa ab a");
        assert_eq!(changed_bundles(&snapshots[0], &snapshots[1]), ["db"].into());
        assert_eq!(changed_bundles(&snapshots[1], &snapshots[2]), ["db"].into());
    }
}
