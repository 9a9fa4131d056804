//! The last changes to a manifest before it is sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::api::{Failure, ObjectId, Options, Reason};
use crate::manifest::{Object, list_at, remove_at, text_at};

/// Puts an object into its namespace, as the options say.
pub fn place_in_namespace(value: &mut Value, is_namespaced: bool, options: &Options) -> Result<(), Failure> {
    if !is_namespaced {
        remove_at(value, "/metadata/namespace");
        if !options.namespace.is_empty() {
            let problem = "it is cluster-scoped, which namespace and targetNamespace forbid; use defaultNamespace";
            return Err(Failure::permanent(Reason::ClusterScopedObject, problem));
        }
    } else if !options.namespace.is_empty() || text_at(value, "/metadata/namespace").is_empty() {
        value["metadata"]["namespace"] = options.effective_namespace().into();
    }
    Ok(())
}

/// Rewrites what server-side apply would get wrong, or what would fight a controller.
pub fn normalise(value: &mut Value) {
    let is_text = |data: &Map<String, Value>| data.values().all(Value::is_string);
    // A key that leaves stringData would never leave data.
    if value["kind"] == "Secret"
        && value["stringData"].as_object().is_some_and(is_text)
        && (value["data"].is_object() || value["data"].is_null())
    {
        for (key, text) in remove_at(value, "/stringData").iter().filter_map(Value::as_object).flatten() {
            value["data"][key] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
        }
    }
    if value["kind"] == "ClusterRole" && value["aggregationRule"].is_object() {
        remove_at(value, "/rules");
    }
    let hooks = (0..list_at(value, "/webhooks").len()).map(|index| format!("/webhooks/{index}/clientConfig/caBundle"));
    for pointer in hooks.chain(["/spec/conversion/webhook/clientConfig/caBundle".into(), "/spec/caBundle".into()]) {
        if value.pointer(&pointer).is_some_and(|bundle| bundle.is_null() || bundle == "" || bundle == "Cg==") {
            remove_at(value, &pointer);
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
    pub fn is_kind_of(&self, id: &ObjectId) -> bool {
        id.is(&self.group, &self.kind)
    }
}

pub fn defined_kinds(objects: &[Object]) -> Vec<DefinedKind> {
    let define = |crd: &Object| {
        let text = |pointer| text_at(&crd.value, pointer).to_owned();
        DefinedKind {
            crd: text("/metadata/name"),
            group: text("/spec/group"),
            kind: text("/spec/names/kind"),
            plural: text("/spec/names/plural"),
            namespaced: text("/spec/scope") != "Cluster",
        }
    };
    objects.iter().filter(|object| object.id().is_crd()).map(define).collect()
}
