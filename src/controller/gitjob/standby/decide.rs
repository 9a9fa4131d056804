//! Which GitRepos get a standby, and which standbys end. Nothing here uses a client or a clock.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::run::{Fitness, Standby, StandbyPod};
use crate::runtime::Key;

/// A pod that a quota refuses, or that cannot be mounted, shows no sign of that.
const START_TIME: Duration = Duration::from_secs(30);
/// A Job that takes longer is probably waiting for something, so a standby's start is put off no longer than this.
pub const USUAL_RUN_TIME: Duration = Duration::from_secs(10);
/// Not every change that lets a standby start or end is announced.
pub const RETRY: Duration = Duration::from_secs(5);

/// What the hub's other Jobs are doing.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub is_a_job_queued: bool,
    pub is_a_job_at_work: bool,
}

/// A GitRepo that may have a standby.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub repo: Key,
    pub synced_at: Timestamp,
    pub last_job: u64,
    /// Its last Job has done its work, and no other is wanted.
    pub is_at_rest: bool,
    /// A standby has been made since. One that is refused or evicted is not made again.
    pub has_been_tried: bool,
    pub fitness: Fitness,
    /// The highest number among its Jobs and Snapshots.
    pub highest_sequence: u64,
}

pub struct Idle {
    pub job: Key,
    pub repo: Key,
    pub standby: Standby,
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// The Jobs to delete. They go first, so that the limit holds.
    pub endings: Vec<Key>,
    /// The GitRepos that get a standby.
    pub starts: Vec<Key>,
    pub recheck: Option<Timestamp>,
}

pub fn decide(mut candidates: Vec<Candidate>, idle: &[Idle], load: Load, idle_time: Duration, now: Timestamp) -> Plan {
    candidates.retain(|candidate| now < candidate.synced_at + idle_time);

    let mut plan = Plan::default();
    let mut ends = Vec::new();
    for Idle { job, repo, standby } in idle {
        let position = candidates.iter().position(|candidate| candidate.repo == *repo && fits(standby, candidate, now));
        let Some(position) = position else {
            plan.endings.push(job.clone());
            continue;
        };
        ends.push(candidates.remove(position).synced_at + idle_time);
        if standby.pod != StandbyPod::Waiting {
            ends.push(standby.created_at + START_TIME);
        }
    }
    for candidate in candidates.into_iter().filter(|candidate| candidate.is_at_rest && !candidate.has_been_tried) {
        match put_off_until(&candidate, load, now) {
            Some(later) => ends.push(later),
            None => plan.starts.push(candidate.repo),
        }
    }
    plan.recheck = ends.into_iter().min();
    plan
}

fn put_off_until(candidate: &Candidate, load: Load, now: Timestamp) -> Option<Timestamp> {
    // A pod that only waits would be in the way of the queue.
    if load.is_a_job_queued {
        return Some(now + RETRY);
    }
    // In a burst of syncs, each would end the standby that an earlier one has just been given.
    let end_of_patience = candidate.synced_at + USUAL_RUN_TIME;
    (load.is_a_job_at_work && now < end_of_patience).then_some(end_of_patience)
}

fn fits(standby: &Standby, candidate: &Candidate, now: Timestamp) -> bool {
    let has_a_pod = match standby.pod {
        StandbyPod::Waiting => true,
        StandbyPod::NotCreated | StandbyPod::Starting => now < standby.created_at + START_TIME,
        StandbyPod::Lost => false,
    };
    has_a_pod && standby.fitness == candidate.fitness && standby.sequence > candidate.highest_sequence
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE_TIME: Duration = Duration::from_secs(100);

    fn second(number: i64) -> Timestamp {
        Timestamp::from_second(number).unwrap()
    }

    fn key(name: &str) -> Key {
        Key::new("team", name)
    }

    fn candidate(name: &str, synced_at: i64) -> Candidate {
        Candidate {
            repo: key(name),
            synced_at: second(synced_at),
            last_job: 1,
            is_at_rest: true,
            has_been_tried: false,
            fitness: Fitness::default(),
            highest_sequence: 1,
        }
    }

    fn idle(name: &str, pod: StandbyPod) -> Idle {
        let standby = Standby { sequence: 2, fitness: Fitness::default(), created_at: second(0), pod };
        Idle { job: key(name), repo: key(name), standby }
    }

    #[test]
    fn only_candidates_have_standbys() {
        let candidates = || vec![candidate("new", 2), candidate("middle", 1)];
        let standbys = [idle("old", StandbyPod::Waiting), idle("middle", StandbyPod::Waiting)];
        let expected = Plan { endings: vec![key("old")], starts: vec![key("new")], recheck: Some(second(101)) };
        assert_eq!(decide(candidates(), &standbys, Load::default(), IDLE_TIME, second(3)), expected);
    }

    #[test]
    fn a_standby_waits_for_the_queue_to_empty_but_only_briefly_for_jobs_at_work() {
        let queued = Load { is_a_job_queued: true, ..Load::default() };
        let at_work = Load { is_a_job_at_work: true, ..Load::default() };
        for (load, now, recheck) in [(queued, 50, Some(55)), (at_work, 3, Some(10)), (at_work, 10, None)] {
            let plan = decide(vec![candidate("app", 0)], &[], load, IDLE_TIME, second(now));
            assert_eq!(plan.recheck, recheck.map(second));
            assert_eq!(plan.starts.is_empty(), recheck.is_some());
        }
    }

    #[test]
    fn a_standby_ends_when_it_is_of_no_more_use_and_is_not_made_again() {
        let tried = Candidate { has_been_tried: true, ..candidate("app", 0) };
        let rotated = Candidate { fitness: Fitness { secrets: "new".into(), ..Fitness::default() }, ..tried.clone() };
        let overtaken = Candidate { highest_sequence: 3, ..tried.clone() };
        for (candidate, pod, now, ends) in [
            (&tried, StandbyPod::Waiting, 99, false),
            (&tried, StandbyPod::Waiting, 100, true),
            (&tried, StandbyPod::Starting, 29, false),
            (&tried, StandbyPod::Starting, 30, true),
            (&tried, StandbyPod::Lost, 1, true),
            (&rotated, StandbyPod::Waiting, 1, true),
            (&overtaken, StandbyPod::Waiting, 1, true),
        ] {
            let plan = decide(vec![candidate.clone()], &[idle("app", pod)], Load::default(), IDLE_TIME, second(now));
            assert_eq!(plan.endings.len(), usize::from(ends), "{candidate:?} {pod:?} {now}");
            assert_eq!(plan.starts, []);
        }
    }
}
