//! The order in which queued Jobs get their slots.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;

use super::run::Run;
pub use super::run::turn_of;
use crate::api::GitRepo;
use crate::runtime::Key;

#[derive(Clone, Debug)]
pub struct Waiting {
    pub job: Key,
    pub repo: Key,
    pub priority: i32,
    pub queued_at: Timestamp,
}

impl Waiting {
    /// A Job waits in our queue unless it has started, waits out a back-off, or is left to Kueue.
    pub fn of(job: &Job, owner: &GitRepo, now: Timestamp) -> Option<Self> {
        let run = Run::of(job, None)?;
        if !run.is_queued() || run.ticket.kueue.is_some() || run.ticket.held_until(now).is_some() {
            return None;
        }
        Some(Self {
            job: Key::of(job),
            repo: Key::of(owner),
            priority: owner.spec.priority,
            queued_at: run.ticket.queued_at,
        })
    }
}

/// A Job's place among all namespaces. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// How many Jobs of its namespace come before it.
    round: usize,
    /// When its namespace last got a slot.
    last_turn: Option<Timestamp>,
    /// When the first Job in its namespace's line was queued.
    first_queued_at: Timestamp,
}

/// Sorts Jobs into the order in which they get slots. Namespaces take turns, the longest unserved first.
pub fn order(mut waiting: Vec<Waiting>, last_turn: impl Fn(&str) -> Option<Timestamp>) -> Vec<Waiting> {
    waiting.sort_by_key(|job| (Reverse(job.priority), job.queued_at, job.job.clone()));
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for job in waiting {
        lines.entry(job.repo.namespace.clone()).or_default().push(job);
    }
    let mut placed = Vec::new();
    for (namespace, line) in lines {
        let last_turn = last_turn(&namespace);
        let first_queued_at = line[0].queued_at;
        for (round, job) in line.into_iter().enumerate() {
            placed.push((Place { round, last_turn, first_queued_at }, job));
        }
    }
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, job)| job).collect()
}

/// Returns the Jobs to start now. `running` has the GitRepo of each Job that holds a slot.
pub fn admit(
    mut waiting: Vec<Waiting>,
    running: &[Key],
    limit: usize,
    last_turn: impl Fn(&str) -> Option<Timestamp>,
) -> Vec<Waiting> {
    if running.len() >= limit {
        return Vec::new();
    }
    waiting.retain(|job| !running.contains(&job.repo));
    let free_slots = limit - running.len();
    order(waiting, last_turn).into_iter().take(free_slots).collect()
}
