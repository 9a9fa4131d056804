//! Which fields of a live object differ from its manifest. Only paths are reported, never values.

use std::fmt;

use regex::Regex;
use serde_json::{Value, json};

use crate::agent::apply::{PreparedObject, yield_replicas};
use crate::agent::pass::Inputs;
use crate::api::{ComparePatch, Failure, ObjectId};
use crate::manifest::{Fields, differences, list_at, remove_at, text_at};
use crate::render::marks::is_hands_off;
use crate::runtime::http_status;
use crate::runtime::objects::failure;

const MAX_PATHS_SHOWN: usize = 5;
/// The server, kubectl, Helm and the agent keep these fields for themselves.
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
/// A Job has its time to live in the first until it has ended, and then in both.
const TIME_TO_LIVE: [&str; 2] =
    ["/metadata/annotations/towline.dev~1ttl-seconds-after-finished", "/spec/ttlSecondsAfterFinished"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    Missing,
    /// These are the paths of the fields that differ.
    Fields(Vec<String>),
    ReleaseChanged,
    ReleaseLost,
}

impl Drift {
    /// Judges a Helm release by the record of the revision that was installed.
    pub fn of_release(record: Option<&Value>) -> Option<Self> {
        match record.map(|secret| text_at(secret, "/metadata/labels/status")) {
            Some("deployed") => None,
            Some(_) => Some(Self::ReleaseChanged),
            None => Some(Self::ReleaseLost),
        }
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(out, "is missing"),
            Self::Fields(paths) if paths.len() > MAX_PATHS_SHOWN => {
                write!(
                    out,
                    "differs in {} and {} more",
                    paths[..MAX_PATHS_SHOWN].join(", "),
                    paths.len() - MAX_PATHS_SHOWN
                )
            }
            Self::Fields(paths) => write!(out, "differs in {}", paths.join(", ")),
            Self::ReleaseChanged => write!(out, "was upgraded, rolled back or uninstalled by someone else"),
            Self::ReleaseLost => write!(out, "has lost the revision that was installed"),
        }
    }
}

pub enum Comparison {
    Done(Option<Drift>),
    /// The object changed while it was compared, so it must be read again.
    Outdated,
}

/// Compares plainly first, and asks the server only if that is not enough to rule drift out.
pub async fn compare(
    inputs: &Inputs<'_>,
    wanted: &PreparedObject,
    live: &Value,
    manager: &str,
) -> Result<Comparison, Failure> {
    if wanted.marks.creates_only || is_hands_off(&live["metadata"]) {
        return Ok(Comparison::Done(None));
    }
    let patches = &inputs.spec.options.diff.compare_patches;
    let mut manifest = wanted.manifest.clone();
    yield_replicas(&inputs.client, &wanted.address, &mut manifest, Some(live), false).await?;
    let comparable_live = comparable(live, &wanted.id, patches);
    let mut paths = differences(&comparable(&manifest, &wanted.id, patches), &comparable_live, Fields::OnlyWanted);
    if !paths.is_empty() || was_edited(live, manager) {
        // Only the server knows its defaults, and that 0.5 is 500m. The version ties its answer to `live`.
        manifest["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        match inputs.client.dry_run_apply(&wanted.address, &manifest, manager).await {
            Ok(result) => paths = differences(&comparable(&result, &wanted.id, patches), &comparable_live, Fields::All),
            Err(error) if http_status(&error) == 409 => return Ok(Comparison::Outdated),
            Err(error) if failure(&error).retry => return Err(wanted.blame(failure(&error))),
            // The manifest cannot be applied over what is there, which the plain comparison explains.
            Err(_) => {}
        }
    }
    Ok(Comparison::Done((!paths.is_empty()).then_some(Drift::Fields(paths))))
}

/// Whether someone else has written the spec. An atomic field that they added to would look like a default.
fn was_edited(live: &Value, manager: &str) -> bool {
    list_at(live, "/metadata/managedFields").iter().any(|writer| {
        writer["manager"] != manager && writer["subresource"].is_null() && !writer["fieldsV1"]["f:spec"].is_null()
    })
}

pub fn may_be_missing(patches: &[ComparePatch], id: &ObjectId) -> bool {
    let ignores = |patch: &&ComparePatch| patch.operations.iter().any(|operation| operation.op == "ignore");
    // Only here may a name be a regular expression, as in Fleet.
    let matches_name = |patch: &ComparePatch| Regex::new(&patch.name).is_ok_and(|pattern| pattern.is_match(&id.name));
    patches.iter().filter(ignores).any(|patch| patch.is_for(id) || (patch.covers(id) && matches_name(patch)))
}

/// An object without what is not compared.
pub fn comparable(object: &Value, id: &ObjectId, patches: &[ComparePatch]) -> Value {
    let own_patches: Vec<_> = patches.iter().filter(|patch| patch.is_for(id)).collect();
    let ignored_pointers = own_patches.iter().flat_map(|patch| &patch.json_pointers).map(String::as_str);
    let mut object = object.clone();
    let time_to_live = TIME_TO_LIVE.into_iter().filter(|_| id.is_job());
    for pointer in BOOKKEEPING.into_iter().chain(time_to_live).chain(ignored_pointers) {
        remove_at(&mut object, pointer);
    }
    for operation in own_patches.iter().flat_map(|patch| &patch.operations) {
        // An operation that does not fit this side is passed over.
        if let Ok(patch) = serde_json::from_value::<json_patch::Patch>(json!([operation])) {
            let _ = json_patch::patch(&mut object, &patch);
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::from_json;

    #[test]
    fn a_patch_hides_a_field_only_in_the_objects_that_it_names() {
        let id = ObjectId::new("apps", "Deployment", "shop", "web");
        let object = json!({"spec": {"replicas": 2}, "status": {"replicas": 2}});
        for (mut patch, is_hidden) in [
            (json!({}), true),
            (json!({"apiVersion": "apps/v1beta1", "kind": "Deploy*", "namespace": "shop", "name": "web"}), true),
            (json!({"apiVersion": "*"}), true),
            (json!({"apiVersion": "v1"}), false),
            (json!({"kind": "StatefulSet"}), false),
            (json!({"namespace": "other"}), false),
            (json!({"name": "w.*"}), false),
        ] {
            patch["jsonPointers"] = json!(["/spec/replicas"]);
            let expected = if is_hidden { json!({"spec": {}}) } else { json!({"spec": {"replicas": 2}}) };
            assert_eq!(comparable(&object, &id, &[from_json(patch.clone())]), expected, "{patch}");
        }
    }

    #[test]
    fn an_object_may_be_missing_if_an_ignoring_patch_matches_its_name() {
        let id = ObjectId::new("batch", "Job", "shop", "migrate-7");
        for (name, operation, expected) in
            [("migrate-.*", "ignore", true), ("other", "ignore", false), ("", "remove", false)]
        {
            let patch = from_json(json!({"name": name, "operations": [{"op": operation}]}));
            assert_eq!(may_be_missing(&[patch], &id), expected, "{name} {operation}");
        }
    }
}
