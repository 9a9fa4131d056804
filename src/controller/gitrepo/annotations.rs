//! Removes the annotations of a GitRepo that have had their day.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::api::GitRepo;
use crate::api::names::{PAUSE_NOTE_ANNOTATION, PIN_NOTE_ANNOTATION};

/// A note that stayed would seem to explain the next pause or pin that is made by hand.
pub fn removal_patch(repo: &GitRepo) -> Option<Value> {
    let in_use = [(PAUSE_NOTE_ANNOTATION, repo.spec.paused), (PIN_NOTE_ANNOTATION, repo.spec.has_pin())];
    let (spent, _) = in_use.into_iter().find(|(name, is_used)| !is_used && repo.annotations().contains_key(*name))?;
    Some(json!({"metadata": {"annotations": {spent: null}}}))
}
