//! The gitjob reconciler's part of a GitRepo's status.

use serde::Serialize;

use super::decide::{Plan, Seen, Step};
use crate::api::condition::{self, ADMITTED, FETCHED, GIT_POLLING, PODS_READY, RECONCILING, STALLED, Verdict};
use crate::api::text::short;
use crate::api::{Failure, GitRepo, Reason, Snapshot};
use crate::model::run::{Phase, Run};
use crate::runtime::events::Notice;
use crate::runtime::status::Owned;
use crate::runtime::{describe, http_status};

/// S5: there is no `observedGeneration` here, so this reconciler cannot set it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    commit: Option<String>,
    fetched_commit: Option<String>,
    #[serde(skip)]
    verdicts: [Verdict; 6],
}

impl Owned for JobStatus {
    type Resource = GitRepo;
    const WRITER: &str = "gitjob";
    const FIELDS: &[&str] = &["commit", "fetchedCommit"];
    const CONDITIONS: &[&str] = &[GIT_POLLING, ADMITTED, PODS_READY, FETCHED, RECONCILING, STALLED];

    fn verdicts(&self) -> Vec<&Verdict> {
        self.verdicts.iter().collect()
    }
}

fn failed(failure: &Failure) -> Verdict {
    Verdict::no(failure.reason.clone(), &failure.message)
}

/// Where the sync stands. `Fetched`, `Reconciling` and `Stalled` all come from this, so they cannot disagree.
enum Progress {
    Done(Verdict),
    Working(Verdict),
    Stuck(Verdict),
}

impl Progress {
    fn of(seen: &Seen, plan: &Plan, trouble: Option<Failure>) -> Self {
        let poll_failure = seen.poll.clone().and_then(Result::err);
        let live = plan.live.as_ref();
        match (seen.obstacle.clone().or(poll_failure).or(trouble).or(plan.failure.clone()), live, seen.matching()) {
            (Some(failure), ..) if failure.retry || live.is_some() => Self::Working(failed(&failure)),
            (Some(failure), ..) => Self::Stuck(failed(&failure)),
            (None, Some(run), _) => {
                let message =
                    format!("Job {}-{} is to read commit {}", seen.prefix, run.sequence, short(&run.ticket.ask.commit));
                Self::Working(Verdict::new(None, Reason::Fetching, message))
            }
            (None, None, Some(published)) => {
                let message = format!(
                    "Snapshot {}-{} holds commit {}",
                    seen.prefix,
                    published.sequence,
                    short(&published.ask.commit)
                );
                Self::Done(Verdict::yes(Reason::Published, message))
            }
            (None, None, None) => {
                Self::Working(Verdict::new(None, Reason::Polling, "waiting for the remote to answer"))
            }
        }
    }

    fn verdicts(self) -> [Verdict; 3] {
        let fine = |reason| Verdict::no(reason, "");
        match self {
            Self::Done(fetched) => [fetched, fine(Reason::Published), fine(Reason::NotStalled)],
            Self::Working(fetched) => [fetched.clone(), fetched.with_status(true), fine(Reason::NotStalled)],
            Self::Stuck(fetched) => [fetched.clone(), fine(Reason::Stalled), fetched.with_status(true)],
        }
    }
}

/// It never gives a place in the queue: that would rewrite every waiting GitRepo each time the queue moves.
fn admitted(live: Option<&Run>, is_waiting_out: bool, limit: u32) -> Verdict {
    match live {
        _ if is_waiting_out => {
            Verdict::no(Reason::BackingOff, "the last Job failed, and the next one waits out its back-off")
        }
        Some(run) if run.is_queued() => match &run.ticket.kueue {
            Some(queue) => Verdict::no(Reason::WaitingForKueue, format!("the Job waits in Kueue's queue {queue}")),
            None => Verdict::no(Reason::Queued, format!("the Job waits for its turn; jobs.maxConcurrent is {limit}")),
        },
        _ => Verdict::yes(Reason::Admitted, "no Job is waiting"),
    }
}

fn pods_ready(seen: &Seen, plan: &Plan) -> Verdict {
    match (plan.live.as_ref().map(|run| &run.phase), &plan.failure) {
        (Some(Phase::Starting { problem: Some(problem), .. }), _) | (Some(Phase::Queued { .. }), Some(problem)) => {
            failed(problem)
        }
        (Some(Phase::Queued { .. } | Phase::Starting { .. }), _) => {
            Verdict::no(Reason::Pending, "the Job's pod has not started")
        }
        (None, _) if seen.runs.is_empty() && seen.published.is_none() => {
            Verdict::new(None, Reason::NoJob, "no Job has run")
        }
        _ => Verdict::yes(Reason::Started, "the Job's pod has started"),
    }
}

impl JobStatus {
    pub fn of(repo: &GitRepo, seen: &Seen, plan: &Plan, error: Option<&kube::Error>, limit: u32) -> Self {
        // S1: this is where a failure to create the Job is reported. AlreadyExists only shows a stale cache.
        let reason = if matches!(plan.step, Step::Create(_)) { Reason::JobNotCreated } else { Reason::APIError };
        let refusal =
            error.filter(|error| http_status(error) != 409).map(|error| Failure::transient(reason, describe(error)));
        let start_problem = match &plan.live {
            Some(Run { phase: Phase::Starting { problem, .. }, .. }) => problem.clone(),
            _ => None,
        };
        let polling = match &seen.poll {
            Some(Ok(_)) => Verdict::yes(Reason::Polled, "the remote answers"),
            Some(Err(failure)) => failed(failure),
            None => Verdict::new(None, Reason::Polling, "waiting for the remote to answer"),
        };
        let is_waiting_out = plan.recheck.is_some() && plan.live.as_ref().is_none_or(Run::is_queued);
        let admitted = refusal.as_ref().map_or_else(|| admitted(plan.live.as_ref(), is_waiting_out, limit), failed);
        let [fetched, reconciling, stalled] = Progress::of(seen, plan, refusal.or(start_problem)).verdicts();
        let (commit, fetched_commit) = stored_commits(repo);
        Self {
            commit: seen.poll.clone().and_then(Result::ok).or(commit),
            fetched_commit: seen.published.as_ref().map(|published| published.ask.commit.clone()).or(fetched_commit),
            verdicts: [polling, admitted, pods_ready(seen, plan), fetched, reconciling, stalled],
        }
    }

    /// For a pass that could not even look.
    pub fn unobserved(repo: &GitRepo, error: &kube::Error) -> Self {
        let unknown = Verdict::new(None, Reason::APIError, describe(error));
        let kept = |kind| {
            condition::current(repo.conditions(), kind, repo.metadata.generation).unwrap_or_else(|| unknown.clone())
        };
        let [fetched, reconciling, stalled] = Progress::Working(unknown.clone()).verdicts();
        let (commit, fetched_commit) = stored_commits(repo);
        Self {
            commit,
            fetched_commit,
            verdicts: [kept(GIT_POLLING), kept(ADMITTED), kept(PODS_READY), fetched, reconciling, stalled],
        }
    }

    /// The Events for what this status changes.
    pub fn notices(&self, before: &GitRepo, highest: Option<&Snapshot>) -> Vec<Notice> {
        let [_, _, _, fetched, ..] = &self.verdicts;
        let is_news = condition::find(before.conditions(), FETCHED).is_none_or(|old| Verdict::of(old) != *fetched);
        let mut notices = match fetched.status.filter(|_| is_news) {
            Some(true) => vec![Notice::normal(fetched.reason.clone(), &fetched.message)],
            Some(false) => vec![Notice::warning(fetched.reason.clone(), &fetched.message)],
            None => return Vec::new(),
        };
        let is_published = fetched.is_true() || self.fetched_commit != stored_commits(before).1;
        if let Some(snapshot) = highest.filter(|snapshot| is_published && !snapshot.spec.warnings.is_empty()) {
            notices.push(Notice::warning(Reason::CommitWarnings, &snapshot.spec.warnings.join("\n")));
        }
        notices
    }
}

fn stored_commits(repo: &GitRepo) -> (Option<String>, Option<String>) {
    let given = |commit: &String| Some(commit.clone()).filter(|commit| !commit.is_empty());
    repo.status.as_ref().map_or((None, None), |status| (given(&status.commit), given(&status.fetched_commit)))
}
