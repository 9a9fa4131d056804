//! What the poller knows of one GitRepo.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::Failure;
use crate::git::{Reference, Remote, is_commit_id};
use crate::runtime::Next;

/// A webhook can arrive before the server shows its commit. These are the waits between further looks.
const LOOK_AGAIN: [Duration; 5] = [
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(8),
    Duration::from_secs(18),
];

/// What to poll for a GitRepo.
#[derive(Clone, PartialEq)]
pub struct Subscription {
    pub remote: Arc<Remote>,
    pub reference: Reference,
    /// The interval is `None` when polling is off.
    pub interval: Option<Duration>,
    /// The generation of the spec that asks. Its triggers hold that too.
    pub generation: Option<i64>,
    /// Each value that was not here before causes a poll.
    pub triggers: Vec<String>,
}

impl Subscription {
    pub(super) fn calls_for_poll_after(&self, old: &Self) -> bool {
        self.interval != old.interval || self.triggers.iter().any(|trigger| !old.triggers.contains(trigger))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// The commit, once the remote has been asked.
    pub result: Option<Result<String, Failure>>,
    /// The poll began after the last trigger.
    pub is_fresh: bool,
    /// The triggers that came before the poll. Later ones do not take them back, so a stream of webhooks holds nothing up.
    pub answered_triggers: Vec<String>,
}

/// What a webhook announced, and no poll has shown yet.
struct Announcement {
    /// The ids, separated by spaces.
    ids: String,
    /// How often they have been looked for.
    looks: usize,
}

pub struct Member {
    /// This tells a GitRepo's member from one that it had before.
    pub number: u64,
    pub subscription: Subscription,
    /// How many polls have been requested.
    pub requests: u64,
    /// How many of those requests the result covers.
    answered_requests: u64,
    /// The triggers that the result covers.
    answered_triggers: Vec<String>,
    result: Option<Result<String, Failure>>,
    /// When the result became what it is.
    result_since: Instant,
    announcement: Option<Announcement>,
}

impl Member {
    pub fn new(number: u64, subscription: Subscription) -> Self {
        Self {
            number,
            subscription,
            requests: 0,
            answered_requests: 0,
            answered_triggers: Vec::new(),
            result: None,
            result_since: Instant::now(),
            announcement: None,
        }
    }

    pub fn follows(&self, remote: &Arc<Remote>, reference: &Reference) -> bool {
        self.subscription.remote == *remote && self.subscription.reference == *reference
    }

    pub fn answer(&self) -> Answer {
        Answer {
            result: self.result.clone(),
            is_fresh: self.answered_requests == self.requests,
            answered_triggers: self.answered_triggers.clone(),
        }
    }

    pub fn age_of(&self, commit: &str) -> Option<Duration> {
        let is_current = matches!(&self.result, Some(Ok(current)) if current == commit);
        is_current.then(|| self.result_since.elapsed())
    }

    /// A GitRepo with polling off gets no answer that only its neighbours asked for.
    pub fn is_due(&self) -> bool {
        self.subscription.interval.is_some()
            || self.answered_requests < self.requests
            || self.announcement.is_some()
            || matches!(self.result, Some(Err(_)))
    }

    pub fn look_for(&mut self, announced: &str) {
        let has_id = announced.split(' ').any(is_commit_id);
        self.announcement = has_id.then(|| Announcement { ids: announced.to_owned(), looks: 0 });
    }

    /// Stops looking for what was announced, if this id is among it.
    pub fn note_found(&mut self, id: &str) {
        if self.announcement.as_ref().is_some_and(|announcement| announcement.ids.contains(id)) {
            self.announcement = None;
        }
    }

    /// Records the result of a poll that began after this many requests, and after these triggers.
    /// Returns whether the reconciler has anything to learn.
    pub fn record(&mut self, result: Result<String, Failure>, requests: u64, triggers: Vec<String>) -> bool {
        let has_changed = self.result.as_ref() != Some(&result);
        if has_changed {
            self.result = Some(result);
            self.result_since = Instant::now();
        }
        let answered_before = self.answered_requests;
        self.answered_requests = requests;
        self.answered_triggers = triggers;
        has_changed || self.answered_requests != answered_before
    }

    pub fn schedule_next_poll(&mut self) -> Next {
        let with_jitter = |interval: Duration| interval.mul_f64(1.0 + fastrand::f64() / 10.0);
        let regular = self.subscription.interval.map(with_jitter).map_or(Next::Rest, Next::After);
        regular.sooner(self.schedule_next_look())
    }

    fn schedule_next_look(&mut self) -> Next {
        let Some(announcement) = &mut self.announcement else { return Next::Rest };
        let Some(wait) = LOOK_AGAIN.get(announcement.looks) else {
            self.announcement = None;
            return Next::Rest;
        };
        announcement.looks += 1;
        Next::After(*wait)
    }
}
