//! Keeps Helm from deleting what a chart has dropped. It is pruned from the inventory instead, like
//! anything else: after the other bundles have been applied, and unless one of them wants it.

use serde_json::{Value, json};

use crate::api::Failure;
use crate::manifest::list_at;
use crate::render::keep::{KEEP_ANNOTATION, helm_keeps};
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// This second annotation tells our `keep` from the user's.
const MARKER: &str = "towline.dev/awaiting-prune";
/// A bundle that takes the object over adopts the fields of our usual manager, and its apply would then drop the marker.
const MARKER_MANAGER: &str = "towline-keep";

pub fn is_among(annotations: &Value) -> bool {
    !annotations[MARKER].is_null()
}

/// The labels and annotations of a live object, as they would be without the marker.
pub fn own_metadata(live: &Value) -> Value {
    let mut annotations = live["metadata"]["annotations"].clone();
    if is_among(&annotations) {
        json_patch::merge(&mut annotations, &removal(live));
    }
    json!({"labels": live["metadata"]["labels"], "annotations": annotations})
}

/// The merge patch that takes the marker off the annotations. A `keep` that is the user's own stays.
fn removal(live: &Value) -> Value {
    let sets_keep_itself = |writer: &Value| {
        let owns = |key: &str| !writer["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{key}")].is_null();
        owns(KEEP_ANNOTATION) && !owns(MARKER)
    };
    let is_set_by_user = !is_among(&live["metadata"]["annotations"])
        || list_at(live, "/metadata/managedFields").iter().any(sets_keep_itself);
    let keep = (says_keep(live) && is_set_by_user).then_some("keep");
    json!({KEEP_ANNOTATION: keep, MARKER: null})
}

fn says_keep(object: &Value) -> bool {
    helm_keeps(&object["metadata"]["annotations"])
}

fn addition() -> Value {
    json!({"metadata": {"annotations": {KEEP_ANNOTATION: "keep", MARKER: "true"}}})
}

/// An uninstall looks at the manifest, not at the live object.
pub fn add_to_manifest(manifest: &mut Value) {
    if !says_keep(manifest) {
        json_patch::merge(manifest, &addition());
    }
}

pub async fn add(client: &ObjectClient, address: &ObjectAddress) -> Result<(), Failure> {
    let live = client.get(address).await.map_err(about(address))?;
    if live.is_some_and(|live| !says_keep(&live)) {
        client.merge_as(address, &addition(), MARKER_MANAGER).await.map_err(about(address))?;
    }
    Ok(())
}

pub async fn remove(client: &ObjectClient, address: &ObjectAddress) -> Result<(), Failure> {
    if let Some(live) = client.get(address).await.map_err(about(address))? {
        client.merge(address, &json!({"metadata": {"annotations": removal(&live)}})).await.map_err(about(address))?;
    }
    Ok(())
}
