//! The marks and options that keep an object when it leaves git. The agent and `towline diff` must agree on them.

use serde_json::{Value, json};

use super::marks::{ARGO_OPTIONS, Marks, flux_says, is_hands_off, items};
use crate::api::names::PRUNE_ANNOTATION;
use crate::api::{DeploymentSpec, ObjectId, Options};

pub const KEEP_ANNOTATION: &str = "helm.sh/resource-policy";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Kept {
    #[error("it has {PRUNE_ANNOTATION}: disabled")]
    PruneDisabled,
    #[error("it has {KEEP_ANNOTATION}: keep")]
    HelmPolicy,
    #[error("it has a sync option of Argo CD's that keeps it")]
    ArgoOption,
    #[error("it has a mark of Flux's that keeps it")]
    FluxMark,
    #[error("deleteCRDResources is not set")]
    Crd,
    #[error("the bundle has prune: false")]
    PruningOff,
}

pub fn why_kept(id: &ObjectId, metadata: &Value, options: &Options) -> Option<Kept> {
    let settings = KeepSettings::of_options(options);
    let is_kept_crd = settings.keeps_crds && id.is_crd();
    // Each revision has hooks of its own, which would pile up.
    let is_never_pruned = settings.keeps_all && !Marks::of(&json!({"metadata": metadata})).is_hook();
    keep_mark(metadata).or(is_kept_crd.then_some(Kept::Crd)).or(is_never_pruned.then_some(Kept::PruningOff))
}

/// The settings by which a bundle may keep an object that has left it, whatever that object's marks.
#[derive(Clone, Copy, PartialEq)]
pub struct KeepSettings {
    keeps_all: bool,
    keeps_crds: bool,
    /// A rollback keeps only what does own data, but that cannot be told without the cluster.
    keeps_data: bool,
}

impl KeepSettings {
    pub fn of(spec: &DeploymentSpec) -> Self {
        Self { keeps_data: spec.rollback, ..Self::of_options(&spec.options) }
    }

    fn of_options(options: &Options) -> Self {
        Self { keeps_all: !options.prunes(), keeps_crds: !options.delete_crd_resources, keeps_data: false }
    }

    pub fn may_keep(self, id: &ObjectId) -> bool {
        self.keeps_all || (self.keeps_crds && id.is_crd()) || (self.keeps_data && id.may_own_data())
    }
}

/// Each of Argo CD's marks covers only one way of leaving, but when in doubt an object stays.
pub fn keep_mark(metadata: &Value) -> Option<Kept> {
    let annotations = &metadata["annotations"];
    let keeps = |option: &&str| ["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"].contains(option);
    if annotations[PRUNE_ANNOTATION] == "disabled" {
        Some(Kept::PruneDisabled)
    } else if helm_keeps(annotations) {
        Some(Kept::HelmPolicy)
    } else if items(metadata, ARGO_OPTIONS).iter().any(keeps) {
        Some(Kept::ArgoOption)
    } else if flux_says(metadata, "prune", "disabled") || is_hands_off(metadata) {
        Some(Kept::FluxMark)
    } else {
        None
    }
}

/// Helm trims the value and ignores its case.
pub fn helm_keeps(annotations: &Value) -> bool {
    annotations[KEEP_ANNOTATION].as_str().is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tools_mark_keeps_an_object() {
        for (metadata, expected) in [
            (json!({"annotations": {KEEP_ANNOTATION: " Keep"}}), Some(Kept::HelmPolicy)),
            (json!({"annotations": {ARGO_OPTIONS: "Validate=false, Delete=confirm"}}), Some(Kept::ArgoOption)),
            (json!({"annotations": {ARGO_OPTIONS: "Prune=true"}}), None),
            (json!({"labels": {"kustomize.toolkit.fluxcd.io/prune": "Disabled"}}), Some(Kept::FluxMark)),
            (json!({"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}), Some(Kept::FluxMark)),
        ] {
            assert_eq!(keep_mark(&metadata), expected, "{metadata}");
        }
    }

    #[test]
    fn without_pruning_only_hooks_go() {
        let options = Options { prune: Some(false), ..Options::default() };
        let id = ObjectId::new("batch", "Job", "shop", "migrate");
        assert_eq!(why_kept(&id, &json!({}), &options), Some(Kept::PruningOff));
        assert_eq!(why_kept(&id, &json!({"annotations": {"towline.dev/hook": "pre-apply"}}), &options), None);
    }
}
