//! The marks and options that keep an object when it leaves git. The agent and `towline diff` must agree on them.

use serde_json::Value;

use crate::api::names::PRUNE_ANNOTATION;
use crate::api::{ObjectId, Options};

pub const KEEP_ANNOTATION: &str = "helm.sh/resource-policy";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Kept {
    #[error("it has {PRUNE_ANNOTATION}: disabled")]
    PruneDisabled,
    #[error("it has {KEEP_ANNOTATION}: keep")]
    HelmPolicy,
    #[error("deleteCRDResources is not set")]
    Crd,
}

pub fn why_kept(id: &ObjectId, annotations: &Value, options: &Options) -> Option<Kept> {
    if annotations[PRUNE_ANNOTATION] == "disabled" {
        Some(Kept::PruneDisabled)
    } else if annotations[KEEP_ANNOTATION] == "keep" {
        Some(Kept::HelmPolicy)
    } else if id.is_crd() && !options.delete_crd_resources {
        Some(Kept::Crd)
    } else {
        None
    }
}
