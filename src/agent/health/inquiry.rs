//! Keeps asking a workload's pods why it is not ready. No watch follows pods, so it asks less and less often.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::cause::{self, Cause};
use super::subject::Health;
use crate::agent::pass::Inputs;
use crate::runtime::http_status;

/// Most rollouts end before the first look.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub struct Inquiry {
    /// The hash of the workload's manifest. Another manifest needs another inquiry.
    pub manifest_hash: String,
    pub due: Instant,
    began: Instant,
    /// The workload's own verdict at the last look.
    judged: Option<Health>,
    cause: Option<Cause>,
    explained: Option<Health>,
}

impl Inquiry {
    pub fn new(manifest_hash: &str) -> Self {
        let began = Instant::now();
        let manifest_hash = manifest_hash.to_owned();
        Self { manifest_hash, due: began + SHORTEST_WAIT, began, judged: None, cause: None, explained: None }
    }

    /// The verdict with its cause, if one has been found.
    pub fn health(&self) -> Option<&Health> {
        self.explained.as_ref()
    }

    /// Whether the workload's own word that it is healthy must be doubted.
    pub fn has_found_a_crash_loop(&self) -> bool {
        self.cause.as_ref().is_some_and(Cause::is_crash_loop)
    }

    /// A failure is explained at once, because whoever waits for the deploy gives up on it.
    pub fn is_due(&self, judged: &Health) -> bool {
        let is_new_failure = matches!(judged, Health::Failed(_)) && self.judged.as_ref() != Some(judged);
        is_new_failure || self.due <= Instant::now()
    }

    /// `judged` is the verdict on `workload` by itself.
    pub async fn look(&mut self, inputs: &Inputs<'_>, workload: &Value, judged: &Health) {
        self.due = Instant::now() + (self.began.elapsed() / 3).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        self.judged = Some(judged.clone());
        let earlier = self.cause.take();
        self.cause = match cause::find(inputs, workload, earlier.as_ref()).await {
            // A Job that fails may delete its pods.
            Ok(None) if matches!(judged, Health::Failed(_)) => earlier.clone(),
            Ok(found) => found,
            Err(error) if http_status(&error) == 403 => None,
            Err(_) => earlier.clone(),
        };
        if *judged == Health::Current && !self.has_found_a_crash_loop() {
            self.cause = None;
        }
        let Some(cause) = &self.cause else {
            self.explained = None;
            return;
        };
        self.explained = Some(match (judged, self.explained.take()) {
            (Health::Failed(why), _) => Health::Failed(format!("{why}: {}", cause.text)),
            // A bare pod fails whenever its container waits, and is in progress whenever that runs.
            (_, Some(failed @ Health::Failed(_))) if self.cause == earlier && workload["kind"] == "Pod" => failed,
            _ => Health::InProgress(cause.text.clone()),
        });
    }
}
