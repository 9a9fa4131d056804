//! Converts a Kustomization.

use serde_json::{Value, json};

use super::common::{add_common_metadata, add_ignored_fields, finish};
use super::source::{Sources, git_source};
use super::unit::Unit;
use super::variables::add_variables;
use crate::import::draft::{Draft, deletion_patch, path_in_repository};
use crate::import::fields::{Fields, Refusal};
use crate::import::resource::Resource;
use crate::manifest::{list_at, text_at};

pub fn convert<'a>(resource: Resource<'a>, sources: &Sources<'_>) -> Result<Unit<'a>, Refusal> {
    let mut fields = Fields::new("spec", resource.manifest["spec"].clone());
    fields.refuse(&["/patchesStrategicMerge", "/patchesJson6902"])?;
    let repository = sources.find(&fields.take("/sourceRef"), &resource)?;
    let mut draft = Draft::new(resource.namespace, resource.name);
    draft.follow(git_source(&repository)?);
    draft.base = path_in_repository("", &fields.text("/path"))?;
    draft.set_keys(json!({
        "kustomize": {
            "mode": "Generate",
            "sourceIgnore": repository.manifest["spec"]["ignore"],
            "namespace": fields.take("/targetNamespace"),
            "namePrefix": fields.take("/namePrefix"),
            "nameSuffix": fields.take("/nameSuffix"),
            "patches": fields.take("/patches"),
            "images": fields.take("/images"),
            "components": fields.take("/components"),
        },
        "correctDrift": {"enabled": true, "force": fields.flag("/force").then_some(true)},
    }));
    add_common_metadata(&mut fields, &mut draft);
    // Another cluster's Flux is not the one that is being replaced.
    if !fields.has("/kubeConfig") {
        leave_flux_out(&resource, &mut draft);
    }
    add_pruning(&mut fields, &mut draft);
    add_ignored_fields(fields.items("/ignore"), &mut draft);
    add_decryption(&mut fields, &mut draft)?;
    add_variables(&resource, &mut fields, sources, &mut draft);

    let named_checks = fields.list("/healthChecks");
    if !named_checks.is_empty() {
        draft.warn("spec.healthChecks does not carry over; Towline judges every object that it deploys, and no other");
    }
    let waits_for_health = fields.flag("/wait") || !named_checks.is_empty();
    Ok(Unit { waits_for_health, ..finish(resource, fields, draft)? })
}

fn add_pruning(fields: &mut Fields, draft: &mut Draft) {
    let prunes = fields.flag("/prune");
    draft.set_keys(json!({"prune": (!prunes).then_some(false)}));
    match fields.text("/deletionPolicy").as_str() {
        "Orphan" => draft.set_spec(json!({"keepResources": true})),
        "Delete" | "WaitForTermination" if !prunes => {
            draft.warn("spec.deletionPolicy does not carry over; without pruning, nothing is deleted");
        }
        _ => {}
    }
}

fn add_decryption(fields: &mut Fields, draft: &mut Draft) -> Result<(), Refusal> {
    let keys = fields.take("/decryption/secretRef/name");
    if !fields.take("/decryption/provider").is_null() && keys.is_null() {
        return Err(
            "it decrypts with no Secret of its own, and Towline has no keys in a cloud KMS; add an age key".into()
        );
    }
    draft.set_spec(json!({"decryption": {"secretName": keys}}));
    Ok(())
}

/// Flux's resources and components stay in git, where they do no harm as long as Towline does not deploy them.
fn leave_flux_out(resource: &Resource<'_>, draft: &mut Draft) {
    // Each is NAMESPACE_NAME_GROUP_KIND. A manifest from git has none.
    let applied: Vec<_> =
        list_at(resource.manifest, "/status/inventory/entries").iter().map(|entry| text_at(entry, "/id")).collect();
    let has = |part: &str| applied.is_empty() || applied.iter().any(|id| id.contains(part));
    let mut targets: Vec<Value> = Vec::new();
    if has(".toolkit.fluxcd.io_") {
        targets.push(json!({"group": r".*\.toolkit\.fluxcd\.io"}));
    }
    if has(".toolkit.fluxcd.io_apiextensions.k8s.io_") {
        targets.push(json!({"labelSelector": "app.kubernetes.io/part-of=flux"}));
    }
    draft.add_to_list("/kustomize/patches", targets.iter().map(deletion_patch));

    let is_of_the_bootstrap = resource.name == resource.namespace && resource.name.starts_with("flux");
    let has_only_fluxs = !applied.is_empty() && applied.iter().all(|id| id.contains(".toolkit.fluxcd.io_"));
    if is_of_the_bootstrap || has_only_fluxs {
        draft.set_spec(json!({"allowEmpty": true}));
    }
}
