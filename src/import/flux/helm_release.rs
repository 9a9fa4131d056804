//! Converts a HelmRelease.

use serde_json::json;

use super::chart::add_chart;
use super::common::{add_common_metadata, add_ignored_fields, finish};
use super::source::Sources;
use super::unit::Unit;
use super::values::add_values;
use crate::api::text::shell_word;
use crate::api::{duration, sha256};
use crate::import::draft::Draft;
use crate::import::fields::{Fields, Refusal};
use crate::import::resource::Resource;
use crate::import::steps::copy_command;

const MAX_RELEASE_NAME: usize = 53;
const DEFAULT_TIMEOUT_SECONDS: u64 = 300;
const DEFAULT_HISTORY: u64 = 5;
/// Flux takes 0 for no limit, which Towline does not have.
const LONGEST_HISTORY: u64 = 1000;

pub fn convert<'a>(resource: Resource<'a>, sources: &Sources<'_>) -> Result<Unit<'a>, Refusal> {
    let mut fields = Fields::new("spec", resource.manifest["spec"].clone());
    fields.refuse(&["/install/disableHooks", "/upgrade/disableHooks", "/upgrade/preserveValues"])?;
    let mut draft = Draft::new(resource.namespace, resource.name);
    let repository = add_chart(&resource, &mut fields, sources, &mut draft)?;
    // With no account it had Flux's own rights. Giving those to every application's namespace would widen them.
    if let Some(repository) = repository.filter(|_| !fields.has("/serviceAccountName")) {
        draft.namespace = repository.namespace.into();
    }

    let target_namespace = fields.text("/targetNamespace");
    let name = release_name(&fields.text("/releaseName"), &target_namespace, resource.name);
    let or_own = |namespace: String| if namespace.is_empty() { resource.namespace.into() } else { namespace };
    let namespace = or_own(target_namespace);
    let storage_namespace = or_own(fields.text("/storageNamespace"));
    draft.set_keys(json!({"defaultNamespace": namespace, "helm": {"releaseName": name}}));
    add_actions(&mut fields, &mut draft);
    add_values(&resource, &mut fields, sources, &mut draft)?;
    if resource.manifest["spec"]["kubeConfig"].is_object() && !draft.keys["helm"]["valuesFrom"].is_null() {
        draft.warn("Towline reads valuesFrom on the target cluster, so put those ConfigMaps and Secrets there");
    }
    add_post_rendering(&mut fields, &mut draft);
    if draft.wants_files && sources.request.new_files.is_none() {
        draft.warn("its chart and values now stand in its GitRepo, where no commit changes them; to keep them in git, pass --write-to");
    }

    let records = format!("-l {}", shell_word(&format!("owner=helm,name={name}")));
    let history_copy =
        (storage_namespace != namespace).then(|| copy_command(&records, &storage_namespace, &namespace, json!({})));
    Ok(Unit { history_copy, ..finish(resource, fields, draft)? })
}

fn release_name(given: &str, target_namespace: &str, own_name: &str) -> String {
    let name = match (given, target_namespace) {
        ("", "") => own_name.to_owned(),
        ("", _) => format!("{target_namespace}-{own_name}"),
        _ => given.to_owned(),
    };
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    format!("{}-{}", name.chars().take(40).collect::<String>(), &sha256(&[name.as_bytes()])[..12])
}

/// Towline has one setting for installs and upgrades.
fn add_actions(fields: &mut Fields, draft: &mut Draft) {
    let mut either =
        |field: &str| fields.flag(&format!("/install/{field}")) | fields.flag(&format!("/upgrade/{field}"));
    let waits = !either("disableWait");
    let waits_for_jobs = !either("disableWaitForJobs") && waits;
    let takes_ownership = !either("disableTakeOwnership");
    let skips_schema = either("disableSchemaValidation");
    let timeouts =
        ["/timeout", "/install/timeout", "/upgrade/timeout"].map(|pointer| duration(fields.take(pointer).as_str()));
    let timeout = timeouts.into_iter().flatten().max().map_or(DEFAULT_TIMEOUT_SECONDS, |longest| longest.as_secs());
    // Towline creates a missing CRD in any case, which is all that `Create` asks for.
    let upgrades_crds = fields.text("/upgrade/crds") == "CreateReplace";
    let history = fields.take("/maxHistory").as_u64().unwrap_or(DEFAULT_HISTORY);
    draft.set_keys(json!({"helm": {
        "timeoutSeconds": waits.then_some(timeout),
        "waitForJobs": waits_for_jobs.then_some(true),
        "takeOwnership": takes_ownership.then_some(true),
        "skipSchemaValidation": skips_schema.then_some(true),
        "force": fields.flag("/upgrade/force").then_some(true),
        "upgradeCRDs": upgrades_crds.then_some(true),
        "maxHistory": if history == 0 { LONGEST_HISTORY } else { history },
    }}));
    fields.pass(&[
        "/install/createNamespace",
        "/install/disableOpenAPIValidation",
        "/upgrade/disableOpenAPIValidation",
    ]);
    fields.pass_if("/install/crds", &["Create", "CreateReplace"]);

    // With its other modes Flux only reports drift, or not even that. Towline always reports it.
    let corrects_drift = fields.text("/driftDetection/mode") == "enabled";
    draft.set_keys(json!({"correctDrift": {"enabled": corrects_drift.then_some(true)}}));
    add_ignored_fields(fields.items("/driftDetection/ignore"), draft);
}

fn add_post_rendering(fields: &mut Fields, draft: &mut Draft) {
    for mut renderer in fields.items("/postRenderers") {
        for list in ["/kustomize/patches", "/kustomize/images"] {
            draft.add_to_list(list, renderer.list(list));
        }
        draft.warnings.extend(renderer.leftovers());
    }
    add_common_metadata(fields, draft);
    draft.set_keys(json!({"kustomize": {"mode": "Ignore"}}));
}
