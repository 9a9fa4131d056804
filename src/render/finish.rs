//! The last changes to a manifest before it is sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::{Failure, ObjectId, Options, Reason};
use crate::manifest::{Object, list_at, remove_at, text_at};

/// Puts an object into its namespace, as the options say.
pub fn place_in_namespace(manifest: &mut Value, is_namespaced: bool, options: &Options) -> Result<(), Failure> {
    let is_forced = !options.namespace.is_empty();
    if is_namespaced {
        if is_forced || text_at(manifest, "/metadata/namespace").is_empty() {
            manifest["metadata"]["namespace"] = options.effective_namespace().into();
        }
        return Ok(());
    }
    remove_at(manifest, "/metadata/namespace");
    if is_forced {
        let problem = "it is cluster-scoped, which namespace and targetNamespace forbid; use defaultNamespace";
        return Err(Failure::permanent(Reason::ClusterScopedObject, problem));
    }
    Ok(())
}

/// Rewrites what server-side apply would get wrong, or what would fight a controller.
pub fn normalise(manifest: &mut Value) {
    if manifest["kind"] == "Secret" {
        move_string_data(manifest);
    }
    if manifest["kind"] == "ClusterRole" && manifest["aggregationRule"].is_object() {
        remove_at(manifest, "/rules");
    }
    remove_blank_ca_bundles(manifest);
}

/// Moves `stringData` into `data`. Otherwise a key that leaves `stringData` would never leave `data`.
fn move_string_data(secret: &mut Value) {
    let is_all_text = secret["stringData"].as_object().is_some_and(|entries| entries.values().all(Value::is_string));
    let data_takes_keys = secret["data"].is_object() || secret["data"].is_null();
    if !is_all_text || !data_takes_keys {
        return;
    }
    let Some(Value::Object(entries)) = remove_at(secret, "/stringData") else { return };
    for (key, text) in entries {
        secret["data"][key] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
    }
}

/// A blank `caBundle` is a placeholder that a controller fills in.
fn remove_blank_ca_bundles(manifest: &mut Value) {
    const NEWLINE_IN_BASE64: &str = "Cg==";
    let mut pointers = vec!["/spec/conversion/webhook/clientConfig/caBundle".to_owned(), "/spec/caBundle".to_owned()];
    for index in 0..list_at(manifest, "/webhooks").len() {
        pointers.push(format!("/webhooks/{index}/clientConfig/caBundle"));
    }
    for pointer in pointers {
        let Some(ca_bundle) = manifest.pointer(&pointer) else { continue };
        if ca_bundle.is_null() || ca_bundle == "" || ca_bundle == NEWLINE_IN_BASE64 {
            remove_at(manifest, &pointer);
        }
    }
}

/// A kind that one of a bundle's own CRDs defines.
pub struct DefinedKind {
    /// The name of the CRD.
    pub crd: String,
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl DefinedKind {
    fn of(crd: &Object) -> Self {
        let text = |pointer| text_at(&crd.value, pointer).to_owned();
        Self {
            crd: text("/metadata/name"),
            group: text("/spec/group"),
            kind: text("/spec/names/kind"),
            plural: text("/spec/names/plural"),
            namespaced: text("/spec/scope") != "Cluster",
        }
    }

    pub fn is_kind_of(&self, id: &ObjectId) -> bool {
        id.is(&self.group, &self.kind)
    }
}

pub fn defined_kinds(objects: &[Object]) -> Vec<DefinedKind> {
    objects.iter().filter(|object| object.id().is_crd()).map(DefinedKind::of).collect()
}
