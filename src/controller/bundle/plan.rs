//! What to do with each BundleDeployment. No client and no clock.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;

use super::desired::{Desired, Revision};
use super::observe::{Assignment, ObservedBundle, Seen};
use super::rollout::{self, Member};
use crate::api::{BundleDeployment, DeploymentSpec, Failure, Reason, Removal, RolloutStrategy, State};
use crate::runtime::Key;

const DEFAULT_MAX_NEW: u32 = 50;

#[derive(Debug)]
pub enum Action {
    Create(Key, DeploymentSpec),
    Update(Arc<BundleDeployment>, DeploymentSpec),
    Delete(Arc<BundleDeployment>),
}

/// The plan for one slot.
#[derive(Debug, Default)]
pub struct Step {
    pub action: Option<Action>,
    /// Why it does not get what is wanted yet.
    pub hold: Option<Failure>,
}

/// For each row, a step for each slot.
pub fn plan(seen: &Seen) -> Vec<Vec<Step>> {
    let removals = seen
        .rows
        .iter()
        .flat_map(|row| &row.slots)
        .filter(|slot| matches!(slot.want, Desired::Absent) && !slot.leaves_workloads);
    let emptying = removals.map(|slot| slot.site.facts.name.as_str()).collect();
    let planner = Planner { seen, unsettled: unsettled_clusters(seen), emptying };
    seen.rows.iter().map(|row| planner.row(row)).collect()
}

/// Apply first, prune second: the clusters that lack a bundle of this Snapshot. `None` stands for all.
fn unsettled_clusters(seen: &Seen) -> Option<HashSet<&str>> {
    let has_error =
        seen.rows.iter().filter_map(|row| row.bundle.as_ref()).any(|b| !b.spec.removed && !b.spec.error.is_empty());
    let lacks = |slot: &&Assignment| {
        !matches!(slot.want, Desired::Absent) && !slot.current().is_some_and(BundleDeployment::is_applied)
    };
    let lacking = seen.rows.iter().flat_map(|row| &row.slots).filter(lacks).map(|slot| slot.site.facts.name.as_str());
    (seen.deleting || (seen.in_step && !has_error)).then(|| lacking.collect())
}

struct Planner<'a> {
    seen: &'a Seen,
    unsettled: Option<HashSet<&'a str>>,
    /// The clusters that a bundle is being removed from.
    emptying: HashSet<&'a str>,
}

fn is_leaving(slot: &Assignment) -> bool {
    matches!(slot.want, Desired::Absent)
        && slot.existing.as_ref().is_some_and(|deployment| deployment.spec.removal >= Some(Removal::Approved))
}

impl Planner<'_> {
    fn is_settled(&self, slot: &Assignment) -> bool {
        self.unsettled.as_ref().is_some_and(|clusters| !clusters.contains(slot.site.facts.name.as_str()))
    }

    /// Why nothing may change in this slot at all.
    fn pause(&self, row: &ObservedBundle, slot: &Assignment) -> Option<Failure> {
        let spec = row.bundle.as_ref().map(|bundle| &bundle.spec);
        let who = match spec {
            _ if slot.site.paused && !self.seen.namespace_is_ending => "the Cluster",
            _ if self.seen.deleting => return None,
            _ if row.refusal.is_some() => return row.refusal.clone(),
            _ if self.seen.repo.spec.paused || spec.is_some_and(|spec| spec.paused) => "the GitRepo",
            Some(spec) if !spec.removed && spec.definition.as_ref().is_some_and(|definition| definition.paused) => {
                "the bundle"
            }
            _ => return None,
        };
        Some(Failure::transient(Reason::Paused, format!("{who} is paused")))
    }

    /// Why this slot may not move to what is wanted, the rollout aside.
    fn obstacle(&self, row: &ObservedBundle, slot: &Assignment, cycle: Option<&Failure>) -> Option<Failure> {
        let soon = |message| Some(Failure::transient(Reason::Deploying, message));
        self.pause(row, slot).or_else(|| match (&slot.want, &row.bundle) {
            _ if !self.seen.in_step => soon("the Bundles are being written"),
            (Desired::Broken(failure), _) => Some(failure.clone()),
            (Desired::Absent, _) if !self.is_settled(slot) => {
                soon("it is removed once the cluster has the other bundles")
            }
            (Desired::Revision(_), _) if slot.site.unprepared => soon("the cluster's hub namespace is being made"),
            (Desired::Revision(_), Some(bundle)) => self
                .seen
                .graph
                .wait(bundle, &slot.site.facts.name, &self.seen.states)
                .map(|wait| cycle.cloned().unwrap_or(wait)),
            _ => None,
        })
    }

    fn row(&self, row: &ObservedBundle) -> Vec<Step> {
        let cycle = self.seen.graph.cycle(&row.name);
        let is_outdated = |slot: &Assignment| !slot.leaves_workloads && slot.current().is_none();
        let obstacles: Vec<_> = row
            .slots
            .iter()
            .map(|slot| is_outdated(slot).then(|| self.obstacle(row, slot, cycle.as_ref())).flatten())
            .collect();
        let members: Vec<_> = (row.slots.iter().zip(&obstacles))
            .map(|(slot, obstacle)| Member {
                cluster: &slot.site.facts,
                outdated: is_outdated(slot) && !is_leaving(slot),
                unavailable: !slot.leaves_workloads
                    && slot.existing.as_deref().is_some_and(|deployment| is_unavailable(slot, deployment)),
                movable: obstacle.is_none(),
                away: slot.site.outage.is_some() || matches!(slot.want, Desired::Broken(_)),
            })
            .collect();
        let none = RolloutStrategy::default();
        let definition =
            row.bundle.as_ref().and_then(|bundle| bundle.spec.definition.as_ref()).filter(|_| !self.seen.deleting);
        let strategy = definition.map_or(&none, |definition| &definition.rollout_strategy);
        let mut room = strategy.max_new.unwrap_or(DEFAULT_MAX_NEW).max(1);
        let step = |((slot, obstacle), held): ((&Assignment, Option<Failure>), Option<String>)| {
            let mut hold = obstacle.or(held.map(|why| Failure::transient(Reason::RolloutHeld, why)));
            if hold.is_none() && slot.existing.is_none() {
                // The creations themselves bring on the next pass.
                hold = (room == 0)
                    .then(|| Failure::transient(Reason::Deploying, "other BundleDeployments are created first"));
                room = room.saturating_sub(1);
            }
            Step { action: self.action(row, slot, hold.as_ref()), hold }
        };
        row.slots.iter().zip(obstacles).zip(rollout::holds(strategy, &members)).map(step).collect()
    }

    fn action(&self, row: &ObservedBundle, slot: &Assignment, hold: Option<&Failure>) -> Option<Action> {
        let may_move = hold.is_none();
        let Some(existing) = &slot.existing else {
            let (Desired::Revision(release), true) = (&slot.want, may_move) else { return None };
            let mut spec = DeploymentSpec {
                source_namespace: slot.site.facts.namespace.clone(),
                git_repo: self.seen.repo.name_any(),
                bundle: row.name.clone(),
                cluster: slot.site.facts.name.clone(),
                route: slot.site.route,
                ..DeploymentSpec::default()
            };
            give(&mut spec, row, slot, release);
            self.pass_down(&mut spec, row, slot);
            return Some(Action::Create(slot.site.deployment_key(&row.name), spec));
        };
        let report =
            existing.status.as_ref().filter(|status| Some(status.observed_generation) == existing.metadata.generation);
        // What is kept stays claimed until the others have gone, or they might take its namespace with them.
        if slot.leaves_workloads
            && matches!(slot.want, Desired::Absent)
            && self.emptying.contains(slot.site.facts.name.as_str())
        {
            return None;
        }
        if slot.leaves_workloads || (is_leaving(slot) && report.is_some_and(|report| report.removed)) {
            return Some(Action::Delete(existing.clone()));
        }
        let mut spec = existing.spec.clone();
        if self.seen.in_step {
            spec.superseded = hold.is_some_and(|hold| hold.reason == Reason::WaitingForDependency);
        }
        match &slot.want {
            Desired::Revision(release) if may_move && self.seen.in_step => give(&mut spec, row, slot, release),
            Desired::Absent if self.seen.in_step => self.dismiss(&mut spec, may_move),
            // It is wanted again, or may be.
            _ => spec.removal = spec.removal.map(|_| Removal::Pending),
        }
        // It is left as it is while there is nothing to prune, which saves a write.
        if existing.status.as_ref().is_some_and(|status| status.stale > 0) {
            spec.prune = spec.digest == existing.spec.digest && spec.removal.is_none() && self.is_settled(slot);
        }
        self.pass_down(&mut spec, row, slot);
        (spec != existing.spec).then(|| Action::Update(existing.clone(), spec))
    }

    /// What takes effect at once, whatever holds the content back.
    fn pass_down(&self, spec: &mut DeploymentSpec, row: &ObservedBundle, slot: &Assignment) {
        spec.paused = self.pause(row, slot).is_some();
        spec.allowed_namespaces.clone_from(&self.seen.allowed_namespaces);
        if row.refusal.is_none() {
            spec.service_account.clone_from(&self.seen.repo.spec.service_account);
        }
    }

    fn dismiss(&self, spec: &mut DeploymentSpec, may_move: bool) {
        let repo = &self.seen.repo.spec;
        spec.removal = Some(match (may_move, self.seen.namespace_is_ending) {
            (false, _) => Removal::Pending,
            (true, false) => Removal::Approved,
            (true, true) => Removal::BestEffort,
        });
        let is_target = !repo.target_namespace.is_empty() && spec.options.namespace == repo.target_namespace;
        spec.options.delete_namespace |= self.seen.deleting && repo.delete_namespace && is_target;
    }
}

fn give(spec: &mut DeploymentSpec, row: &ObservedBundle, slot: &Assignment, release: &Revision) {
    if spec.digest != release.digest {
        spec.commit = row.bundle.as_ref().map(|bundle| bundle.spec.commit.clone()).unwrap_or_default();
        spec.prune = false;
    }
    let Revision { digest, content, values, options } = release.clone();
    (spec.digest, spec.content, spec.values, spec.options, spec.removal) = (digest, content, values, options, None);
    spec.cluster_uid.clone_from(&slot.site.uid);
}

fn is_unavailable(slot: &Assignment, deployment: &BundleDeployment) -> bool {
    let works = matches!(deployment.report().and_then(|report| report.state), Some(State::Ready | State::Modified));
    is_leaving(slot) || slot.site.outage.is_some() || (!works && deployment.spec.removal.is_none())
}
