//! The gitrepo controller's part of a GitRepo's status.

use std::sync::Arc;

use kube::ResourceExt;
use serde::Serialize;

use super::observe::Observed;
use super::pins::replaced_bundles;
use super::ready::readiness;
use crate::api::condition::{self, ADMITTED, FETCHED, GIT_POLLING, READY, RECONCILING, STALLED, Verdict};
use crate::api::text::names_a_cause;
use crate::api::{Bundle, GitRepo, Reason, Summary};
use crate::model::warnings::Warnings;
use crate::runtime::events::Notice;
use crate::runtime::status::Owned;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepoStatus {
    snapshot: Option<String>,
    deployed_commit: Option<String>,
    summary: Summary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip)]
    ready: Verdict,
}

impl Owned for RepoStatus {
    type Resource = GitRepo;
    const WRITER: &str = "gitrepo";
    const FIELDS: &[&str] = &["observedGeneration", "snapshot", "deployedCommit", "summary", "warnings"];
    const CONDITIONS: &[&str] = &[READY];
    const INPUTS: &[&str] = &["commit", "fetchedCommit", GIT_POLLING, ADMITTED, FETCHED, RECONCILING, STALLED];

    fn verdicts(&self) -> Vec<&Verdict> {
        vec![&self.ready]
    }
}

impl RepoStatus {
    pub fn of(repo: &GitRepo, observed: &Observed, bundles: &[Arc<Bundle>]) -> Self {
        let mut status = Self::unmoved(repo, bundles, readiness(repo, observed, bundles));
        if let Some(snapshot) = observed.choice.snapshot() {
            status.snapshot = Some(snapshot.name_any());
            if status.ready.is_true() && replaced_bundles(&observed.pins, snapshot).is_empty() {
                status.deployed_commit = Some(snapshot.spec.commit.clone());
            }
        }
        status
    }

    /// Returns a status that keeps the stored Snapshot and deployed commit.
    pub fn unmoved(repo: &GitRepo, bundles: &[Arc<Bundle>], ready: Verdict) -> Self {
        let stored = repo.status.clone().unwrap_or_default();
        let bundle_statuses = bundles.iter().filter_map(|bundle| bundle.status.as_ref());
        Self {
            snapshot: non_empty(stored.snapshot),
            deployed_commit: non_empty(stored.deployed_commit),
            summary: Summary::sum(bundle_statuses.map(|status| &status.summary)),
            warnings: warnings(bundles),
            ready,
        }
    }

    pub fn newly_deployed(&self, before: &GitRepo) -> Option<&str> {
        let commit = self.deployed_commit.as_deref()?;
        let is_new = before.status.as_ref().is_none_or(|old| old.deployed_commit != commit);
        is_new.then_some(commit)
    }

    /// Returns the Events for what this status changes.
    pub fn notices(&self, before: &GitRepo) -> Vec<Notice> {
        let Verdict { reason, message, .. } = &self.ready;
        if self.newly_deployed(before).is_some() {
            return vec![Notice::normal(reason.clone(), message)];
        }
        let had_reason =
            |kind| condition::find(before.conditions(), kind).is_some_and(|old| old.reason == reason.as_str());
        if *reason == Reason::NotHealthy {
            // Every rollout is unhealthy for a while, so only the first cause in a pod is news.
            let had_cause = condition::find(before.conditions(), READY).is_some_and(|old| names_a_cause(&old.message));
            let is_news = names_a_cause(message) && !had_cause;
            return if is_news { vec![Notice::warning(reason.clone(), message)] } else { Vec::new() };
        }
        let is_routine = self.ready.is_true() || reason.is_under_way();
        // The gitjob reconciler announces its own troubles, which are those of `Fetched`.
        let is_announced = had_reason(FETCHED) || had_reason(READY);
        if is_routine || is_announced {
            return Vec::new();
        }
        vec![Notice::warning(reason.clone(), message)]
    }
}

fn warnings(bundles: &[Arc<Bundle>]) -> Vec<String> {
    let mut warnings = Warnings::default();
    for bundle in bundles {
        for warning in bundle.status.iter().flat_map(|status| &status.warnings) {
            warnings.add(&format!("bundle {}: ", bundle.name_any()), warning);
        }
    }
    warnings.into_lines()
}

fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
