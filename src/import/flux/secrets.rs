//! Which of Flux's resources may hold secrets. The cluster has each as it was applied: decrypted, and with its variables filled in.

use serde_json::Value;

use super::source::Sources;
use crate::import::fields::says_something;
use crate::import::resource::Resource;
use crate::manifest::{list_at, text_at};

/// Returns the nearest Kustomization whose secrets may have reached the resource.
pub fn origin_of_secrets<'a>(resource: &Resource<'_>, sources: &Sources<'a>) -> Option<Resource<'a>> {
    let mut suspects = vec![sources.applier_of(resource)?];
    let mut cleared = 0;
    while let Some(&suspect) = suspects.get(cleared) {
        if has_secrets(&suspect) {
            return Some(suspect);
        }
        for supplier in suppliers_of(&suspect, sources) {
            if !suspects.iter().any(|known| known.is_same_as(&supplier)) {
                suspects.push(supplier);
            }
        }
        cleared += 1;
    }
    None
}

fn has_secrets(kustomization: &Resource<'_>) -> bool {
    let decrypts = kustomization.manifest["spec"]["decryption"].is_object();
    decrypts || variable_sources(kustomization).iter().any(|from| from["kind"] == "Secret")
}

/// Returns those that wrote what a Kustomization puts into its objects: its variables and its patches.
fn suppliers_of<'a>(kustomization: &Resource<'_>, sources: &Sources<'a>) -> Vec<Resource<'a>> {
    let spec = &kustomization.manifest["spec"];
    let passes_something_on = says_something(&spec["postBuild"]) || says_something(&spec["patches"]);
    let mut suppliers = Vec::from_iter(sources.parent_of(kustomization).filter(|_| passes_something_on));
    for config_map in variable_sources(kustomization) {
        let id = format!("{}_{}__ConfigMap", kustomization.namespace, text_at(config_map, "/name"));
        let has_applied_it = |other: &&Resource<'_>| {
            list_at(other.manifest, "/status/inventory/entries").iter().any(|entry| entry["id"] == id)
        };
        suppliers.extend(sources.all.iter().filter(has_applied_it));
    }
    suppliers
}

fn variable_sources<'a>(kustomization: &Resource<'a>) -> &'a [Value] {
    list_at(kustomization.manifest, "/spec/postBuild/substituteFrom")
}
