//! A Kustomization or a HelmRelease that has been converted.

use serde_json::Value;

use crate::import::draft::Draft;
use crate::import::resource::Resource;
use crate::manifest::text_at;

pub struct Unit<'a> {
    pub resource: Resource<'a>,
    pub draft: Draft,
    pub depends_on: Vec<Reference>,
    /// Flux calls it ready only once it is healthy.
    pub waits_for_health: bool,
    /// The command that copies a release's history to where Towline looks for it.
    pub history_copy: Option<String>,
}

pub struct Reference {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Reference {
    /// What the reference leaves out is as in the resource that has it.
    pub fn of(reference: &Value, holder: &Resource<'_>) -> Self {
        let field = |key: &str, default: &str| {
            reference[key].as_str().filter(|text| !text.is_empty()).unwrap_or(default).to_owned()
        };
        Self {
            kind: field("kind", holder.kind),
            namespace: field("namespace", holder.namespace),
            name: text_at(reference, "/name").into(),
        }
    }

    /// The Kustomization that has applied a resource, unless that is the resource itself.
    pub fn to_parent_of(child: &Resource<'_>) -> Option<Self> {
        Self::to_applier_of(child).filter(|applier| !applier.is_to(child))
    }

    /// The same, but it may be the resource itself.
    pub fn to_applier_of(resource: &Resource<'_>) -> Option<Self> {
        Self::in_labels(resource, "Kustomization", "kustomize.toolkit.fluxcd.io")
    }

    /// The HelmRelease whose chart has a resource.
    pub fn to_release_of(child: &Resource<'_>) -> Option<Self> {
        Self::in_labels(child, "HelmRelease", "helm.toolkit.fluxcd.io").filter(|release| !release.is_to(child))
    }

    fn in_labels(child: &Resource<'_>, kind: &str, group: &str) -> Option<Self> {
        let parent = Self {
            kind: kind.into(),
            namespace: child.label(&format!("{group}/namespace")).into(),
            name: child.label(&format!("{group}/name")).into(),
        };
        (!parent.name.is_empty()).then_some(parent)
    }

    pub fn is_to(&self, resource: &Resource<'_>) -> bool {
        resource.is(&self.kind, &self.namespace, &self.name)
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
