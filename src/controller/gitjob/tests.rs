use std::time::Duration;

use jiff::Timestamp;

use super::decide::{Published, Seen, Step, Timing, decide};
use crate::api::{Failure, Reason};
use crate::model::run::{FetchRequest, Phase, Run, Ticket};
use crate::runtime::retry::Backoff;

const START: Timestamp = Timestamp::UNIX_EPOCH;
const TIMING: Timing = Timing {
    start_timeout: Duration::from_mins(1),
    retry: Backoff { first: Duration::from_secs(8), cap: Duration::from_mins(5) },
};

fn ask(commit: &str) -> FetchRequest {
    FetchRequest { commit: commit.into(), ..FetchRequest::default() }
}

fn at(commit: &str, published: Option<Published>, phase: Option<Phase>) -> Seen {
    let run = |phase| Run {
        sequence: 1,
        ticket: Ticket { ask: ask("a"), attempt: 2, ..Ticket::default() },
        turn: None,
        offered: false,
        phase,
    };
    Seen { poll: Some(Ok(commit.into())), published, runs: phase.map(run).into_iter().collect(), ..Seen::default() }
}

fn published(commit: &str) -> Published {
    Published { sequence: 1, ask: ask(commit), stands_for: None, requested: commit.into(), at: START, failure: None }
}

fn step(seen: &Seen, seconds: u64) -> Step {
    decide(seen, &TIMING, START + Duration::from_secs(seconds)).step
}

#[test]
fn a_new_commit_waits_for_the_running_job() {
    assert_eq!(step(&at("b", None, Some(Phase::Running)), 0), Step::Rest);
}

#[test]
fn the_commit_asked_for_counts_only_until_the_remote_has_been_asked_again() {
    assert_eq!(step(&at("a", Some(Published { stands_for: Some("a".into()), ..published("b") }), None), 0), Step::Rest);
    assert!(matches!(step(&at("a", Some(published("b")), None), 0), Step::Create(Run { sequence: 2, .. })));
}

#[test]
fn servers_that_disagree_cause_no_storm_of_jobs() {
    let seen = at("a", Some(Published { requested: "a".into(), ..published("b") }), None);
    assert_eq!(step(&seen, 1), Step::Rest);
    assert!(matches!(step(&seen, 8), Step::Create(_)));
}

#[test]
fn a_failed_job_waits_out_its_back_off_unless_something_changes() {
    let failed = || Some(Phase::Ended { at: START, failure: Failure::transient(Reason::ContainerFailed, "why") });
    assert_eq!(step(&at("a", None, failed()), 23), Step::Rest);
    let Step::Create(retry) = step(&at("a", None, failed()), 32) else { panic!("the third failure waits 24 to 32 s") };
    assert_eq!((retry.ticket.attempt, retry.ticket.last_error.unwrap().message.as_str()), (3, "why"));
    assert!(matches!(step(&at("b", None, failed()), 0), Step::Create(_)));
}

#[test]
fn a_fault_in_the_commit_waits_for_a_change() {
    let mut stalled =
        at("a", Some(Published { failure: Some(Failure::permanent(Reason::InvalidYAML, "")), ..published("a") }), None);
    assert_eq!(step(&stalled, 100_000), Step::Rest);
    stalled.wanted.secrets = "rotated".into();
    assert!(matches!(step(&stalled, 0), Step::Create(_)));
}

#[test]
fn a_stuck_pod_gives_up_its_slot_even_when_no_successor_can_be_made() {
    let mut stuck = at("a", None, Some(Phase::Starting { since: START, problem: None }));
    stuck.obstacle = Some(Failure::transient(Reason::SecretNotFound, ""));
    assert_eq!(decide(&stuck, &TIMING, START + TIMING.start_timeout).delete, [(1, true)]);
}

#[test]
fn a_job_that_lost_its_pod_has_ended_though_no_condition_says_so() {
    let job = serde_json::json!({"metadata": {"name": "app-1"}, "spec": {"suspend": false, "template": {}}, "status": {"failed": 1}});
    let phase = crate::model::run::Run::of(&crate::testing::from_json(job), None).unwrap().phase;
    assert!(
        matches!(&phase, crate::model::run::Phase::Ended { failure, .. } if failure.reason == Reason::PodDeleted),
        "{phase:?}"
    );
}
