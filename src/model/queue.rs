//! The order in which queued Jobs get their slots.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;

use super::run::{Run, TURN_ANNOTATION};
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
        let is_waiting = run.is_queued() && run.ticket.kueue.is_none() && run.ticket.not_before <= Some(now);
        is_waiting.then(|| Self {
            job: Key::of(job),
            repo: Key::of(owner),
            priority: owner.spec.priority,
            queued_at: run.ticket.queued_at,
        })
    }
}

/// The order in which Jobs get slots. Namespaces take turns, the longest unserved first.
pub fn order(mut waiting: Vec<Waiting>, last_turn: impl Fn(&str) -> Option<Timestamp>) -> Vec<Waiting> {
    waiting.sort_by_key(|job| (Reverse(job.priority), job.queued_at, job.job.clone()));
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for job in waiting {
        lines.entry(job.repo.namespace.clone()).or_default().push(job);
    }
    let mut places = Vec::new();
    for (namespace, line) in lines {
        let turn = (last_turn(&namespace), line[0].queued_at);
        places.extend(line.into_iter().enumerate().map(|(round, job)| ((round, turn), job)));
    }
    places.sort_by_key(|(place, _)| *place);
    places.into_iter().map(|(_, job)| job).collect()
}

/// The Jobs to start now. `running` has the GitRepo of each Job that holds a slot.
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
    order(waiting, last_turn).into_iter().take(limit - running.len()).collect()
}

pub fn turn_of(job: &Job) -> Option<Timestamp> {
    job.annotations().get(TURN_ANNOTATION)?.parse().ok()
}
