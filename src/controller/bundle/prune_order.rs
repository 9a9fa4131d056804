//! What must happen on a cluster before a bundle may be pruned or removed there.

use std::collections::{HashMap, HashSet};

use super::assignment::Assignment;
use super::inputs::Inputs;
use super::observe::Observed;
use crate::api::{BundleDeployment, Removal};

/// One bundle on one cluster, by their names.
#[derive(PartialEq, Eq, Hash)]
pub struct Place<'a> {
    pub bundle: &'a str,
    pub cluster: &'a str,
}

/// Finds, for a bundle on a cluster, one that depends on it and has yet to leave that cluster.
pub fn leaving_dependants<'a>(inputs: &'a Inputs, observed: &'a Observed) -> HashMap<Place<'a>, &'a str> {
    let mut dependants = HashMap::new();
    for dependant in &observed.bundles {
        // The pods that use what is left may be the prerequisite's own, so that wait holds nothing back.
        let leaving: Vec<_> = dependant
            .assignments
            .iter()
            .filter(|assignment| {
                assignment.is_leaving() && !assignment.is_left_in_use() && !has_only_holders_left(assignment)
            })
            .collect();
        if leaving.is_empty() {
            continue;
        }
        for bundle in inputs.removal_graph.removed_after(&dependant.name) {
            for assignment in &leaving {
                dependants.insert(Place { bundle, cluster: assignment.cluster.name() }, dependant.name.as_str());
            }
        }
    }
    dependants
}

/// A Namespace or a CRD may be waiting for the prerequisite to leave it, so it must not hold that back.
fn has_only_holders_left(assignment: &Assignment) -> bool {
    assignment.existing.as_ref().is_some_and(|existing| {
        existing.spec.removal >= Some(Removal::Approved)
            && existing.entries().iter().all(|entry| entry.id().is_holder())
    })
}

/// The clusters that lack a bundle of this Snapshot. Nothing is pruned there: apply first, prune second.
pub enum Unsettled<'a> {
    All,
    Only(HashSet<&'a str>),
}

impl<'a> Unsettled<'a> {
    pub fn of(inputs: &Inputs, observed: &'a Observed) -> Self {
        let has_render_error = observed.bundles.iter().any(|bundle| bundle.render_error().is_some());
        let knows_all_bundles = inputs.is_deleting || (inputs.are_in_step && !has_render_error);
        if !knows_all_bundles || !inputs.crds.are_intact() {
            return Self::All;
        }
        let wanted = observed.assignments().filter(|assignment| !assignment.desired.is_absent());
        let lacking = wanted.filter(|assignment| !assignment.current().is_some_and(BundleDeployment::is_applied));
        Self::Only(lacking.map(|assignment| assignment.cluster.name()).collect())
    }

    pub fn contains(&self, cluster: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(clusters) => clusters.contains(cluster),
        }
    }
}
