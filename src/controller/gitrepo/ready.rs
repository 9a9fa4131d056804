//! The gitrepo controller's part of a GitRepo's status.

use std::sync::Arc;

use kube::ResourceExt;
use serde::Serialize;

use crate::api::condition::{self, ADMITTED, FETCHED, GIT_POLLING, READY, RECONCILING, STALLED, Verdict};
use crate::api::text::short;
use crate::api::{Bundle, GitRepo, Reason, Snapshot, State, Summary};
use crate::controller::shared::choose::Choice;
use crate::model::state::verdict_of;
use crate::runtime::events::Notice;
use crate::runtime::status::Owned;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepoStatus {
    snapshot: Option<String>,
    deployed_commit: Option<String>,
    summary: Summary,
    #[serde(skip)]
    ready: Verdict,
}

impl Owned for RepoStatus {
    type Resource = GitRepo;
    const WRITER: &str = "gitrepo";
    const FIELDS: &[&str] = &["observedGeneration", "snapshot", "deployedCommit", "summary"];
    const CONDITIONS: &[&str] = &[READY];
    const INPUTS: &[&str] = &["commit", "fetchedCommit", GIT_POLLING, ADMITTED, FETCHED, RECONCILING, STALLED];

    fn verdicts(&self) -> Vec<&Verdict> {
        vec![&self.ready]
    }
}

impl RepoStatus {
    pub fn of(repo: &GitRepo, choice: &Choice, highest: Option<&Snapshot>, bundles: &[Arc<Bundle>]) -> Self {
        let ready = match readiness(repo, choice, highest, bundles) {
            Ok(verdict) | Err(verdict) => verdict,
        };
        let mut status = Self::unmoved(repo, bundles, ready);
        if let Some(snapshot) = choice.snapshot() {
            status.snapshot = Some(snapshot.name_any());
            if status.ready.is_true() {
                status.deployed_commit = Some(snapshot.spec.commit.clone());
            }
        }
        status
    }

    pub fn unmoved(repo: &GitRepo, bundles: &[Arc<Bundle>], ready: Verdict) -> Self {
        let (stored, given) =
            (repo.status.clone().unwrap_or_default(), |text: String| Some(text).filter(|text| !text.is_empty()));
        let summary = Summary::sum(bundles.iter().filter_map(|bundle| Some(&bundle.status.as_ref()?.summary)));
        Self { snapshot: given(stored.snapshot), deployed_commit: given(stored.deployed_commit), summary, ready }
    }

    pub fn newly_deployed(&self, before: &GitRepo) -> Option<&str> {
        self.deployed_commit
            .as_deref()
            .filter(|commit| before.status.as_ref().is_none_or(|old| old.deployed_commit != *commit))
    }

    pub fn notices(&self, before: &GitRepo) -> Vec<Notice> {
        let Verdict { reason, message, .. } = &self.ready;
        let was = |kind| condition::find(before.conditions(), kind).is_some_and(|old| old.reason == reason.as_str());
        // The gitjob reconciler announces its own troubles.
        let is_routine = self.ready.reason.is_under_way() || *reason == Reason::NotHealthy || was(FETCHED);
        match self.newly_deployed(before) {
            Some(_) => vec![Notice::normal(reason.clone(), message)],
            None if self.ready.is_true() || is_routine || was(READY) => Vec::new(),
            None => vec![Notice::warning(reason.clone(), message)],
        }
    }
}

/// The error is the first cause.
fn readiness(
    repo: &GitRepo,
    choice: &Choice,
    highest: Option<&Snapshot>,
    bundles: &[Arc<Bundle>],
) -> Result<Verdict, Verdict> {
    let (snapshot, reason) = match choice {
        Choice::Hold(failure) => return Err(Verdict::no(failure.reason.clone(), &failure.message)),
        Choice::RolledBack { from, to } => {
            let cause = from.status.as_ref().map_or("", |status| &status.message);
            let (from, to) = (short(&from.spec.commit), short(&to.spec.commit));
            return Err(Verdict::no(Reason::RolledBack, format!("commit {from} was rolled back to {to}: {cause}")));
        }
        Choice::Pinned(snapshot) => (snapshot, Reason::Pinned),
        Choice::Latest(_) | Choice::Stay => {
            let latest =
                choice.snapshot().filter(|snapshot| Some(snapshot.sequence()) == highest.map(Snapshot::sequence));
            (fetched(repo, latest)?, Reason::Deployed)
        }
    };
    let commit = short(&snapshot.spec.commit);
    deployed(bundles, commit)?;
    let pinned = if reason == Reason::Pinned { format!(", pinned as {}", snapshot.name_any()) } else { String::new() };
    Ok(Verdict::yes(reason, format!("commit {commit} is deployed{pinned}")))
}

/// Whether the remote answers, and this Snapshot is all that is wanted of it.
fn fetched<'a>(repo: &GitRepo, snapshot: Option<&'a Arc<Snapshot>>) -> Result<&'a Arc<Snapshot>, Verdict> {
    let waiting = || Verdict::no(Reason::Polling, "waiting for the remote to answer");
    let current = |kind| condition::current(repo.conditions(), kind, repo.metadata.generation).ok_or_else(waiting);
    let (polling, fetched, admitted) = (current(GIT_POLLING)?, current(FETCHED)?, current(ADMITTED)?);
    if let Some(unmet) = [&polling, &fetched].into_iter().find(|verdict| !verdict.is_true()) {
        let is_queued = unmet.status.is_none() && admitted.status == Some(false);
        return Err(if is_queued { admitted } else { unmet.with_status(false) });
    }
    let commit = repo.status.as_ref().map_or("", |status| &status.commit);
    let is_wanted = |snapshot: &Snapshot| {
        snapshot.spec.commit == commit && snapshot.spec.force_sync_generation == repo.spec.force_sync_generation
    };
    snapshot.filter(|snapshot| is_wanted(snapshot)).ok_or_else(waiting)
}

/// Whether every cluster has every bundle, and is healthy.
pub fn deployed(bundles: &[Arc<Bundle>], commit: &str) -> Result<(), Verdict> {
    let under_way = || Verdict::no(Reason::Deploying, format!("deploying commit {commit}"));
    let worst = |bundle: &Bundle| {
        bundle
            .status
            .as_ref()
            .and_then(|status| status.not_ready.first())
            .map_or(State::ErrApplied, |cluster| cluster.state)
    };
    let unready =
        bundles.iter().filter_map(|bundle| Some((bundle, verdict_of(bundle).filter(|verdict| !verdict.is_true())?)));
    // Reversed, so that of equals the first by name wins and the message is stable.
    if let Some((bundle, verdict)) =
        unready.rev().max_by_key(|(bundle, verdict)| (verdict.reason != Reason::Deploying, worst(bundle)))
    {
        let message = format!("bundle {}: {}", bundle.name_any(), verdict.message);
        return Err(if verdict.reason == Reason::Deploying {
            under_way()
        } else {
            Verdict::no(verdict.reason.clone(), message)
        });
    }
    if bundles.iter().any(|bundle| bundle.spec.removed || verdict_of(bundle).is_none()) {
        return Err(under_way());
    }
    if !bundles.is_empty()
        && bundles.iter().filter_map(|bundle| bundle.status.as_ref()).all(|status| status.summary.desired_ready == 0)
    {
        return Err(Verdict::no(Reason::NoClusters, "the targets match no cluster"));
    }
    Ok(())
}
