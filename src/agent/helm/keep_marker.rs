//! Keeps Helm from deleting what a chart has dropped. It is pruned from the inventory instead, like
//! anything else: after the other bundles have been applied, and unless one of them wants it.

use serde_json::{Value, json};

use crate::api::Failure;
use crate::manifest::list_at;
use crate::render::keep::KEEP_ANNOTATION;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// Tells our `keep` from the user's.
const MARK: &str = "towline.dev/awaiting-prune";

pub fn is_on(live: &Value) -> bool {
    !live["metadata"]["annotations"][MARK].is_null()
}

/// Whether `keep` is the user's wish: it is no shield, or a manifest has set it as well.
pub fn is_kept(live: &Value) -> bool {
    let sets_keep = |entry: &Value| {
        let owns = |key: &str| !entry["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{key}")].is_null();
        owns(KEEP_ANNOTATION) && !owns(MARK)
    };
    live["metadata"]["annotations"][KEEP_ANNOTATION] == "keep"
        && (!is_on(live) || list_at(live, "/metadata/managedFields").iter().any(sets_keep))
}

fn patch() -> Value {
    json!({"metadata": {"annotations": {KEEP_ANNOTATION: "keep", MARK: "true"}}})
}

/// An uninstall looks at the manifest, not at the live object.
pub fn add_to_manifest(manifest: &mut Value) {
    if manifest["metadata"]["annotations"][KEEP_ANNOTATION] != "keep" {
        json_patch::merge(manifest, &patch());
    }
}

pub async fn add(session: &ObjectClient, place: &ObjectAddress) -> Result<(), Failure> {
    let live = session.get(place).await.map_err(about(place))?;
    if live.is_some_and(|live| live["metadata"]["annotations"][KEEP_ANNOTATION] != "keep") {
        session.merge(place, &patch()).await.map_err(about(place))?;
    }
    Ok(())
}

pub async fn remove(session: &ObjectClient, place: &ObjectAddress) -> Result<(), Failure> {
    let Some(live) = session.get(place).await.map_err(about(place))? else { return Ok(()) };
    let keep = is_kept(&live).then_some("keep");
    session
        .merge(place, &json!({"metadata": {"annotations": {KEEP_ANNOTATION: keep, MARK: null}}}))
        .await
        .map(drop)
        .map_err(about(place))
}
