//! Takes over the fields of an object that another tool made, so that a field which leaves git leaves it too.

use serde_json::{Value, json};

use crate::manifest::{deep_merge, list_at, text_at};
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, ObjectClient};

/// The tools that apply whole manifests. Edits by hand and by controllers keep their owners.
const PREDECESSORS: [&str; 10] = [
    "before-first-apply",
    "fleet-agent",
    "fleetagent",
    "helm",
    "Helm",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "towline",
];

fn is_inherited(entry: &Value, manager: &str) -> bool {
    let is_ours = entry["manager"] == manager && entry["operation"] == "Apply";
    !is_ours && entry["subresource"].is_null() && PREDECESSORS.contains(&text_at(entry, "/manager"))
}

pub fn is_needed(live: &Value, manager: &str) -> bool {
    // A Namespace that we made with a plain create has only what the server gave it.
    let is_plain_create = |entry: &Value| entry["manager"] == "towline" && entry["operation"] == "Update";
    list_at(live, "/metadata/managedFields").iter().any(|entry| is_inherited(entry, manager) && !is_plain_create(entry))
}

/// The object's managed fields with the predecessors' folded into ours.
fn folded(live: &Value, manager: &str) -> Vec<Value> {
    let is_folded =
        |entry: &Value| is_inherited(entry, manager) || (entry["manager"] == manager && entry["subresource"].is_null());
    let (taken, mut others): (Vec<_>, Vec<_>) =
        list_at(live, "/metadata/managedFields").iter().cloned().partition(is_folded);
    let Some(version) = taken.last().map(|entry| entry["apiVersion"].clone()) else { return others };
    let mut fields = serde_json::Map::new();
    // Field paths of different versions cannot be mixed.
    for entry in taken.iter().filter(|entry| entry["apiVersion"] == version) {
        deep_merge(&mut fields, entry["fieldsV1"].as_object().cloned().unwrap_or_default());
    }
    others.push(json!({"manager": manager, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields}));
    others
}

pub async fn adopt(session: &ObjectClient, place: &ObjectAddress, manager: &str) -> kube::Result<()> {
    let mut pauses = crate::runtime::retry::after_conflicts();
    while let Some(live) = session.get(place).await?.filter(|live| is_needed(live, manager)) {
        let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": folded(&live, manager)}});
        match (session.merge(place, &patch).await, pauses.next()) {
            (Err(error), Some(pause)) if http_status(&error) == 409 => tokio::time::sleep(pause).await,
            (result, _) => return result.map(drop),
        }
    }
    Ok(())
}
