//! The agent's report on a BundleDeployment: all of its status but the inventory.

use std::collections::HashMap;

use serde::Serialize;

use super::observe::health::Health;
use super::observe::look::Observation;
use crate::api::condition::{READY, Verdict};
use crate::api::text::clip;
use crate::api::{BundleDeployment, DeploymentStatus, Failure, ObjectId, Reason, State};
use crate::runtime::status::{self, Owned};

const MAX_PROBLEMS: usize = 10;
const MAX_PROBLEM: usize = 500;

/// How far a pass got.
pub enum Progress {
    Applied { pruning: Option<String> },
    Waiting(String),
    Removed,
    Failed(Failure),
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    fields: DeploymentStatus,
    #[serde(skip)]
    ready: Verdict,
}

impl Owned for Report {
    type Resource = BundleDeployment;
    const WRITER: &str = "agent";
    const FIELDS: &[&str] = &[
        "observedGeneration",
        "digest",
        "commit",
        "startedAt",
        "state",
        "failed",
        "stale",
        "removed",
        "unreadableContent",
        "problems",
    ];
    const CONDITIONS: &[&str] = &[READY];
    const INPUTS: &[&str] = &["inventory"];

    fn verdicts(&self) -> Vec<&Verdict> {
        vec![&self.ready]
    }
}

/// The worst first: state, reason and message.
fn problems(deployment: &BundleDeployment, sightings: &HashMap<ObjectId, Observation>) -> Vec<(State, Reason, String)> {
    let mut found = Vec::new();
    for id in deployment.entries().iter().filter(|entry| !entry.stale).map(crate::api::Entry::id) {
        let Some(seen) = sightings.get(&id) else {
            found.push((State::WaitApplied, Reason::Deploying, format!("{id} is being looked at")));
            continue;
        };
        match &seen.health {
            Health::Failed(why) => found.push((State::NotReady, Reason::HealthFailed, format!("{id}: {why}"))),
            Health::InProgress(why) => found.push((State::NotReady, Reason::NotHealthy, format!("{id}: {why}"))),
            Health::Current => {}
        }
        found.extend(seen.drift.iter().map(|drift| (State::Modified, Reason::Drifted, format!("{id} {drift}"))));
    }
    found.sort_by_key(|(_, reason, _)| {
        [Reason::HealthFailed, Reason::NotHealthy, Reason::Drifted, Reason::Deploying]
            .iter()
            .position(|known| known == reason)
    });
    found
}

impl Report {
    pub fn of(
        deployment: &BundleDeployment,
        progress: &Progress,
        sightings: &HashMap<ObjectId, Observation>,
        unreadable: &str,
    ) -> Self {
        let problems =
            if matches!(progress, Progress::Applied { .. }) { problems(deployment, sightings) } else { Vec::new() };
        let unpruned = deployment.entries().iter().filter(|entry| entry.stale).count();
        let (state, ready) = match (progress, problems.first()) {
            (Progress::Failed(Failure { reason, message: why, .. }), _) if *reason == Reason::Waiting => {
                (State::WaitApplied, Verdict::no(Reason::Waiting, why))
            }
            (Progress::Failed(failure), _) => {
                (State::ErrApplied, Verdict::no(failure.reason.clone(), &failure.message))
            }
            (Progress::Waiting(why), _) => (State::WaitApplied, Verdict::no(Reason::Waiting, why)),
            (Progress::Removed, _) => (State::WaitApplied, Verdict::no(Reason::Removed, "everything has been removed")),
            (_, Some((state, reason, message))) => (*state, Verdict::no(reason.clone(), clip(message, MAX_PROBLEM))),
            (Progress::Applied { pruning: Some(why) }, None) => (State::Ready, Verdict::no(Reason::Pruning, why)),
            _ if unpruned > 0 => {
                (State::Ready, Verdict::no(Reason::Pruning, format!("{unpruned} objects wait to be pruned")))
            }
            _ => (State::Ready, Verdict::yes(Reason::Deployed, "everything is applied and healthy")),
        };
        // A paused cluster has not begun, so its time for a rollback has not either.
        let earlier = deployment.report().and_then(|report| report.started_at.clone());
        let was_unreadable = deployment
            .report()
            .map(|report| report.unreadable_content.as_str())
            .filter(|_| ready.reason == Reason::ContentUnreadable);
        let fields = DeploymentStatus {
            digest: deployment.spec.digest.clone(),
            commit: deployment.spec.commit.clone(),
            started_at: earlier.or_else(|| Some(status::now())).filter(|_| !deployment.spec.paused),
            state: Some(state),
            failed: ready.reason == Reason::HealthFailed
                || matches!(progress, Progress::Failed(failure) if !failure.retry),
            stale: unpruned.try_into().unwrap_or(u32::MAX),
            removed: matches!(progress, Progress::Removed),
            unreadable_content: if unreadable.is_empty() { was_unreadable.unwrap_or_default() } else { unreadable }
                .to_owned(),
            problems: problems.iter().take(MAX_PROBLEMS).map(|(.., message)| clip(message, MAX_PROBLEM)).collect(),
            ..DeploymentStatus::default()
        };
        Self { fields, ready }
    }
}
