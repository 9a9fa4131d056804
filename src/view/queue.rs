//! Where a GitRepo's Job stands in the queue.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::Client;
use serde::Serialize;

use super::lookup;
use crate::api::condition::{self, ADMITTED};
use crate::api::names::{GITREPO_LABEL, STANDBY_LABEL};
use crate::api::{GitRepo, Reason};
use crate::model::queue::{Waiting, order, turn_of};
use crate::model::run::{is_idle, owner_of};
use crate::runtime::Key;

/// A position among the waiting Jobs that this user may see.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct QueuePosition {
    /// The Job that starts next has the number 1.
    pub number: usize,
    pub waiting: usize,
}

impl fmt::Display for QueuePosition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "place {} of {}", self.number, self.waiting)
    }
}

/// Returns `None` if the GitRepo is not queued, or if the queue cannot be read.
pub async fn queue_position(client: &Client, repo: &GitRepo) -> Option<QueuePosition> {
    let admitted = condition::find(repo.conditions(), ADMITTED)?;
    if admitted.reason != Reason::Queued.as_str() {
        return None;
    }
    let mut jobs: Vec<Job> = lookup::list_widely(client, GITREPO_LABEL).await.ok()?;
    jobs.extend(lookup::list_widely(client, &format!("{STANDBY_LABEL},!{GITREPO_LABEL}")).await.ok()?);
    jobs.retain(|job| !is_idle(job));
    let repos: Vec<GitRepo> = lookup::list_widely(client, "").await.ok()?;
    let waiting = jobs.iter().filter_map(|job| Waiting::of(job, repo_of(job, &repos)?, Timestamp::now())).collect();
    let queue = order(waiting, |namespace| last_turn(&jobs, namespace));
    let index = queue.iter().position(|waiting| waiting.repo == Key::of(repo))?;
    Some(QueuePosition { number: index + 1, waiting: queue.len() })
}

fn repo_of<'a>(job: &Job, repos: &'a [GitRepo]) -> Option<&'a GitRepo> {
    let owner = Key::of(job).sibling(owner_of(job)?);
    repos.iter().find(|repo| Key::of(*repo) == owner)
}

fn last_turn(jobs: &[Job], namespace: &str) -> Option<Timestamp> {
    jobs.iter().filter(|job| *Key::of(*job).namespace == *namespace).filter_map(turn_of).max()
}
