//! Asks the server what applying an object would do.

use std::collections::HashSet;

use serde_json::Value;

use super::adopt;
use super::phase::ApplyPhase;
use super::prepare::PreparedObject;
use crate::agent::pass::Inputs;
use crate::api::names::REPLACE_ANNOTATION;
use crate::api::{Failure, Reason};
use crate::runtime::objects::{ObjectAddress, failure};
use crate::runtime::{describe, http_status};

/// What a dry run showed.
#[derive(Clone, Debug, Default)]
pub struct DryRun {
    pub exists: bool,
    /// The annotations that the object would have, those of other writers included.
    pub annotations: Value,
    pub must_adopt: bool,
    pub must_replace: bool,
    /// The object cannot be tried until its CRD has been applied.
    pub is_untried: bool,
}

/// What the server's refusal of a dry run says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Refusal {
    ImmutableField,
    MissingNamespace,
    /// Something else of the bundle has to be there first, or a webhook takes no dry runs.
    Premature,
    Other,
}

fn classify(status: u16, message: &str) -> Refusal {
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    if status == 422 && says(&["immutable", "cannot change roleRef", "may not change", "Forbidden: updates to"]) {
        return Refusal::ImmutableField;
    }
    let is_premature = match status {
        404 => true,
        403 => says(&["not found", "was found"]) && !says(&["cannot "]),
        _ => says(&["does not support dry run"]),
    };
    if !is_premature {
        Refusal::Other
    } else if message.starts_with("namespaces ") {
        Refusal::MissingNamespace
    } else {
        Refusal::Premature
    }
}

/// `changing_crds` names the CRDs that are about to be applied. What they will accept cannot be known before that.
pub async fn dry_run(
    inputs: &Inputs<'_>,
    object: &PreparedObject,
    manager: &str,
    changing_crds: &HashSet<String>,
) -> Result<DryRun, Failure> {
    let untried = DryRun { is_untried: true, ..DryRun::default() };
    if !object.is_served {
        return Ok(untried);
    }
    let error = match inputs.client.dry_run_apply(&object.address, &object.manifest, manager).await {
        Ok(result) => return Ok(accepted(&result, manager)),
        Err(error) => error,
    };
    let refusal = classify(http_status(&error), &describe(&error));
    let is_crd_changing = object.defined_by.as_ref().is_some_and(|crd| changing_crds.contains(crd));
    match refusal {
        Refusal::ImmutableField => try_replacement(inputs, object, &error).await,
        _ if is_crd_changing && !failure(&error).retry => Ok(untried),
        Refusal::MissingNamespace => try_in_another_namespace(inputs, object).await,
        Refusal::Premature => Ok(DryRun::default()),
        Refusal::Other => Err(failure(&error)),
    }
}

fn accepted(result: &Value, manager: &str) -> DryRun {
    DryRun {
        exists: result["metadata"]["resourceVersion"].is_string(),
        annotations: result["metadata"]["annotations"].clone(),
        must_adopt: adopt::is_needed(result, manager),
        ..DryRun::default()
    }
}

/// The object's namespace is yet to be made, but whether the object is valid shows in any other.
async fn try_in_another_namespace(inputs: &Inputs<'_>, object: &PreparedObject) -> Result<DryRun, Failure> {
    let stand_in = ObjectAddress { namespace: "default".into(), ..object.address.clone() };
    let mut manifest = object.manifest.clone();
    manifest["metadata"]["namespace"] = "default".into();
    if let Err(error) = inputs.client.dry_run_create(&stand_in, &manifest).await {
        // What an admission policy denies there, it may allow in the real namespace.
        let is_denied = describe(&error).contains("denied");
        if !is_denied && failure(&error).reason == Reason::Invalid {
            return Err(failure(&error));
        }
    }
    Ok(DryRun::default())
}

async fn try_replacement(
    inputs: &Inputs<'_>,
    object: &PreparedObject,
    refusal: &kube::Error,
) -> Result<DryRun, Failure> {
    let is_annotated = object.manifest["metadata"]["annotations"][REPLACE_ANNOTATION] == "enabled";
    let is_asked = is_annotated || inputs.spec.options.replaces();
    // Replacing a Namespace or a CRD would delete all that is in it.
    if !is_asked || ApplyPhase::of(&object.id) == ApplyPhase::Holders {
        let advice = format!("to delete and recreate it, annotate it {REPLACE_ANNOTATION}: enabled");
        let problem = format!("an immutable field differs; {advice}. {}", describe(refusal));
        return Err(Failure::permanent(Reason::ImmutableField, problem));
    }
    // The old object goes only if the new one is valid.
    if let Err(error) = inputs.client.dry_run_create(&object.address, &object.manifest).await {
        let is_only_the_old_one_in_the_way =
            http_status(&error) == 409 || describe(&error).contains("already allocated");
        if !is_only_the_old_one_in_the_way {
            return Err(failure(&error));
        }
    }
    Ok(DryRun { must_replace: true, ..DryRun::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_told_by_its_status_and_words() {
        for (status, message, expected) in [
            (422, "spec.selector: Invalid value: field is immutable", Refusal::ImmutableField),
            (422, "spec: Forbidden: updates to statefulset spec for fields other than", Refusal::ImmutableField),
            (422, "roleRef: Invalid value: cannot change roleRef", Refusal::ImmutableField),
            (422, "spec.replicas: Invalid value: -1", Refusal::Other),
            (404, "namespaces \"shop\" not found", Refusal::MissingNamespace),
            (403, "pods \"a\" is forbidden: serviceaccount \"b\" not found", Refusal::Premature),
            (403, "user \"a\" cannot patch resource \"pods\": role \"b\" not found", Refusal::Other),
            (400, "admission webhook \"a\" does not support dry run", Refusal::Premature),
        ] {
            assert_eq!(classify(status, message), expected, "{message}");
        }
    }
}
