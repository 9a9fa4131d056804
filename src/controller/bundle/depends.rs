//! `dependsOn`. The hub withholds a change until the dependencies are in order on that cluster,
//! because only the hub knows which revision of them is wanted.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use kube::ResourceExt;

use crate::api::names::BUNDLE_LABEL;
use crate::api::{Bundle, Dependency, Failure, Labels, Reason, State};
use crate::controller::Context;
use crate::runtime::Key;

/// The bundles of a namespace, with the labels that selectors test.
#[derive(Default)]
pub struct Graph {
    bundles: BTreeMap<String, (Arc<Bundle>, Labels)>,
    own: Vec<String>,
}

fn dependencies(bundle: &Bundle) -> &[Dependency] {
    bundle.spec.definition.as_ref().map_or(&[], |definition| &definition.depends_on)
}

impl Graph {
    pub fn of(context: &Context, repo: &Key, own: &[Arc<Bundle>]) -> Self {
        if own.iter().all(|bundle| dependencies(bundle).is_empty()) {
            return Self::default();
        }
        let entry = |bundle: Arc<Bundle>| {
            let (name, owner) = (bundle.name_any(), &bundle.spec.git_repo);
            let mut labels =
                context.repos.get(&repo.sibling(owner)).map(|owner| owner.labels().clone()).unwrap_or_default();
            // Fleet's own labels, which selectors in repositories rely on.
            let given = [
                (BUNDLE_LABEL, &*name),
                ("fleet.cattle.io/bundle-name", &name),
                ("fleet.cattle.io/repo-name", owner),
                ("fleet.cattle.io/bundle-namespace", &repo.namespace),
            ];
            labels.extend(given.map(|(key, value)| (key.to_owned(), value.to_owned())));
            labels.extend(bundle.labels().clone());
            (name, (bundle, labels))
        };
        let present = context.bundles.in_namespace(&repo.namespace).into_iter().filter(|bundle| !bundle.spec.removed);
        Self { bundles: present.map(entry).collect(), own: own.iter().map(|bundle| bundle.name_any()).collect() }
    }

    fn matching<'a>(&'a self, dependant: &'a str, dependency: &'a Dependency) -> impl Iterator<Item = &'a String> {
        let fits = move |(name, (_, labels)): &(&String, &(_, Labels))| {
            let is_named = if dependency.name.is_empty() { *name != dependant } else { **name == dependency.name };
            is_named && dependency.selector.as_ref().is_none_or(|selector| selector.matches(labels))
        };
        self.bundles.iter().filter(fits).map(|(name, _)| name)
    }

    fn edges<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> {
        let own = self.bundles.get(name).into_iter().flat_map(|(bundle, _)| dependencies(bundle));
        own.flat_map(move |dependency| self.matching(name, dependency))
    }

    /// The bundles that this GitRepo's depend on.
    pub fn needed(&self) -> Vec<&Arc<Bundle>> {
        self.own
            .iter()
            .flat_map(|name| self.edges(name))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|name| &self.bundles[name].0)
            .collect()
    }

    /// The shortest way from a bundle back to itself.
    pub fn cycle(&self, start: &str) -> Option<Failure> {
        let (mut ways, mut seen) = (std::collections::VecDeque::from([vec![start]]), BTreeSet::new());
        while let Some(way) = ways.pop_front() {
            for next in self.edges(way.last()?) {
                if next == start {
                    return Some(Failure::permanent(
                        Reason::DependencyCycle,
                        format!("dependsOn forms a cycle: {} -> {start}", way.join(" -> ")),
                    ));
                }
                if seen.insert(next) {
                    ways.push_back([&way[..], &[next.as_str()]].concat());
                }
            }
        }
        None
    }

    /// What a bundle waits for on a cluster.
    pub fn wait(&self, bundle: &Bundle, cluster: &str, states: &HashMap<(String, String), State>) -> Option<Failure> {
        let own = bundle.name_any();
        let unmet = |dependency: &Dependency| {
            let mut there = self
                .matching(&own, dependency)
                .filter_map(|name| Some((name, states.get(&(name.clone(), cluster.to_owned()))?)))
                .peekable();
            if there.peek().is_none() {
                let wanted = if dependency.name.is_empty() {
                    "a bundle that its selector matches".into()
                } else {
                    format!("bundle {}", dependency.name)
                };
                return Some(format!("waits for {wanted}, which is not deployed to this cluster"));
            }
            let accepted =
                if dependency.accepted_states.is_empty() { &[State::Ready][..] } else { &dependency.accepted_states };
            there
                .find(|(_, state)| !accepted.contains(state))
                .map(|(name, state)| format!("waits for bundle {name}, which is {state:?}"))
        };
        dependencies(bundle)
            .iter()
            .find_map(unmet)
            .map(|message| Failure::transient(Reason::WaitingForDependency, message))
    }
}
