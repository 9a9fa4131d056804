//! Which fields of a live object differ from its manifest. Only paths are reported, never values.

use serde_json::{Value, json};

use crate::agent::apply::prepare::{PreparedObject, yield_replicas};
use crate::api::text::wildcard;
use crate::api::{ComparePatch, Failure, ObjectId};
use crate::manifest::remove_at;
use crate::runtime::objects::{ObjectClient, failure};

const MAX_PATHS: usize = 5;
/// What the server, kubectl and Helm keep for themselves.
const BOOKKEEPING: [&str; 9] = [
    "/status",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
    "/metadata/annotations/deprecated.daemonset.template.generation",
    "/metadata/annotations/meta.helm.sh~1release-name",
    "/metadata/annotations/meta.helm.sh~1release-namespace",
    "/metadata/labels/app.kubernetes.io~1managed-by",
];

fn applies_to(patch: &ComparePatch, id: &ObjectId, by_expression: bool) -> bool {
    let group =
        patch.api_version.split_once('/').map_or(if patch.api_version == "*" { "*" } else { "" }, |(group, _)| group);
    let name_fits = patch.name.is_empty()
        || patch.name == id.name
        || (by_expression && regex::Regex::new(&patch.name).is_ok_and(|r| r.is_match(&id.name)));
    (patch.api_version.is_empty() || wildcard(group, &id.group))
        && (patch.kind.is_empty() || wildcard(&patch.kind, &id.kind))
        && (patch.namespace.is_empty() || patch.namespace == id.namespace)
        && name_fits
}

pub fn may_be_missing(patches: &[ComparePatch], id: &ObjectId) -> bool {
    patches
        .iter()
        .any(|patch| applies_to(patch, id, true) && patch.operations.iter().any(|operation| operation.op == "ignore"))
}

/// An object without what is not compared.
pub fn comparable(object: &Value, id: &ObjectId, patches: &[ComparePatch]) -> Value {
    let mut object = object.clone();
    let own = || patches.iter().filter(|patch| applies_to(patch, id, false));
    for pointer in BOOKKEEPING.into_iter().chain(own().flat_map(|patch| &patch.json_pointers).map(String::as_str)) {
        remove_at(&mut object, pointer);
    }
    for operation in own().flat_map(|patch| &patch.operations) {
        // One that does not fit this side is passed over.
        if let Ok(patch) = serde_json::from_value::<json_patch::Patch>(json!([operation])) {
            let _ = json_patch::patch(&mut object, &patch);
        }
    }
    object
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_object().is_some_and(serde_json::Map::is_empty)
        || value.as_array().is_some_and(Vec::is_empty)
}

/// With `both_ways`, fields that only `live` has count too.
fn differences(wanted: &Value, live: &Value, both_ways: bool, path: &str, found: &mut Vec<String>) {
    match (wanted, live) {
        _ if wanted == live || (is_blank(wanted) && (is_blank(live) || (!both_ways && !live.is_array()))) => {}
        (Value::Object(ours), Value::Object(_) | Value::Null) => {
            let extra = live
                .as_object()
                .into_iter()
                .flat_map(serde_json::Map::keys)
                .filter(|key| both_ways && !ours.contains_key(*key));
            for key in ours.keys().chain(extra) {
                differences(&wanted[key], &live[key], both_ways, &format!("{path}.{key}"), found);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                differences(ours, theirs, both_ways, &format!("{path}[{index}]"), found);
            }
        }
        _ => found.push(path.trim_start_matches('.').to_owned()),
    }
}

/// Whether someone else has written since we did. An atomic field that they added to looks like a default otherwise.
fn was_edited(live: &Value, manager: &str) -> bool {
    let entries = crate::manifest::list_at(live, "/metadata/managedFields");
    entries.iter().any(|entry| {
        entry["manager"] != manager && entry["subresource"].is_null() && !entry["fieldsV1"]["f:spec"].is_null()
    })
}

pub enum Comparison {
    /// The text names the fields that differ, if any do.
    Done(Option<String>),
    /// The object changed while it was compared, so it must be read again.
    Outdated,
}

pub async fn drift(
    session: &ObjectClient,
    target: &PreparedObject,
    live: &Value,
    manager: &str,
    patches: &[ComparePatch],
) -> Result<Comparison, Failure> {
    let mut wanted = target.value.clone();
    yield_replicas(session, &target.place, &mut wanted, Some(live)).await?;
    let compare = |wanted: &Value, both_ways| {
        let mut found = Vec::new();
        differences(
            &comparable(wanted, &target.id, patches),
            &comparable(live, &target.id, patches),
            both_ways,
            "",
            &mut found,
        );
        found
    };
    let mut paths = compare(&wanted, false);
    if !paths.is_empty() || was_edited(live, manager) {
        // Only the server knows its defaults, and that 0.5 is 500m. The version ties its answer to `live`.
        wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        match session.apply(&target.place, &wanted, manager, true).await {
            Ok(result) => paths = compare(&result, true),
            Err(error) if crate::runtime::http_status(&error) == 409 => {
                return Ok(Comparison::Outdated);
            }
            Err(error) if failure(&error).retry => return Err(target.blame(failure(&error))),
            // It cannot be applied over what is there, which the plain comparison explains.
            Err(_) => {}
        }
    }
    let more = if paths.len() > MAX_PATHS { format!(" and {} more", paths.len() - MAX_PATHS) } else { String::new() };
    paths.truncate(MAX_PATHS);
    Ok(Comparison::Done((!paths.is_empty()).then(|| format!("differs in {}{more}", paths.join(", ")))))
}
