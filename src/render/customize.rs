//! Which clusters a bundle goes to, and what each of them gets. Clusters are plain data here.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::api::names::{DISPLAY_NAME_LABEL, LOCAL};
use crate::api::{Cluster, ClusterGroup, Definition, Failure, Labels, Options, Placement, Reason, Target};

/// What targets and templates can know of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterFacts {
    pub name: String,
    pub namespace: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub values: Map<String, Value>,
    /// The groups that it is in, with their labels.
    pub groups: BTreeMap<String, Labels>,
    /// It is `local`, and no Cluster describes it. Only its name can then choose it.
    pub implicit: bool,
}

impl ClusterFacts {
    pub fn local(namespace: &str) -> Self {
        Self { name: LOCAL.into(), namespace: namespace.into(), implicit: true, ..Self::default() }
    }

    pub fn of<'a>(cluster: &Cluster, groups: impl IntoIterator<Item = &'a ClusterGroup>) -> Self {
        use kube::ResourceExt;
        let joined = groups
            .into_iter()
            .filter(|group| group.spec.selector.as_ref().is_some_and(|s| s.matches(cluster.labels())));
        Self {
            name: cluster.name_any(),
            namespace: cluster.namespace().unwrap_or_default(),
            labels: cluster.labels().clone(),
            annotations: cluster.annotations().clone(),
            values: cluster.spec.template_values.clone(),
            groups: joined.map(|group| (group.name_any(), group.labels().clone())).collect(),
            implicit: false,
        }
    }

    pub fn matches(&self, target: &Target) -> bool {
        let Target { cluster_name: name, cluster_selector, cluster_group: group, cluster_group_selector, .. } = target;
        let fits_group = |(own, labels): (&String, &Labels)| {
            (group.is_empty() || own == group) && cluster_group_selector.as_ref().is_none_or(|s| s.matches(labels))
        };
        // An empty group selector takes in clusters that are in no group, too.
        let any_group = group.is_empty() && cluster_group_selector.as_ref().is_none_or(crate::api::is_default);
        (!name.is_empty() || cluster_selector.is_some() || !group.is_empty() || cluster_group_selector.is_some())
            && (name.is_empty() || *name == self.name || self.labels.get(DISPLAY_NAME_LABEL) == Some(name))
            && cluster_selector.as_ref().is_none_or(|selector| selector.matches(&self.labels))
            && (any_group || self.groups.iter().any(fits_group))
    }

    /// What `${ }` sees.
    pub fn context(&self) -> Value {
        let visible = |entries: &Labels, shown: &[&str]| -> Labels {
            let is_hidden = |key: &str| key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/");
            entries
                .clone()
                .into_iter()
                .filter(|(key, _)| !is_hidden(key) || shown.iter().any(|p| key.starts_with(p)))
                .collect()
        };
        json!({
            "ClusterName": self.name,
            "ClusterNamespace": self.namespace,
            "ClusterLabels": visible(&self.labels, &["fleet.cattle.io/", "management.cattle.io/"]),
            "ClusterAnnotations": visible(&self.annotations, &[]),
            "ClusterValues": self.values,
        })
    }
}

/// The targets in force, or `None` for the default.
fn targets<'a>(definition: &'a Definition, placement: &'a Placement) -> Option<Vec<&'a Target>> {
    let targets: Vec<_> = match &definition.override_targets {
        Some(own) if own.is_empty() => definition.customizations.iter().map(|c| &c.target).collect(),
        Some(own) => own.iter().collect(),
        None => placement.targets.iter().collect(),
    };
    Some(targets).filter(|targets| !targets.is_empty())
}

/// Where a bundle goes when it has no targets.
#[derive(Clone, Copy)]
pub enum DefaultTarget {
    Local,
    /// `towline render` has no GitRepo, so it shows whichever cluster it is asked about.
    AnyCluster,
}

/// What a cluster gets of a bundle, or `None` if the bundle does not go there.
pub fn customize(
    definition: &Definition,
    placement: &Placement,
    cluster: &ClusterFacts,
    default: DefaultTarget,
) -> Option<Customized> {
    let applied = select(definition, placement, cluster, default)?;
    Some(fit(definition, placement, &applied))
}

/// The first half of `customize`. Clusters with the same result get the same from `fit`, so a caller may share that.
pub fn select(
    definition: &Definition,
    placement: &Placement,
    cluster: &ClusterFacts,
    default: DefaultTarget,
) -> Option<Vec<usize>> {
    let chooses = |target: &&Target| cluster.matches(target) && (!cluster.implicit || !target.cluster_name.is_empty());
    let is_targeted = match (targets(definition, placement), default) {
        (Some(targets), _) => targets.iter().any(chooses),
        (None, DefaultTarget::Local) => cluster.name == LOCAL,
        (None, DefaultTarget::AnyCluster) => true,
    };
    if is_targeted { applied(definition, cluster) } else { None }
}

/// The customizations that apply, by position, or `None` if one of them says not to deploy.
pub fn applied(definition: &Definition, cluster: &ClusterFacts) -> Option<Vec<usize>> {
    let matching = definition.customizations.iter().enumerate().filter(|(_, c)| cluster.matches(&c.target));
    matching
        .take(if definition.all_matches { usize::MAX } else { 1 })
        .map(|(index, c)| (!c.do_not_deploy).then_some(index))
        .collect()
}

/// A bundle with its customizations merged.
#[derive(Clone, Debug, PartialEq)]
pub struct Customized {
    pub options: Options,
    pub content: Result<String, Failure>,
    /// The Contents of its values, lowest precedence first.
    pub values: Vec<String>,
    pub templated: bool,
}

pub fn fit(definition: &Definition, placement: &Placement, applied: &[usize]) -> Customized {
    let (mut options, mut variant) = (definition.base.options.clone(), definition.base.variant.clone());
    if placement.correct_drift.as_ref().is_some_and(|drift| drift.enabled) {
        options.correct_drift.clone_from(&placement.correct_drift);
    }
    let customized: Vec<_> = applied.iter().map(|index| &definition.customizations[*index].layer).collect();
    for layer in &customized {
        options.merge(&layer.options);
        variant.merge(&layer.variant);
    }
    crate::api::set_if_given(&mut options.namespace, &placement.target_namespace);
    options.force_sync_generation = options.force_sync_generation.wrapping_add(placement.force_sync_generation);
    let output = definition.outputs.iter().find(|output| output.variant == variant);
    let content = match output {
        Some(output) if output.error.is_empty() => Ok(output.content.clone()),
        _ => Err(Failure::permanent(
            Reason::RenderFailed,
            output.map_or("this variant was not rendered", |output| &output.error),
        )),
    };
    let layers = std::iter::once(&definition.base).chain(customized);
    let valued: Vec<_> =
        layers.filter(|layer| !layer.values.is_empty() && output.is_some_and(|output| output.chart)).collect();
    let templated = valued.iter().any(|layer| layer.templated);
    Customized { options, content, values: valued.iter().map(|layer| layer.values.clone()).collect(), templated }
}
