//! Whether a GitRepo needs a Job, and what to do with the one it has. Nothing here uses a client or a clock.

use std::time::Duration;

use jiff::Timestamp;

use super::seen::Seen;
use crate::api::{Failure, Reason};
use crate::controller::shared::settings::Settings;
use crate::model::run::{FetchRequest, Fitness, Phase, Run, Standby, StandbyPod, Ticket};
use crate::runtime::quick_hash;
use crate::runtime::retry::Backoff;

/// How often a starting pod is looked at. Why it does not start may show only in Events, which are not watched.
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

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Rest,
    Create(Run),
    /// A standby is given its commit, and joins the queue.
    Claim(Run),
    Update(Run),
    /// The Job is given up, although it can have no successor yet.
    Abandon(Run),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deletion {
    pub sequence: u64,
    pub may_be_running: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub step: Step,
    /// The Jobs to delete after the step.
    pub deletions: Vec<Deletion>,
    /// The unfinished Job, once the step is taken.
    pub live: Option<Run>,
    /// Why the wanted commit has not been read well.
    pub failure: Option<Failure>,
    pub recheck: Option<Timestamp>,
}

impl Plan {
    fn without_job(step: Step, failure: Option<Failure>) -> Self {
        Self { step, deletions: Vec::new(), live: None, failure, recheck: None }
    }
}

pub fn decide(seen: &Seen, timing: &Timing, now: Timestamp) -> Plan {
    let decider = Decider { seen, timing, now };
    let mut plan = match seen.unpublished_run() {
        Some(run) if run.is_queued() => decider.while_queued(run),
        Some(run) if run.is_admitted() => decider.while_admitted(run),
        _ => decider.while_idle(),
    };
    plan.deletions = superseded_jobs(seen, &plan.step);
    plan
}

fn superseded_jobs(seen: &Seen, step: &Step) -> Vec<Deletion> {
    let kept = match step {
        Step::Create(run) | Step::Claim(run) => Some(run.sequence),
        Step::Abandon(_) => None,
        Step::Rest | Step::Update(_) => seen.runs.last().map(|run| run.sequence),
    };
    let mut deletions = Vec::new();
    for run in &seen.runs {
        if Some(run.sequence) == kept || matches!(run.phase, Phase::Gone(_)) {
            continue;
        }
        // A queued Job is not done either: it may be admitted before it is deleted.
        let is_done = matches!(run.phase, Phase::Ended { .. }) || seen.has_published(run.sequence);
        deletions.push(Deletion { sequence: run.sequence, may_be_running: !is_done });
    }
    // A claim adds no Job to a quota, and clearing away a finished pod just now would slow the standby down.
    if matches!(step, Step::Claim(_)) {
        deletions.retain(|deletion| deletion.may_be_running);
    }
    deletions
}

/// The last Job, if it did not bring what is wanted and another might.
struct FailedAttempt {
    sequence: u64,
    at: Timestamp,
    failure: Failure,
    /// The next Job would be given just the same, so it waits out a back-off.
    would_repeat: bool,
}

struct Decider<'a> {
    seen: &'a Seen,
    timing: &'a Timing,
    now: Timestamp,
}

impl Decider<'_> {
    fn while_queued(&self, run: &Run) -> Plan {
        let old = &run.ticket;
        let Some(request) = self.seen.request() else {
            // A standby has mounted its Secrets already, and must not wake with any that have been revoked.
            if run.is_standby && old.request.secrets != self.seen.wanted.secrets {
                return Plan::without_job(Step::Abandon(Run { phase: Phase::deleted(), ..run.clone() }), None);
            }
            return self.keep(run);
        };
        // Once something has changed, the failure that the Job waits out may be mended.
        let not_before = if self.would_repeat(old, &request) { old.not_before } else { None };
        let mut wanted = self.queued_run(run.sequence, run.turn, Ticket { request, not_before, ..old.clone() });
        wanted.offered_to_kueue |= run.offered_to_kueue;
        if wanted.ticket == *old && wanted.offered_to_kueue == run.offered_to_kueue {
            return self.keep(run);
        }
        let is_editable = matches!(run.phase, Phase::Queued { editable: true });
        let pod_fits = if run.is_standby {
            Fitness::of(old) == Fitness::of(&wanted.ticket)
        } else {
            old.template == self.seen.template
        };
        if is_editable && pod_fits && old.kueue == self.seen.kueue {
            wanted.is_standby = run.is_standby;
            return self.with_job(Step::Update(wanted.clone()), wanted);
        }
        self.create(wanted.ticket)
    }

    fn while_admitted(&self, run: &Run) -> Plan {
        if let Some(request) = self.seen.request()
            && self.is_outdated(run, &request)
        {
            return self.create(Ticket { request, not_before: None, ..run.ticket.clone() });
        }
        let Phase::Starting { since, problem } = &run.phase else { return self.keep(run) };
        let deadline = since.unwrap_or(self.now) + self.timing.start_timeout;
        if self.now < deadline {
            return Plan { recheck: Some(deadline.min(self.now + LOOK_AT_POD)), ..self.keep(run) };
        }
        let failure = problem.clone().unwrap_or_else(|| {
            Failure::transient(Reason::PodNotStarted, "the Job's pod did not start within jobs.startTimeoutSeconds")
        });
        // With a default queue, Kueue would start a successor at once, so that is made only after the back-off.
        if run.is_under_kueue() {
            let ended = Run { phase: Phase::Ended { at: self.now, failure: failure.clone() }, ..run.clone() };
            return Plan::without_job(Step::Abandon(ended), Some(failure));
        }
        if let Some(request) = self.seen.request() {
            return self.replace_with_waiting_job(run, request, failure);
        }
        let abandoned = Run { phase: Phase::Gone(failure.clone()), ..run.clone() };
        Plan::without_job(Step::Abandon(abandoned), Some(failure))
    }

    /// Whether an admitted Job is to be replaced. For a new commit alone, it is left to finish.
    fn is_outdated(&self, run: &Run, request: &FetchRequest) -> bool {
        let old = &run.ticket;
        let cannot_start = matches!(run.phase, Phase::Starting { problem: Some(_), .. });
        let pod_would_differ = request.secrets != old.request.secrets || old.template != self.seen.template;
        request.source != old.request.source || (cannot_start && pod_would_differ)
    }

    /// Decides when no Job is under way.
    fn while_idle(&self) -> Plan {
        let Some(request) = self.seen.request() else { return Plan::without_job(Step::Rest, None) };
        if let Some(published) = self.seen.matching_snapshot()
            && published.failure.as_ref().is_none_or(|failure| !failure.retry)
        {
            if self.seen.next_lookup.is_none_or(|due| self.now < due) {
                return Plan::without_job(Step::Rest, published.failure.clone());
            }
            // A lookup that has failed is retried below, like any Job.
            if self.seen.unpublished_run().is_none() {
                let last_sync = self.seen.runs.last().and_then(Run::synced_at);
                let lookup = Ticket { is_lookup: true, last_sync, ..Ticket::default() };
                return self.create(Ticket { request, queued_at: self.now, ..lookup });
            }
        }
        // A Job might be needless. The Snapshot has caused a poll, and its answer wakes this GitRepo.
        if self.seen.awaits_poll() {
            let failure = self.seen.matching_snapshot().and_then(|published| published.failure.clone());
            return Plan::without_job(Step::Rest, failure);
        }
        // What befalls a standby is no failure. If its fault was the commit's, the ordinary Job reports that.
        if let Some(run) = self.seen.unpublished_run().filter(|run| run.is_standby) {
            return self.create(Ticket { request, ..run.ticket.clone() });
        }
        if let Some(run) = self.seen.unpublished_run()
            && let Phase::Gone(failure) = &run.phase
        {
            return self.replace_with_waiting_job(run, request, failure.clone());
        }
        let fresh = Ticket { queued_at: self.now, ..Ticket::default() };
        let Some(failed) = self.failed_attempt(&request) else { return self.create(Ticket { request, ..fresh }) };
        let old = self.seen.runs.last().map_or(&fresh, |run| &run.ticket);
        let due = self.retry_time(failed.sequence, old.attempt, failed.at);
        if failed.would_repeat && self.now < due {
            return Plan { recheck: Some(due), ..Plan::without_job(Step::Rest, Some(failed.failure)) };
        }
        self.create(next_attempt(old, request, failed.failure))
    }

    fn failed_attempt(&self, request: &FetchRequest) -> Option<FailedAttempt> {
        if let Some(run) = self.seen.unpublished_run() {
            let Phase::Ended { at, failure } = &run.phase else { return None };
            let would_repeat = self.would_repeat(&run.ticket, request);
            return Some(FailedAttempt { sequence: run.sequence, at: *at, failure: failure.clone(), would_repeat });
        }
        let published = self.seen.published.as_ref()?;
        let failure = if self.seen.matching_snapshot().is_some() {
            published.failure.clone()?
        } else if published.was_asked_for(request) {
            Failure::transient(Reason::RemoteInconsistent, "the poll and the clone found different commits")
        } else {
            return None;
        };
        Some(FailedAttempt { sequence: published.sequence, at: published.at, failure, would_repeat: true })
    }

    fn would_repeat(&self, old: &Ticket, request: &FetchRequest) -> bool {
        old.request == *request && old.template == self.seen.template
    }

    /// The jitter comes from the Job's name, so that a restart arrives at the same time.
    fn retry_time(&self, sequence: u64, attempt: u32, failed_at: Timestamp) -> Timestamp {
        let seed = quick_hash(&(&self.seen.prefix, sequence));
        failed_at + self.timing.retry.delay(attempt + 1, seed)
    }

    /// The failed Job has no log to keep, so its successor carries the wait, which then survives a restart.
    fn replace_with_waiting_job(&self, failed: &Run, request: FetchRequest, failure: Failure) -> Plan {
        let not_before = Some(self.retry_time(failed.sequence, failed.ticket.attempt, self.now));
        self.create(Ticket { not_before, ..next_attempt(&failed.ticket, request, failure) })
    }

    fn create(&self, ticket: Ticket) -> Plan {
        let turn = self.seen.runs.last().and_then(|run| run.turn);
        let run = self.queued_run(self.seen.next_sequence(), turn, ticket);
        let Some(standby) = self.seen.standby.as_ref().filter(|standby| self.can_serve(standby, &run.ticket)) else {
            return self.with_job(Step::Create(run.clone()), run);
        };
        let run = Run { sequence: standby.sequence, is_standby: true, ..run };
        self.with_job(Step::Claim(run.clone()), run)
    }

    fn can_serve(&self, standby: &Standby, ticket: &Ticket) -> bool {
        matches!(standby.pod, StandbyPod::Starting | StandbyPod::Waiting)
            && standby.fitness == Fitness::of(ticket)
            && standby.sequence > self.seen.highest_sequence()
            && ticket.kueue.is_none()
            && ticket.not_before.is_none()
    }

    fn keep(&self, run: &Run) -> Plan {
        self.with_job(Step::Rest, run.clone())
    }

    fn with_job(&self, step: Step, live: Run) -> Plan {
        let failure = live.ticket.last_error.clone();
        let recheck = live.ticket.held_until(self.now);
        Plan { step, deletions: Vec::new(), live: Some(live), failure, recheck }
    }

    /// Returns a queued Job with the current template and Kueue queue.
    fn queued_run(&self, sequence: u64, turn: Option<Timestamp>, ticket: Ticket) -> Run {
        let ticket = Ticket { template: self.seen.template.clone(), kueue: self.seen.kueue.clone(), ..ticket };
        // Kueue would start a Job at once, so it is shown one only when that is right.
        let may_start = self.is_alone(sequence) && ticket.held_until(self.now).is_none();
        let offered_to_kueue = ticket.kueue.is_some() && may_start;
        Run { sequence, ticket, turn, offered_to_kueue, is_standby: false, phase: Phase::Queued { editable: true } }
    }

    /// Whether no other Job or pod of this GitRepo is still at work.
    fn is_alone(&self, sequence: u64) -> bool {
        let seen = self.seen;
        let has_other_pod = seen.live_pods.iter().any(|pod| *pod != sequence && !seen.has_published(*pod));
        let has_other_job = seen.unpublished_run().is_some_and(|run| run.sequence != sequence && run.is_admitted());
        !has_other_pod && !has_other_job
    }
}

/// Returns the ticket of a retry, which keeps the failed Job's place in the queue.
fn next_attempt(old: &Ticket, request: FetchRequest, failure: Failure) -> Ticket {
    let is_lookup = old.is_lookup && old.request == request;
    Ticket { request, is_lookup, attempt: old.attempt + 1, not_before: None, last_error: Some(failure), ..old.clone() }
}
