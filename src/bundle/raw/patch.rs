//! Applies an overlay's patches: JSON Patches, strategic merge patches and JSON merge patches.

use serde_json::{Value, json};

use super::source_file::SourceFile;
use crate::api::{Failure, Limits, Reason, is_built_in_group};
use crate::bundle::blocking::wait;
use crate::content::{Files, Kustomization, child};
use crate::manifest::{Document, deep_merge, documents, remove_at, text_at, to_yaml, to_yaml_stream};
use crate::render::kustomize::{REPOSITORY_IN_COPY, build};

fn invalid(problem: impl AsRef<str>) -> Failure {
    Failure::permanent(Reason::InvalidOverlay, problem)
}

/// Applies each document of `patches` to `target`.
pub fn apply_patch_file(target: &mut SourceFile, patches: &SourceFile, limits: &Limits) -> Result<(), Failure> {
    let originals = documents(&target.path, &target.bytes, limits)?;
    let mut manifests: Vec<_> = originals.into_iter().map(|document| document.value).collect();
    for Document { line, value: patch, .. } in documents(&patches.path, &patches.bytes, limits)? {
        apply_patch(&mut manifests, patch, limits)
            .map_err(|failure| failure.at(format_args!("{}:{line}", patches.path)))?;
    }
    target.bytes = to_yaml_stream(&manifests).into_bytes();
    Ok(())
}

/// Patches the manifest that the patch names, or else the first. The others stay.
fn apply_patch(manifests: &mut Vec<Value>, patch: Value, limits: &Limits) -> Result<(), Failure> {
    let position = manifests.iter().position(|manifest| is_named_by(manifest, &patch)).unwrap_or(0);
    let Some(manifest @ Value::Object(_)) = manifests.get_mut(position) else {
        return Err(invalid("the file to patch holds no manifest"));
    };
    if patch.is_array() {
        return apply_json_patch(manifest, patch);
    }
    if !patch.is_object() {
        return Err(invalid("a patch must be a map or a list"));
    }
    let group = text_at(manifest, "/apiVersion").split_once('/').map_or("", |(group, _)| group);
    if !is_built_in_group(group) {
        json_patch::merge(manifest, &patch);
    } else if let Some(merged) = strategic_merge(manifest, &patch, limits)? {
        *manifest = merged;
    } else {
        manifests.remove(position);
    }
    Ok(())
}

/// Whether the manifest has the patch's kind and name, as far as the patch gives them.
fn is_named_by(manifest: &Value, patch: &Value) -> bool {
    let agrees = |pointer| patch.pointer(pointer).is_none_or(|given| manifest.pointer(pointer) == Some(given));
    let name = if has_generated_name(patch) { "/metadata/generateName" } else { "/metadata/name" };
    agrees("/kind") && agrees(name)
}

fn has_generated_name(manifest: &Value) -> bool {
    text_at(manifest, "/metadata/name").is_empty() && !text_at(manifest, "/metadata/generateName").is_empty()
}

fn apply_json_patch(manifest: &mut Value, patch: Value) -> Result<(), Failure> {
    let operations: json_patch::Patch =
        serde_json::from_value(patch).map_err(|_| invalid("this list is no JSON Patch"))?;
    json_patch::patch(manifest, &operations).map_err(|error| invalid(error.to_string()))
}

/// Applies a strategic merge patch, whose rules for lists only Kustomize and the API server know.
/// Returns `None` if the patch deletes the object.
fn strategic_merge(manifest: &Value, patch: &Value, limits: &Limits) -> Result<Option<Value>, Failure> {
    // Kustomize takes no object without a name, so a hook with only a `generateName` borrows one.
    let mut named = manifest.clone();
    if has_generated_name(manifest) {
        named["metadata"]["name"] = "generated".into();
    }
    let mut objects = wait(build(&patching_kustomization(&named, patch), None, limits))?;
    let Some(mut merged) = objects.pop() else { return Ok(None) };
    if has_generated_name(manifest) {
        remove_at(&mut merged.value, "/metadata/name");
    }
    // Kustomize never lets a patch rename its target; Fleet does.
    for field in ["name", "namespace"] {
        if let Some(given) = patch["metadata"][field].as_str() {
            merged.value["metadata"][field] = given.into();
        }
    }
    Ok(Some(merged.value))
}

fn patching_kustomization(manifest: &Value, patch: &Value) -> Kustomization {
    // Kustomize wants every patch to have a type and a name of its own.
    let header = json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {"name": "patch"}});
    let mut full_patch = patch.as_object().cloned().unwrap_or_default();
    deep_merge(&mut full_patch, header.as_object().cloned().unwrap_or_default());
    let kustomization =
        json!({"resources": ["base.yaml"], "patches": [{"path": "patch.yaml", "target": {"kind": manifest["kind"]}}]});
    let file = |name: &str, value: &Value| (child(REPOSITORY_IN_COPY, name), to_yaml(value).into_bytes());
    let files = Files::from([
        file("kustomization.yaml", &kustomization),
        file("base.yaml", manifest),
        file("patch.yaml", &full_patch.into()),
    ]);
    Kustomization { directory: REPOSITORY_IN_COPY.into(), files }
}

#[cfg(test)]
mod tests {
    use tokio::runtime::Runtime;

    use super::*;

    #[test]
    fn a_patch_finds_a_hook_by_its_generate_name_and_leaves_it_nameless() {
        let runtime = Runtime::new().unwrap();
        let _inside = runtime.enter();
        let job = |prefix| json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": prefix}});
        let mut patched = job("b-");
        patched["spec"] = json!({"backoffLimit": 1});
        let mut manifests = vec![job("a-"), job("b-")];
        apply_patch(&mut manifests, patched.clone(), &Limits::default()).unwrap();
        assert_eq!(manifests, [job("a-"), patched]);
    }
}
