//! Whether a CRD may go, since every object of its kind goes too.

use serde_json::Value;

use super::decide::{Blocker, Decision, PruneRules, Spared};
use crate::agent::inventory::OtherOwner;
use crate::agent::pass::Inputs;
use crate::api::{Failure, ObjectId};
use crate::manifest::{list_at, text_at};
use crate::render::keep::keep_mark;
use crate::runtime::http_status;
use crate::runtime::objects::{ServedKind, failure};

/// The metadata of every object that a CRD holds.
pub async fn instances(inputs: &Inputs<'_>, crd: &Value) -> kube::Result<Vec<Value>> {
    let Some(version) = list_at(crd, "/spec/versions").iter().find(|version| version["served"] == true) else {
        return Ok(Vec::new());
    };
    let everywhere = ServedKind {
        group: text_at(crd, "/spec/group").into(),
        version: text_at(version, "/name").into(),
        kind: text_at(crd, "/spec/names/kind").into(),
        plural: text_at(crd, "/spec/names/plural").into(),
        namespaced: false,
    };
    match inputs.client.list_metadata(&everywhere, "", "").await {
        // A CRD that was never established holds nothing.
        Err(error) if http_status(&error) == 404 => Ok(Vec::new()),
        listed => listed,
    }
}

/// The user asked for this by `deleteCRDResources`, so only an object that is marked or wanted stands in the way.
pub async fn objection(inputs: &Inputs<'_>, rules: &PruneRules<'_>, crd: &Value) -> Result<Option<Decision>, Failure> {
    let instances = match instances(inputs, crd).await {
        Ok(instances) => instances,
        Err(error) if http_status(&error) == 403 => {
            return Ok(Some(Decision::keep(Spared::Unreadable(failure(&error).message))));
        }
        Err(error) => return Err(failure(&error)),
    };
    let mut objection = None;
    for metadata in &instances {
        let group = text_at(crd, "/spec/group");
        let kind = text_at(crd, "/spec/names/kind");
        let id = ObjectId::new(group, kind, text_at(metadata, "/namespace"), text_at(metadata, "/name"));
        let owners = inputs.owners.of(&id);
        let is_wanted =
            rules.wanted_uids.contains(text_at(metadata, "/uid")) || owners.iter().any(OtherOwner::wants_it);
        if is_wanted || keep_mark(metadata).is_some() {
            return Ok(Some(Decision::keep(Spared::Occupied(id.to_string()))));
        }
        if !owners.is_empty() {
            objection = Some(Decision::Wait(Blocker::GoesFirst(id)));
        }
    }
    Ok(objection)
}
