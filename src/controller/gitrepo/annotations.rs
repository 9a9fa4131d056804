//! The annotations that commands leave on a GitRepo, and their removal once they are spent.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::api::GitRepo;
use crate::api::condition::{self, READY};
use crate::api::names::{DEPLOY_NOW_ANNOTATION, PAUSE_NOTE_ANNOTATION, PIN_NOTE_ANNOTATION};

/// A note that stayed would seem to explain the next pause or pin that is made by hand.
pub fn removal_patch(repo: &GitRepo) -> Option<Value> {
    let in_use = [
        (PAUSE_NOTE_ANNOTATION, repo.spec.paused),
        (PIN_NOTE_ANNOTATION, repo.spec.has_pin()),
        (DEPLOY_NOW_ANNOTATION, commit_to_deploy_now(repo).is_some() && !is_at_rest(repo)),
    ];
    let (spent, _) = in_use.into_iter().find(|(name, is_used)| !is_used && repo.annotations().contains_key(*name))?;
    Some(json!({"metadata": {"annotations": {spent: null}}}))
}

/// The request ends with the next edit of the spec, which it was not meant for.
pub fn commit_to_deploy_now(repo: &GitRepo) -> Option<&str> {
    let (commit, generation) = repo.annotations().get(DEPLOY_NOW_ANNOTATION)?.split_once('/')?;
    (generation.parse().ok() == repo.metadata.generation).then_some(commit)
}

fn is_at_rest(repo: &GitRepo) -> bool {
    let ready = condition::current(repo.conditions(), READY, repo.metadata.generation);
    let runs_the_head = repo.status.as_ref().is_some_and(|status| status.running_commit == status.commit);
    runs_the_head && ready.is_some_and(|ready| ready.is_true())
}
