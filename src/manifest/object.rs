//! Kubernetes objects, as found in documents.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Document, remove_at, text_at};
use crate::api::{Failure, ObjectId, Reason};

const SERVER_FIELDS: [&str; 8] = [
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/managedFields",
    "/metadata/selfLink",
    "/status",
];

/// A manifest that has an API version, a kind and a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// The file that it came from. The line is left out, so that moving text about changes no digest.
    pub file: String,
    pub value: Value,
}

impl Object {
    pub fn group_version(&self) -> (&str, &str) {
        let api_version = text_at(&self.value, "/apiVersion");
        api_version.split_once('/').unwrap_or(("", api_version))
    }

    pub fn id(&self) -> ObjectId {
        let text = |pointer| text_at(&self.value, pointer);
        ObjectId::new(self.group_version().0, text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["annotations"][key].as_str()
    }
}

/// The objects among a file's documents, with lists expanded.
pub fn objects_in(file: &str, documents: Vec<Document>, warnings: &mut Vec<String>) -> Result<Vec<Object>, Failure> {
    let mut objects = Vec::new();
    for Document { line, value, warnings: own } in documents {
        let place = format!("{file}:{line}");
        if value.get("apiVersion").is_none() && value.get("kind").is_none() {
            warnings.push(format!("{place}: skipped, because it has neither apiVersion nor kind"));
        } else {
            warnings.extend(own);
            collect(file, &place, value, &mut objects, warnings).map_err(|failure| failure.at(&place))?;
        }
    }
    Ok(objects)
}

fn collect(
    file: &str,
    place: &str,
    mut value: Value,
    objects: &mut Vec<Object>,
    warnings: &mut Vec<String>,
) -> Result<(), Failure> {
    let invalid = |problem: String| Err(Failure::permanent(Reason::InvalidManifest, problem));
    if let Some(field) = ["apiVersion", "kind"].iter().find(|field| value[field].as_str().is_none_or(str::is_empty)) {
        return invalid(format!("the manifest has no {field}; if it is no manifest, list the file in .fleetignore"));
    }
    let kind = text_at(&value, "/kind").to_owned();
    if let Some(item_kind) = kind.strip_suffix("List")
        && let Some(items) = remove_at(&mut value, "/items")
    {
        if !items.is_array() && !items.is_null() {
            return invalid(format!("the items of this {kind} are not a list"));
        }
        for mut item in items.as_array().cloned().unwrap_or_default() {
            if item.is_object() && item.get("kind").is_none() && item.get("apiVersion").is_none() {
                item["kind"] = item_kind.into();
                item["apiVersion"] = value["apiVersion"].clone();
            }
            collect(file, place, item, objects, warnings)?;
        }
        return Ok(());
    }
    check_metadata(&value["metadata"]).or_else(|problem| invalid(format!("this {kind} {problem}")))?;
    // Generators write `creationTimestamp: null` and `status: {}`, which are worth no warning.
    let says_something = |dropped: Value| super::leaves(&dropped).iter().any(|leaf| !leaf.is_null() && *leaf != "");
    let dropped: Vec<_> = SERVER_FIELDS
        .iter()
        .filter(|pointer| remove_at(&mut value, pointer).is_some_and(says_something))
        .map(|pointer| pointer[1..].replace('/', "."))
        .collect();
    if !dropped.is_empty() {
        warnings.push(format!("{place}: dropped {}, which the server sets", dropped.join(", ")));
    }
    objects.push(Object { file: file.to_owned(), value });
    Ok(())
}

fn check_metadata(metadata: &Value) -> Result<(), String> {
    if metadata["name"].is_null() || metadata["name"] == "" {
        return Err("has no metadata.name (generateName cannot be applied twice)".into());
    }
    for field in ["name", "namespace"] {
        match &metadata[field] {
            Value::String(text) if text.contains(['/', '%']) || text == "." || text == ".." => {
                return Err(format!("has a metadata.{field} that Kubernetes does not allow"));
            }
            Value::String(_) | Value::Null => {}
            _ => return Err(format!("has a metadata.{field} that is not a string; quote it")),
        }
    }
    match ["labels", "annotations"].iter().find(|field| !metadata[field].is_null() && !metadata[field].is_object()) {
        Some(field) => Err(format!("has metadata.{field} that are not a map")),
        None => Ok(()),
    }
}
