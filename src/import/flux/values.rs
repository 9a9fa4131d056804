//! A HelmRelease's values. In Flux `valuesFrom` wins over the files, `values` over that, and a `targetPath` over all.

use serde_json::{Value, json};

use super::secrets::origin_of_secrets;
use super::source::Sources;
use crate::api::text::shell_word;
use crate::import::draft::Draft;
use crate::import::fields::{Fields, Refusal};
use crate::import::resource::Resource;

pub fn add_values(
    release: &Resource<'_>,
    fields: &mut Fields,
    sources: &Sources<'_>,
    draft: &mut Draft,
) -> Result<(), Refusal> {
    draft.values = fields.take("/values").as_object().cloned().unwrap_or_default();
    if release.manifest["status"].is_null() && json!(draft.values).to_string().contains("${") {
        draft.warn(
            "spec.values has ${...}, which nothing fills in now; read it from the cluster, where Flux has done that",
        );
    }
    draft.set_keys(json!({"helm": {"disablePreProcess": true}}));

    let entries = fields.items("/valuesFrom").into_iter().map(|entry| convert_entry(release, entry, draft));
    let (mut layers, single_values): (Vec<_>, Vec<_>) = entries.partition(|entry| entry["targetPath"].is_null());
    if let Some(origin) = origin_of_secrets(release, sources).filter(|_| !draft.values.is_empty()) {
        layers.push(move_into_a_secret(release, &origin, draft));
    }
    // In Towline a layer lies below both the files and `values`, or above both.
    if draft.values_files.is_empty() {
        for layer in &mut layers {
            layer["asDefaults"] = true.into();
        }
    } else if !layers.is_empty() && !draft.values.is_empty() {
        return Err("Towline cannot put valuesFrom between valuesFiles and values; do without one of the three".into());
    }
    draft.add_to_list("/helm/valuesFrom", [layers, single_values].concat());
    Ok(())
}

fn convert_entry(release: &Resource<'_>, mut entry: Fields, draft: &mut Draft) -> Value {
    let kind = if entry.text("/kind") == "Secret" { "secretKeyRef" } else { "configMapKeyRef" };
    let name = entry.text("/name");
    if is_generated(&name) {
        draft.warn(format!(
            "the name {name} changes with its content, and valuesFrom would not follow; set disableNameSuffixHash on its generator first"
        ));
    }
    let converted = json!({
        kind: {"name": name, "namespace": release.namespace, "key": entry.take("/valuesKey")},
        "targetPath": entry.take("/targetPath"),
        "optional": entry.flag("/optional").then_some(true),
    });
    draft.warnings.extend(entry.leftovers());
    converted
}

/// Kustomize ends a generated name in ten of these characters.
fn is_generated(name: &str) -> bool {
    let suffix = name.rsplit('-').next().unwrap_or_default();
    suffix.len() == 10 && suffix.chars().all(|character| "2456789bcdfghkmt".contains(character))
}

/// Nothing tells which of the values `origin` has decrypted or filled in, so none is printed.
/// Returns the `valuesFrom` entry that takes their place.
fn move_into_a_secret(release: &Resource<'_>, origin: &Resource<'_>, draft: &mut Draft) -> Value {
    draft.values.clear();
    let name = format!("{}-flux-values", release.name);
    draft.secret_commands.push(format!(
        "kubectl get {} -o 'jsonpath={{.spec.values}}' | kubectl create secret generic -n {} {} --from-file values.yaml=/dev/stdin",
        release.arguments(),
        shell_word(release.namespace),
        shell_word(&name)
    ));
    draft.warn(format!("{origin} may have put secrets into its values, so they go into the Secret {name}"));
    json!({"secretKeyRef": {"name": name, "namespace": release.namespace}})
}
