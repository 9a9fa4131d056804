//! Lays out what a GitRepo wants on each cluster beside what is there.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;

use super::depends::Graph;
use super::desired::{Desired, DesiredResolver};
use crate::api::{Bundle, BundleDeployment, Failure, GitRepo, Reason, Route, State};
use crate::controller::shared::indexes::ByRepo;
use crate::controller::shared::policy::Rules;
use crate::controller::{Context, gitrepo};
use crate::model::clusters::{TargetCluster, target_clusters};
use crate::render::customize;
use crate::runtime::Key;

/// One bundle on one cluster.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub site: Arc<TargetCluster>,
    pub existing: Option<Arc<BundleDeployment>>,
    pub want: Desired,
    /// The BundleDeployment is to go, and what it deployed is to stay.
    pub leaves_workloads: bool,
}

/// One bundle on all clusters, by cluster name.
#[derive(Clone, Debug, Default)]
pub struct ObservedBundle {
    pub name: String,
    pub bundle: Option<Arc<Bundle>>,
    /// A Policy forbids it, so it is frozen.
    pub refusal: Option<Failure>,
    pub slots: Vec<Assignment>,
}

pub struct Seen {
    pub repo: Arc<GitRepo>,
    pub rows: Vec<ObservedBundle>,
    /// The Bundles are all at one Snapshot. Until they are, nothing is deployed or pruned.
    pub in_step: bool,
    pub deleting: bool,
    pub namespace_is_ending: bool,
    pub allowed_namespaces: Vec<Vec<String>>,
    pub graph: Graph,
    /// The state of each bundle that ours depend on, by bundle and cluster.
    pub states: HashMap<(String, String), State>,
}

impl Seen {
    pub fn should_retry(&self) -> bool {
        self.rows
            .iter()
            .flat_map(|row| &row.slots)
            .any(|slot| matches!(&slot.want, Desired::Broken(failure) if failure.retry))
    }
}

pub async fn observe(context: &Context, repo: &Arc<GitRepo>) -> kube::Result<Seen> {
    let (key, everything) = (Key::of(&**repo), Key::of(&**repo).sibling(""));
    if context
        .deployments
        .find(&ByRepo(key.clone()))
        .iter()
        .any(|deployment| deployment.metadata.deletion_timestamp.is_some())
    {
        // Whether it is the namespace that is being deleted decides what becomes of the workloads.
        context.namespaces.fetch(&Key::new("", &key.namespace)).await?;
    }
    context.clusters.require_readable(&everything)?;
    context.groups.require_readable(&everything)?;
    context.bundles.require_readable(&everything)?;
    context.deployments.require_readable(&everything)?;
    let sites = target_clusters(
        &key.namespace,
        &context.clusters.in_namespace(&key.namespace),
        &context.groups.in_namespace(&key.namespace),
    );
    let (rules, bundles) = (Rules::of(context, &key.namespace)?, context.bundles.find(&ByRepo(key.clone())));
    let namespace_is_ending = context.is_terminating(&key.namespace);
    let deleting = namespace_is_ending || repo.metadata.deletion_timestamp.is_some();
    let mut seen = Seen {
        repo: repo.clone(),
        rows: Vec::new(),
        in_step: deleting || gitrepo::bundles::are_in_step(context, repo, &bundles),
        deleting,
        namespace_is_ending,
        allowed_namespaces: rules.allowed_namespaces(),
        graph: Graph::of(context, &key, &bundles),
        states: HashMap::new(),
    };
    let mut named: BTreeMap<_, _> =
        bundles.iter().map(|bundle| (bundle.name_any(), (Some(bundle.clone()), Vec::new()))).collect();
    for deployment in context.deployments.find(&ByRepo(key.clone())) {
        named.entry(deployment.spec.bundle.clone()).or_default().1.push(deployment);
    }
    let repo_refusal = rules.check_repo(&repo.spec);
    for (name, (bundle, existing)) in named {
        let own_refusal =
            |bundle: &Arc<Bundle>| rules.check_bundle(bundle.spec.definition.as_ref()?, &bundle.spec.service_account);
        let refusal = repo_refusal.clone().or_else(|| bundle.as_ref().and_then(own_refusal));
        let slots = slots(context, &seen, bundle.as_deref(), existing, &sites).await;
        seen.rows.push(ObservedBundle { name, bundle, refusal, slots });
    }
    seen.states = dependency_states(context, &seen, &sites).await;
    Ok(seen)
}

async fn slots(
    context: &Context,
    seen: &Seen,
    bundle: Option<&Bundle>,
    existing: Vec<Arc<BundleDeployment>>,
    sites: &BTreeMap<String, Arc<TargetCluster>>,
) -> Vec<Assignment> {
    let (held, strays): (Vec<_>, Vec<_>) =
        existing.into_iter().partition(|d| sites.get(&d.spec.cluster).is_some_and(|site| site.holds(d)));
    let mut held: HashMap<_, _> =
        held.into_iter().map(|deployment| (deployment.spec.cluster.clone(), deployment)).collect();
    let mut wants = bundle.filter(|_| !seen.deleting).map(|bundle| DesiredResolver::new(context, &seen.repo, bundle));
    let mut slots = Vec::new();
    for (name, site) in sites {
        let existing = held.remove(name);
        let want = match (&mut wants, bundle) {
            (Some(_), Some(Bundle { spec, .. }))
                if spec.definition.is_none() && !spec.removed && existing.is_some() =>
            {
                Desired::Broken(Failure::permanent(Reason::RenderFailed, &spec.error))
            }
            (Some(wants), _) => wants.on(site).await,
            (None, _) => Desired::Absent,
        };
        if existing.is_some() || !matches!(want, Desired::Absent) {
            let leaves_workloads = existing
                .as_ref()
                .is_some_and(|deployment| should_leave_workloads(seen, bundle, site, deployment, &want));
            slots.push(Assignment { site: site.clone(), existing, want, leaves_workloads });
        }
    }
    // Deleting a Cluster leaves its workloads.
    slots.extend(strays.into_iter().map(|stray| Assignment {
        site: Arc::default(),
        existing: Some(stray),
        want: Desired::Absent,
        leaves_workloads: true,
    }));
    slots
}

fn should_leave_workloads(
    seen: &Seen,
    bundle: Option<&Bundle>,
    site: &TargetCluster,
    deployment: &BundleDeployment,
    want: &Desired,
) -> bool {
    if !matches!(want, Desired::Absent) {
        // Someone deleted it by hand. Its successor adopts what is there.
        return deployment.metadata.deletion_timestamp.is_some();
    }
    let definition = bundle.and_then(|bundle| Some((bundle.spec.definition.as_ref()?, &bundle.spec.placement)));
    let file_says_keep = definition.and_then(|(definition, placement)| {
        Some(
            customize::fit(definition, placement, &customize::applied(definition, &site.facts)?).options.keep_resources,
        )
    });
    let lost_its_cluster = match site.route {
        Route::Local => {
            !seen.deleting && !deployment.spec.cluster_uid.is_empty() && deployment.spec.cluster_uid != site.uid
        }
        // Its Cluster is going along with the namespace.
        _ => seen.namespace_is_ending,
    };
    let keep = seen.repo.spec.keep_resources || file_says_keep.unwrap_or(deployment.spec.options.keep_resources);
    lost_its_cluster || (keep && seen.in_step && (seen.deleting || !seen.repo.spec.paused))
}

async fn dependency_states(
    context: &Context,
    seen: &Seen,
    sites: &BTreeMap<String, Arc<TargetCluster>>,
) -> HashMap<(String, String), State> {
    let mut states = HashMap::new();
    for bundle in seen.graph.needed() {
        let name = bundle.name_any();
        let mut slots = seen.rows.iter().find(|row| row.name == name).map(|row| row.slots.clone()).unwrap_or_default();
        let other = context
            .repos
            .get(&Key::of(&**bundle).sibling(&bundle.spec.git_repo))
            .filter(|repo| repo.uid() != seen.repo.uid());
        if let Some(repo) = other {
            let mut wants = DesiredResolver::new(context, &repo, bundle);
            for site in sites.values() {
                let existing = context.deployments.get(&site.deployment_key(&name));
                slots.push(Assignment {
                    site: site.clone(),
                    existing,
                    want: wants.on(site).await,
                    leaves_workloads: false,
                });
            }
        }
        for slot in slots.iter().filter(|slot| !matches!(slot.want, Desired::Absent)) {
            let state = if bundle.spec.error.is_empty() { slot.state() } else { State::ErrApplied };
            states.insert((name.clone(), slot.site.facts.name.clone()), state);
        }
    }
    states
}

impl Assignment {
    /// The BundleDeployment, if it has been given what is wanted.
    pub fn current(&self) -> Option<&BundleDeployment> {
        let Desired::Revision(release) = &self.want else { return None };
        self.existing
            .as_deref()
            .filter(|deployment| deployment.spec.digest == release.digest && deployment.spec.removal.is_none())
    }

    /// How the wanted revision is doing, pruning aside.
    pub fn state(&self) -> State {
        match (&self.want, self.current()) {
            (Desired::Broken(_), _) => State::ErrApplied,
            _ if self.site.outage.is_some() => State::Unreachable,
            (_, Some(deployment)) => deployment.report().and_then(|report| report.state).unwrap_or(State::WaitApplied),
            _ if self.existing.is_some() => State::OutOfSync,
            _ => State::Pending,
        }
    }
}
