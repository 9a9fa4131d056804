//! Keeps a change from starting on a cluster while its windows are closed.
//!
//! A change may take several steps there, through `dependsOn` and removals. Each BundleDeployment that moves gets
//! a pass for the whole of it, so the rest can follow when the window has closed.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::assignment::{Assignment, ObservedBundle};
use super::desired::Desired;
use super::observe::Observed;
use crate::api::{WindowPass, digest};
use crate::model::windows::{Closure, closure};

/// The clusters that have windows and something to deploy, by name.
pub struct Gates<'a>(HashMap<&'a str, Gate>);

struct Gate {
    /// This is `None` if the window is open, or the change has started.
    closure: Option<Closure>,
    /// What a BundleDeployment gets when it moves.
    pass: WindowPass,
    last_pass: WindowPass,
}

/// The assignments of one cluster, by the name of their bundle.
type Assignments<'a> = BTreeMap<&'a str, &'a Assignment>;

impl<'a> Gates<'a> {
    pub fn of(observed: &'a Observed, now: Timestamp) -> Self {
        let mut by_cluster = HashMap::<_, Assignments>::new();
        for bundle in &observed.bundles {
            for assignment in bundle.assignments.iter().filter(|assignment| !assignment.cluster.windows.is_empty()) {
                by_cluster.entry(assignment.cluster.name()).or_default().insert(&bundle.name, assignment);
            }
        }
        let gates = by_cluster.into_iter().filter_map(|(name, assignments)| Some((name, Gate::of(&assignments, now)?)));
        Self(gates.collect())
    }

    pub fn closure(&self, bundle: &ObservedBundle, assignment: &Assignment) -> Option<&Closure> {
        let placement = bundle.resource.as_ref().map(|resource| &resource.spec.placement);
        let is_exempt = bundle.rollback().is_some() || placement.is_some_and(|placement| placement.ignores_windows);
        self.0.get(assignment.cluster.name())?.closure.as_ref().filter(|_| !is_exempt)
    }

    /// Returns the newest pass that a BundleDeployment on this cluster has.
    pub fn last_pass(&self, assignment: &Assignment) -> Option<&WindowPass> {
        Some(&self.0.get(assignment.cluster.name())?.last_pass)
    }

    pub fn pass(&self, assignment: &Assignment) -> WindowPass {
        self.0.get(assignment.cluster.name()).map(|gate| gate.pass.clone()).unwrap_or_default()
    }
}

impl Gate {
    fn of(assignments: &Assignments<'_>, now: Timestamp) -> Option<Self> {
        let outdated = assignments.values().find(|assignment| assignment.is_outdated())?;
        let wanted = digest_of_wanted(assignments);
        let passes =
            assignments.values().filter_map(|assignment| Some(&assignment.existing.as_ref()?.spec.window_pass));
        let last = passes.max_by_key(|pass| pass.number).cloned().unwrap_or_default();
        if last.wanted == wanted {
            return Some(Self { closure: None, pass: last.clone(), last_pass: last });
        }
        let closure = closure("the Cluster", &outdated.cluster.windows, now);
        // What is exempt from a closed window must not open it for the rest.
        let wanted = if closure.is_some() { String::new() } else { wanted };
        Some(Self { closure, pass: WindowPass { number: last.number + 1, wanted }, last_pass: last })
    }
}

fn digest_of_wanted(assignments: &Assignments<'_>) -> String {
    let mut digests = BTreeMap::new();
    for (bundle, assignment) in assignments {
        if let Desired::Revision(revision) = &assignment.desired {
            digests.insert(bundle, &revision.digest);
        }
    }
    digest(&digests)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::controller::bundle::desired::Revision;
    use crate::model::clusters::TargetCluster;
    use crate::testing::from_json;

    const OPEN: &str = "2026-01-01T22:30:00Z";
    const CLOSED: &str = "2026-01-01T23:30:00Z";

    fn assignment(has: &str, wants: &str, pass: &WindowPass) -> Assignment {
        let windows = from_json(json!([{"schedule": "0 22 * * *", "duration": "1h"}]));
        let spec = json!({"route": "Local", "digest": has, "windowPass": pass});
        Assignment {
            cluster: Arc::new(TargetCluster { windows, ..TargetCluster::default() }),
            existing: Some(Arc::new(from_json(json!({"metadata": {}, "spec": spec})))),
            desired: Desired::Revision(Revision { digest: wants.into(), ..Revision::default() }.into()),
            leaves_workloads: false,
        }
    }

    fn gate(db: &Assignment, web: &Assignment, time: &str) -> Gate {
        Gate::of(&[("db", db), ("web", web)].into(), time.parse().unwrap()).unwrap()
    }

    #[test]
    fn a_change_that_has_started_finishes_and_no_other_follows_it() {
        let none = WindowPass::default();
        let web = assignment("1", "2", &none);
        let refused = gate(&assignment("1", "2", &none), &web, CLOSED);
        assert!(refused.closure.is_some());
        assert!(gate(&assignment("2", "2", &refused.pass), &web, CLOSED).closure.is_some());

        let first = gate(&assignment("1", "2", &none), &web, OPEN).pass;
        let db = assignment("2", "2", &first);
        assert!(gate(&db, &web, CLOSED).closure.is_none());
        assert!(gate(&db, &assignment("1", "3", &none), CLOSED).closure.is_some());

        let second = gate(&db, &assignment("2", "3", &first), OPEN).pass;
        assert!(gate(&db, &assignment("3", "2", &second), CLOSED).closure.is_some(), "a revert is a new change");
    }
}
