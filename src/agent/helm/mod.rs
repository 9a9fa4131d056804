//! Charts, as real releases of the real Helm.
//!
//! Helm hands its output to the agent before it writes anything, as to a post-renderer. So one run
//! gets the same dry run, ownership check and write-ahead inventory as plain manifests.

pub mod command;
pub mod fleet;
pub mod keep_marker;
pub mod record;
pub mod uninstall;
pub mod values;

pub use command::relay;
pub use record::{record_drift, record_place};
pub use values::ValuesFrom;

use serde_json::{Value, json};

use crate::api::DeploymentSpec;
use crate::render::naming::release_name;

pub const MANAGER: &str = "helm";
pub const RELEASE_ANNOTATION: &str = "meta.helm.sh/release-name";

/// Adds what Helm puts on each object of a release.
pub fn mark_as_owned(object: &mut Value, spec: &DeploymentSpec) {
    let annotations = json!({RELEASE_ANNOTATION: release_name(&spec.bundle, &spec.options), "meta.helm.sh/release-namespace": spec.options.effective_namespace()});
    json_patch::merge(
        object,
        &json!({"metadata": {"annotations": annotations, "labels": {"app.kubernetes.io/managed-by": "Helm"}}}),
    );
}
