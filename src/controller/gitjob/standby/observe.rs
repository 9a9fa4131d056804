//! Finds the GitRepos that may have a standby.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use super::decide::Candidate;
use crate::api::GitRepo;
use crate::api::condition::{self, FETCHED, PODS_READY, READY, STALLED};
use crate::api::names::KUEUE_LABEL;
use crate::controller::gitjob::secrets::Secrets;
use crate::controller::gitjob::template::standby_ticket;
use crate::controller::shared::caches::Caches;
use crate::controller::shared::indexes::repo_of;
use crate::controller::shared::settings::Settings;
use crate::model::run::{Fitness, Run};
use crate::runtime::Key;

/// This is how the API server words a refusal by a ResourceQuota.
pub const QUOTA_REFUSAL: &str = "exceeded quota";

/// Returns the candidates that were synced last, and after `since`. None is marked as tried.
pub fn candidates(caches: &Caches, settings: &Settings, since: Timestamp) -> Vec<Candidate> {
    let mut last_runs = HashMap::<Key, Run>::new();
    for job in caches.jobs.all() {
        let Some(run) = Run::of(&job, None) else { continue };
        let repo = repo_of(&*job);
        if last_runs.get(&repo).is_none_or(|known| known.sequence < run.sequence) {
            last_runs.insert(repo, run);
        }
    }
    let crowded = crowded_namespaces(caches);
    last_runs.retain(|repo, run| run.synced_at() > Some(since) && !crowded.contains(&repo.namespace));
    let mut latest_first = Vec::from_iter(last_runs);
    latest_first.sort_by_key(|(repo, run)| (Reverse(run.synced_at()), repo.clone()));
    // A candidate costs a digest of its pod, which is too much to spend on every GitRepo every second.
    let all = latest_first.iter().filter_map(|(repo, run)| candidate(&*caches.live_repo(repo)?, run, caches, settings));
    all.take(settings.standby_jobs).collect()
}

fn candidate(repo: &GitRepo, last_run: &Run, caches: &Caches, settings: &Settings) -> Option<Candidate> {
    let key = Key::of(repo);
    let secrets = Secrets::of(repo, &caches.secrets);
    // Nothing can be pushed to a tag or a commit that is named in full.
    let can_move = repo.spec.revision.is_empty() || repo.spec.promotion.is_some();
    let is_under_kueue = repo.labels().contains_key(KUEUE_LABEL) || last_run.offered_to_kueue;
    let is_eligible = can_move && secrets.missing.is_none() && !is_under_kueue;
    if !is_eligible || caches.is_terminating(&key.namespace) {
        return None;
    }
    // A Snapshot of the release before standbys has no origin, and an upgrade from there must start no Job.
    let highest = caches.snapshots_of(repo).ok()?.pop().filter(|highest| !highest.spec.origin.is_empty())?;
    let published = highest.sequence();
    let is_true =
        |kind| condition::current(repo.conditions(), kind, repo.metadata.generation).is_some_and(|one| one.is_true());
    Some(Candidate {
        repo: key,
        synced_at: last_run.synced_at()?,
        last_job: last_run.sequence,
        is_at_rest: published >= last_run.sequence && (is_true(FETCHED) || is_true(STALLED)),
        has_been_tried: false,
        fitness: Fitness::of(&standby_ticket(repo, settings, &secrets)),
        highest_sequence: published.max(last_run.sequence),
    })
}

/// Returns the namespaces where a standby may be using up what a Job or a workload lacks.
fn crowded_namespaces(caches: &Caches) -> HashSet<Arc<str>> {
    let lacks_room = |repo: &Arc<GitRepo>| {
        let pods = condition::find(repo.conditions(), PODS_READY);
        let ready = condition::find(repo.conditions(), READY);
        pods.is_some_and(|pods| pods.reason == "Unschedulable")
            || ready.is_some_and(|ready| ready.message.contains(QUOTA_REFUSAL))
    };
    caches.repos.all().into_iter().filter(lacks_room).map(|repo| Key::of(&*repo).namespace).collect()
}
