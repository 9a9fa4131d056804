//! Whether a GitRepo needs a Job, and what to do with the one it has. No client and no clock.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::{Failure, Reason};
use crate::controller::Settings;
use crate::model::run::{FetchRequest, Phase, Run, Ticket};
use crate::runtime::quick_hash;
use crate::runtime::retry::Backoff;

/// Why a pod does not start may show only in Events, which are not watched.
pub const LOOK_AT_POD: Duration = Duration::from_secs(3);

pub struct Timing {
    pub start_timeout: Duration,
    pub retry: Backoff,
}

impl Timing {
    pub fn of(settings: &Settings) -> Self {
        let first = Duration::from_secs(settings.job_retry_seconds.into());
        Self {
            start_timeout: Duration::from_secs(settings.job_start_seconds.into()),
            retry: Backoff { first, cap: first * 60 },
        }
    }
}

/// The highest Snapshot.
#[derive(Clone, Debug, PartialEq)]
pub struct Published {
    pub sequence: u64,
    /// With the commit that was read.
    pub ask: FetchRequest,
    /// The commit that was asked for, if another was read. It counts until a poll has shown where the ref is now.
    pub stands_for: Option<String>,
    /// The commit that was asked for.
    pub requested: String,
    pub at: Timestamp,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// What the names of this GitRepo's Jobs start with.
    pub prefix: String,
    /// `None` until the remote has answered.
    pub poll: Option<Result<String, Failure>>,
    /// Why no Job could work, such as a missing Secret.
    pub obstacle: Option<Failure>,
    /// All of what is wanted but the commit.
    pub wanted: FetchRequest,
    pub template: String,
    pub kueue: Option<String>,
    /// Lowest first.
    pub runs: Vec<Run>,
    /// The sequence numbers of pods that are alive. One can outlive its Job.
    pub pods: Vec<u64>,
    pub published: Option<Published>,
    /// The number of the Snapshot in force, which no later Job may go below.
    pub floor: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Rest,
    Create(Run),
    Update(Run),
    /// Give a Job up although it can have no successor yet.
    Abandon(Run),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub step: Step,
    /// Jobs to delete afterwards, and whether each may be running.
    pub delete: Vec<(u64, bool)>,
    /// The unfinished Job, once the step is taken.
    pub live: Option<Run>,
    /// Why the wanted commit has not been read well.
    pub failure: Option<Failure>,
    pub recheck: Option<Timestamp>,
}

impl Seen {
    pub fn ask(&self) -> Option<FetchRequest> {
        let commit = self.poll.clone()?.ok().filter(|_| self.obstacle.is_none())?;
        Some(FetchRequest { commit, ..self.wanted.clone() })
    }

    /// The highest Snapshot, if it is of what is wanted. An older one never counts.
    pub fn matching(&self) -> Option<&Published> {
        let ask = self.ask()?;
        self.published.as_ref().filter(|published| {
            (published.ask.commit == ask.commit || published.stands_for == Some(ask.commit))
                && (&published.ask.source, published.ask.force) == (&ask.source, ask.force)
                && (published.failure.is_none() || published.ask.secrets == ask.secrets)
        })
    }

    /// The highest Job, unless its Snapshot is there.
    fn open(&self) -> Option<&Run> {
        self.runs.last().filter(|run| self.published.as_ref().is_none_or(|published| published.sequence < run.sequence))
    }

    fn next_sequence(&self) -> u64 {
        let taken = self.runs.iter().map(|run| run.sequence).chain(self.published.iter().map(|p| p.sequence));
        taken.chain(self.pods.iter().copied()).fold(self.floor, u64::max) + 1
    }
}

pub fn decide(seen: &Seen, timing: &Timing, now: Timestamp) -> Plan {
    let decider = Decider { seen, timing, now };
    let mut plan = match seen.open() {
        Some(run) if run.is_queued() => decider.queued(run),
        Some(run) if run.is_admitted() => decider.admitted(run),
        open => decider.idle(open),
    };
    let keep = match &plan.step {
        Step::Create(run) => Some(run.sequence),
        Step::Abandon(_) => None,
        _ => seen.runs.last().map(|run| run.sequence),
    };
    let superseded = seen.runs.iter().filter(|run| Some(run.sequence) != keep && !matches!(run.phase, Phase::Gone(_)));
    let is_done = |run: &Run| seen.published.as_ref().is_some_and(|published| published.sequence == run.sequence);
    // A queued Job may be admitted before it is deleted.
    plan.delete =
        superseded.map(|run| (run.sequence, !matches!(run.phase, Phase::Ended { .. }) && !is_done(run))).collect();
    plan
}

struct Decider<'a> {
    seen: &'a Seen,
    timing: &'a Timing,
    now: Timestamp,
}

impl Decider<'_> {
    fn plan(&self, step: Step, live: Option<&Run>) -> Plan {
        let live = if let Step::Create(run) | Step::Update(run) = &step { Some(run) } else { live }.cloned();
        let failure = live.as_ref().and_then(|run| run.ticket.last_error.clone());
        let recheck = live.as_ref().and_then(|run| run.ticket.not_before).filter(|time| *time > self.now);
        Plan { step, delete: Vec::new(), live, failure, recheck }
    }

    /// The jitter comes from the Job's name, so that a restart arrives at the same time.
    fn retry_time(&self, sequence: u64, attempt: u32, failed_at: Timestamp) -> Timestamp {
        failed_at + self.timing.retry.delay(attempt + 1, quick_hash(&(&self.seen.prefix, sequence)))
    }

    /// Kueue would start a Job at once, so it is shown one only when that is right.
    fn with_ticket(&self, sequence: u64, turn: Option<Timestamp>, ask: FetchRequest, ticket: Ticket) -> Run {
        let ticket = Ticket { ask, template: self.seen.template.clone(), kueue: self.seen.kueue.clone(), ..ticket };
        let is_done = |pod: &u64| *pod == sequence || self.seen.published.as_ref().is_some_and(|p| p.sequence == *pod);
        let is_alone = self.seen.pods.iter().all(is_done)
            && self.seen.open().is_none_or(|run| run.sequence == sequence || !run.is_admitted());
        let offered = ticket.kueue.is_some() && is_alone && ticket.not_before.is_none_or(|time| time <= self.now);
        Run { sequence, ticket, turn, offered, phase: Phase::Queued { editable: true } }
    }

    fn create(&self, ask: FetchRequest, ticket: Ticket) -> Plan {
        let turn = self.seen.runs.last().and_then(|run| run.turn);
        self.plan(Step::Create(self.with_ticket(self.seen.next_sequence(), turn, ask, ticket)), None)
    }

    fn retry(&self, ask: FetchRequest, old: &Ticket, failure: &Failure, not_before: Option<Timestamp>) -> Plan {
        self.create(
            ask,
            Ticket { attempt: old.attempt + 1, not_before, last_error: Some(failure.clone()), ..old.clone() },
        )
    }

    fn queued(&self, run: &Run) -> Plan {
        let Some(ask) = self.seen.ask() else { return self.plan(Step::Rest, Some(run)) };
        let old = &run.ticket;
        // Something has changed, so the failure that it waits out may be mended.
        let not_before = old.not_before.filter(|_| old.ask == ask && old.template == self.seen.template);
        let wanted = self.with_ticket(run.sequence, run.turn, ask.clone(), Ticket { not_before, ..old.clone() });
        let is_editable = run.phase == Phase::Queued { editable: true };
        if (&wanted.ticket, wanted.offered) == (old, run.offered) {
            self.plan(Step::Rest, Some(run))
        } else if is_editable && (&old.template, &old.kueue) == (&self.seen.template, &self.seen.kueue) {
            self.plan(Step::Update(Run { offered: wanted.offered || run.offered, ..wanted }), None)
        } else {
            self.create(ask, wanted.ticket)
        }
    }

    fn admitted(&self, run: &Run) -> Plan {
        let (ask, old) = (self.seen.ask(), &run.ticket);
        let cannot_start = matches!(run.phase, Phase::Starting { problem: Some(_), .. });
        let is_outdated = |ask: &FetchRequest| {
            ask.source != old.ask.source
                || (cannot_start && (ask.secrets != old.ask.secrets || old.template != self.seen.template))
        };
        if let Some(ask) = ask.clone().filter(is_outdated) {
            return self.create(ask, Ticket { not_before: None, ..old.clone() });
        }
        let Phase::Starting { since, problem } = &run.phase else { return self.plan(Step::Rest, Some(run)) };
        let deadline = *since + self.timing.start_timeout;
        if self.now < deadline {
            return Plan { recheck: Some(deadline.min(self.now + LOOK_AT_POD)), ..self.plan(Step::Rest, Some(run)) };
        }
        let slow =
            Failure::transient(Reason::PodNotStarted, "the Job's pod did not start within jobs.startTimeoutSeconds");
        let failure = problem.clone().unwrap_or(slow);
        match ask {
            Some(ask) => self.retry(ask, old, &failure, Some(self.retry_time(run.sequence, old.attempt, self.now))),
            None => Plan {
                failure: Some(failure.clone()),
                ..self.plan(Step::Abandon(Run { phase: Phase::Gone(failure), ..run.clone() }), None)
            },
        }
    }

    /// No Job is under way. `open` is one that ended without a Snapshot.
    fn idle(&self, open: Option<&Run>) -> Plan {
        let rest = |failure: Option<&Failure>| Plan { failure: failure.cloned(), ..self.plan(Step::Rest, None) };
        let matching = self.seen.matching();
        let Some(ask) = self.seen.ask() else { return rest(None) };
        if let Some(published) =
            matching.filter(|published| published.failure.as_ref().is_none_or(|failure| !failure.retry))
        {
            return rest(published.failure.as_ref());
        }
        let fresh = Ticket { queued_at: self.now, ..Ticket::default() };
        let disagreement =
            Failure::transient(Reason::RemoteInconsistent, "the poll and the clone found different commits");
        let (sequence, old, failure, at, is_same) = match (open, matching) {
            // With no log to keep, the successor itself carries the wait, which then survives a restart.
            (Some(Run { phase: Phase::Gone(failure), ticket, sequence, .. }), _) => {
                return self.retry(ask, ticket, failure, Some(self.retry_time(*sequence, ticket.attempt, self.now)));
            }
            (Some(Run { phase: Phase::Ended { at, failure }, ticket, sequence, .. }), _) => {
                (*sequence, ticket, failure, *at, ticket.ask == ask && ticket.template == self.seen.template)
            }
            (_, Some(Published { failure: Some(failure), sequence, at, .. })) => {
                (*sequence, self.seen.runs.last().map_or(&fresh, |run| &run.ticket), failure, *at, true)
            }
            (None, None)
                if let Some(published) = self.seen.published.as_ref().filter(|p| {
                    p.requested == ask.commit && p.ask == FetchRequest { commit: p.ask.commit.clone(), ..ask.clone() }
                }) =>
            {
                (
                    published.sequence,
                    self.seen.runs.last().map_or(&fresh, |run| &run.ticket),
                    &disagreement,
                    published.at,
                    true,
                )
            }
            _ => return self.create(ask, fresh),
        };
        let due = self.retry_time(sequence, old.attempt, at);
        if is_same && self.now < due {
            Plan { recheck: Some(due), ..rest(Some(failure)) }
        } else {
            self.retry(ask, old, failure, None)
        }
    }
}
