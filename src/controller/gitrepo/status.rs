//! The gitrepo controller's part of a GitRepo's status.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde::Serialize;

use super::observe::Observed;
use super::pins::replaced_bundles;
use super::ready::{are_deployed, are_in_trouble, readiness};
use super::running::has_reached_a_cluster;
use crate::api::condition::{self, ADMITTED, FETCHED, GIT_POLLING, PROMOTED, READY, RECONCILING, STALLED, Verdict};
use crate::api::text::names_a_cause;
use crate::api::{Bundle, GitRepo, Reason, RepoDisplay, Summary};
use crate::model::holds::{describe_commits, describe_pause, describe_pins, state_of};
use crate::model::warnings::Warnings;
use crate::runtime::events::Notice;
use crate::runtime::status::{Owned, now};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepoStatus {
    snapshot: Option<String>,
    running_snapshot: Option<String>,
    running_commit: Option<String>,
    display: RepoDisplay,
    deployed_commit: Option<String>,
    healthy_since: Option<Time>,
    summary: Summary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip)]
    ready: Verdict,
}

impl Owned for RepoStatus {
    type Resource = GitRepo;
    const WRITER: &str = "gitrepo";
    const FIELDS: &[&str] = &[
        "observedGeneration",
        "snapshot",
        "runningSnapshot",
        "runningCommit",
        "display",
        "deployedCommit",
        "healthySince",
        "summary",
        "warnings",
    ];
    const CONDITIONS: &[&str] = &[READY];
    const INPUTS: &[&str] =
        &["commit", "fetchedCommit", GIT_POLLING, ADMITTED, FETCHED, RECONCILING, STALLED, PROMOTED];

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
        if let Some(snapshot) = observed.choice.in_force()
            && (status.ready.is_true() || has_reached_a_cluster(repo, snapshot, &observed.snapshots, bundles))
        {
            status.running_snapshot = Some(snapshot.name_any());
            status.running_commit = Some(snapshot.spec.commit.clone());
            status.display = display(repo, &snapshot.spec.commit, &status.ready);
        }
        if observed.choice.in_force().is_some() && are_deployed(bundles) {
            status.healthy_since.get_or_insert_with(now);
        } else if are_in_trouble(&observed.snapshots, bundles) {
            status.healthy_since = None;
        }
        status
    }

    /// Returns a status that keeps the stored Snapshot and deployed commit.
    pub fn unmoved(repo: &GitRepo, bundles: &[Arc<Bundle>], ready: Verdict) -> Self {
        let stored = repo.status.clone().unwrap_or_default();
        let bundle_statuses = bundles.iter().filter_map(|bundle| bundle.status.as_ref());
        let running_commit = non_empty(stored.running_commit).or_else(|| non_empty(stored.deployed_commit.clone()));
        Self {
            snapshot: non_empty(stored.snapshot),
            display: display(repo, running_commit.as_deref().unwrap_or_default(), &ready),
            running_snapshot: non_empty(repo.running_snapshot().to_owned()),
            running_commit,
            deployed_commit: non_empty(stored.deployed_commit),
            healthy_since: stored.healthy_since,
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
        let old_state = before.status.as_ref().map_or("", |status| &status.display.state);
        let mut notices = self.notices_of_readiness(before);
        for (reason, hold) in [(Reason::Paused, describe_pause(before)), (Reason::Pinned, describe_pins(before))] {
            if let Some(hold) = hold.filter(|_| !old_state.contains(reason.as_str())) {
                notices.push(Notice::normal(reason, &hold));
            }
        }
        notices
    }

    fn notices_of_readiness(&self, before: &GitRepo) -> Vec<Notice> {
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
        if *reason == Reason::WindowClosed {
            return vec![Notice::normal(reason.clone(), message)];
        }
        vec![Notice::warning(reason.clone(), message)]
    }
}

fn display(repo: &GitRepo, running_commit: &str, ready: &Verdict) -> RepoDisplay {
    let head = repo.status.as_ref().map_or("", |status| &status.commit);
    RepoDisplay { commit: describe_commits(running_commit, head), state: state_of(&repo.spec, &ready.reason) }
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
