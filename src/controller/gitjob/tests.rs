use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::decide::{Deletion, Step, Timing, decide};
use super::seen::{Published, Seen};
use crate::api::{Failure, Reason};
use crate::model::run::{FetchRequest, Fitness, Phase, Run, Standby, StandbyPod, Ticket};
use crate::runtime::retry::Backoff;
use crate::testing::from_json;

const START: Timestamp = Timestamp::UNIX_EPOCH;
const TIMING: Timing = Timing {
    start_timeout: Duration::from_mins(1),
    retry: Backoff { first: Duration::from_secs(8), cap: Duration::from_mins(5) },
};

fn request(commit: &str) -> FetchRequest {
    FetchRequest { commit: commit.into(), ..FetchRequest::default() }
}

fn remote_at(commit: &str) -> Seen {
    Seen { poll: Some(Ok(commit.into())), ..Seen::default() }
}

/// The Job is the third attempt to read commit "a".
fn with_job(seen: Seen, phase: Phase) -> Seen {
    let ticket = Ticket { request: request("a"), attempt: 2, ..Ticket::default() };
    Seen {
        runs: vec![Run { sequence: 1, ticket, turn: None, offered_to_kueue: false, is_standby: false, phase }],
        ..seen
    }
}

fn with_snapshot(seen: Seen, published: Published) -> Seen {
    Seen { published: Some(published), ..seen }
}

fn snapshot_of(commit: &str) -> Published {
    Published {
        may_lack_a_key: false,
        sequence: 1,
        read: request(commit),
        requested_commit: commit.into(),
        may_be_ahead_of_poll: false,
        at: START,
        failure: None,
    }
}

fn step_after(seen: &Seen, seconds: u64) -> Step {
    decide(seen, &TIMING, START + Duration::from_secs(seconds)).step
}

#[test]
fn a_new_commit_waits_for_the_running_job() {
    assert_eq!(step_after(&with_job(remote_at("b"), Phase::Running), 0), Step::Rest);
}

#[test]
fn the_commit_asked_for_counts_only_until_the_remote_has_been_asked_again() {
    let stand_in = Published { requested_commit: "a".into(), may_be_ahead_of_poll: true, ..snapshot_of("b") };
    assert_eq!(step_after(&with_snapshot(remote_at("a"), stand_in), 0), Step::Rest);
    let asked_again = with_snapshot(remote_at("a"), snapshot_of("b"));
    assert!(matches!(step_after(&asked_again, 0), Step::Create(Run { sequence: 2, .. })));
}

#[test]
fn a_poll_that_may_be_older_than_the_last_reading_starts_no_job() {
    let ahead = Published { requested_commit: "a".into(), may_be_ahead_of_poll: true, ..snapshot_of("c") };
    let seen = with_snapshot(remote_at("b"), ahead.clone());
    assert_eq!(step_after(&seen, 0), Step::Rest);
    assert_eq!(seen.matching_snapshot(), None, "the polled commit may be the newer one");

    let asked_again = with_snapshot(remote_at("b"), Published { may_be_ahead_of_poll: false, ..ahead });
    assert!(matches!(step_after(&asked_again, 0), Step::Create(_)));
}

#[test]
fn a_failed_reading_shows_while_the_next_poll_is_awaited() {
    for failure in [Failure::transient(Reason::ChartUnavailable, ""), Failure::permanent(Reason::ChartNotFound, "")] {
        let stand_in = Published { requested_commit: "a".into(), may_be_ahead_of_poll: true, ..snapshot_of("b") };
        let seen = with_snapshot(remote_at("a"), Published { failure: Some(failure.clone()), ..stand_in });
        let plan = decide(&seen, &TIMING, START);
        assert_eq!(plan.step, Step::Rest);
        assert_eq!(plan.failure, Some(failure));
    }
}

#[test]
fn servers_that_disagree_cause_no_storm_of_jobs() {
    let seen = with_snapshot(remote_at("a"), Published { requested_commit: "a".into(), ..snapshot_of("b") });
    assert_eq!(step_after(&seen, 1), Step::Rest);
    assert!(matches!(step_after(&seen, 8), Step::Create(_)));
}

#[test]
fn a_failed_job_waits_out_its_back_off_unless_something_changes() {
    let failed = Phase::Ended { at: START, failure: Failure::transient(Reason::ContainerFailed, "why") };
    let unchanged = with_job(remote_at("a"), failed.clone());
    assert_eq!(step_after(&unchanged, 23), Step::Rest);
    let Step::Create(retry) = step_after(&unchanged, 32) else { panic!("the third failure waits 24 to 32 s") };
    assert_eq!(retry.ticket.attempt, 3);
    assert_eq!(retry.ticket.last_error.unwrap().message, "why");
    assert!(matches!(step_after(&with_job(remote_at("b"), failed), 0), Step::Create(_)));
}

#[test]
fn a_fault_in_the_commit_waits_for_a_change() {
    let faulty = Published { failure: Some(Failure::permanent(Reason::InvalidYAML, "")), ..snapshot_of("a") };
    let mut stalled = with_snapshot(remote_at("a"), faulty);
    assert_eq!(step_after(&stalled, 100_000), Step::Rest);
    stalled.wanted.secrets = "rotated".into();
    assert!(matches!(step_after(&stalled, 0), Step::Create(_)));
}

#[test]
fn a_stuck_pod_gives_up_its_slot_even_when_no_successor_can_be_made() {
    let mut stuck = with_job(remote_at("a"), Phase::Starting { since: Some(START), problem: None });
    stuck.obstacle = Some(Failure::transient(Reason::SecretNotFound, ""));
    let plan = decide(&stuck, &TIMING, START + TIMING.start_timeout);
    assert_eq!(plan.deletions, [Deletion { sequence: 1, may_be_running: true }]);
}

#[test]
fn a_job_that_kueue_has_just_admitted_is_not_late() {
    let seen = with_job(remote_at("a"), Phase::Starting { since: None, problem: None });
    assert_eq!(step_after(&seen, 100_000), Step::Rest);
}

#[test]
fn a_job_that_a_default_queue_has_taken_is_left_to_kueue_and_its_successor_waits_unmade() {
    let taken = |commit, phase| {
        let mut seen = with_job(remote_at(commit), phase);
        seen.runs[0].offered_to_kueue = true;
        seen
    };
    assert_eq!(step_after(&taken("a", Phase::Queued { editable: true }), 0), Step::Rest);
    assert!(matches!(step_after(&taken("b", Phase::Queued { editable: true }), 0), Step::Update(_)));
    let Step::Abandon(given_up) = step_after(&taken("a", Phase::Starting { since: Some(START), problem: None }), 60)
    else {
        panic!("its pod is late")
    };
    let waiting = taken("a", given_up.phase);
    assert_eq!(step_after(&waiting, 61), Step::Rest);
    assert!(matches!(step_after(&waiting, 100), Step::Create(_)));
}

#[test]
fn a_job_that_lost_its_pod_has_ended_though_no_condition_says_so() {
    let spec = json!({"suspend": false, "template": {}});
    let job = from_json(json!({"metadata": {"name": "app-1"}, "spec": spec, "status": {"failed": 1}}));
    let phase = Run::of(&job, None).unwrap().phase;
    assert!(matches!(&phase, Phase::Ended { failure, .. } if failure.reason == Reason::PodDeleted), "{phase:?}");
}

#[test]
fn charts_are_looked_up_when_that_is_due_and_a_failed_lookup_waits_out_its_back_off() {
    let due =
        Seen { next_lookup: Some(START + Duration::from_secs(5)), ..with_snapshot(remote_at("a"), snapshot_of("a")) };
    assert_eq!(step_after(&due, 4), Step::Rest);
    let Step::Create(lookup) = step_after(&due, 5) else { panic!("it is due") };
    assert!(lookup.ticket.is_lookup);

    let at = START + Duration::from_secs(6);
    let phase = Phase::Ended { at, failure: Failure::transient(Reason::ContainerFailed, "why") };
    let failed = Seen { runs: vec![Run { phase, ..lookup }], ..due };
    assert_eq!(step_after(&failed, 7), Step::Rest);
    assert!(matches!(step_after(&failed, 14), Step::Create(Run { sequence: 3, .. })));
}

#[test]
fn a_snapshot_may_be_repeated_only_if_the_commit_alone_is_new() {
    let moved = || with_snapshot(remote_at("b"), snapshot_of("a"));
    assert_eq!(moved().commit_that_alone_is_new().as_deref(), Some("b"));
    let changes: [fn(&mut Seen); 8] = [
        |seen| seen.wanted.source = "edited".into(),
        |seen| seen.wanted.secrets = "rotated".into(),
        |seen| seen.wanted.force = 1,
        |seen| seen.published.as_mut().unwrap().may_be_ahead_of_poll = true,
        |seen| seen.obstacle = Some(Failure::permanent(Reason::PolicyViolation, "")),
        |seen| seen.published.as_mut().unwrap().failure = Some(Failure::transient(Reason::ContentLost, "")),
        |seen| seen.published.as_mut().unwrap().may_lack_a_key = true,
        |seen| seen.runs = vec![Run { sequence: 2, ..with_job(Seen::default(), Phase::Running).runs.remove(0) }],
    ];
    for (position, change) in changes.into_iter().enumerate() {
        let mut seen = moved();
        change(&mut seen);
        assert_eq!(seen.commit_that_alone_is_new(), None, "change {position}");
    }
}

/// Commit "a" has been read, and the remote is at "b".
fn with_standby() -> Seen {
    let standby = Standby { sequence: 4, fitness: Fitness::default(), created_at: START, pod: StandbyPod::Waiting };
    Seen { standby: Some(standby), ..with_snapshot(remote_at("b"), snapshot_of("a")) }
}

#[test]
fn a_standby_gets_the_commit_only_if_a_new_pod_would_be_the_same() {
    assert!(matches!(step_after(&with_standby(), 0), Step::Claim(Run { sequence: 4, is_standby: true, .. })));
    let changes: [fn(&mut Seen); 7] = [
        |seen| seen.wanted.source = "edited".into(),
        |seen| seen.wanted.secrets = "rotated".into(),
        |seen| seen.template = "upgraded".into(),
        |seen| seen.kueue = Some("queue".into()),
        |seen| seen.sequence_in_force = 4,
        |seen| seen.standby.as_mut().unwrap().pod = StandbyPod::NotCreated,
        |seen| seen.standby.as_mut().unwrap().pod = StandbyPod::Lost,
    ];
    for (position, change) in changes.into_iter().enumerate() {
        let mut seen = with_standby();
        change(&mut seen);
        assert!(matches!(step_after(&seen, 0), Step::Create(Run { sequence: 5, .. })), "change {position}");
    }
}

#[test]
fn a_standby_that_ends_is_replaced_at_once_with_no_failure() {
    let Step::Claim(claimed) = step_after(&with_standby(), 0) else { panic!("it fits") };
    for phase in [Phase::deleted(), Phase::Ended { at: START, failure: Failure::transient(Reason::Terminated, "") }] {
        let seen = Seen { standby: None, runs: vec![Run { phase, ..claimed.clone() }], ..with_standby() };
        let plan = decide(&seen, &TIMING, START);
        let Step::Create(next) = plan.step else { panic!("{plan:?}") };
        assert_eq!(next.ticket, claimed.ticket);
        assert_eq!(plan.failure, None);
    }
}

#[test]
fn repeated_snapshots_stay_below_the_standby_and_never_take_its_name() {
    for (highest, expected) in [(1, 2), (2, 3), (3, 5)] {
        assert_eq!(Seen { sequence_in_force: highest, ..with_standby() }.sequence_for_repeat(), expected);
    }
}

#[test]
fn a_queued_standby_is_given_up_when_its_secret_goes() {
    let Step::Claim(claimed) = step_after(&with_standby(), 0) else { panic!("it fits") };
    let mut seen = Seen { standby: None, runs: vec![claimed], ..with_standby() };
    seen.obstacle = Some(Failure::transient(Reason::SecretNotFound, ""));
    seen.wanted.secrets = "gone".into();
    assert_eq!(decide(&seen, &TIMING, START).deletions, [Deletion { sequence: 4, may_be_running: true }]);
}
