//! Everything that the decision about a GitRepo's Job rests on, as plain data.

use jiff::Timestamp;

use crate::api::Failure;
use crate::model::run::{FetchRequest, Run, Standby};

/// The highest Snapshot.
#[derive(Clone, Debug, PartialEq)]
pub struct Published {
    pub sequence: u64,
    /// What the Job read.
    pub read: FetchRequest,
    /// The commit that was asked for. The Job may have found the ref at another.
    pub requested_commit: String,
    /// The Job found the ref moved, and no poll has shown since where it is now.
    pub may_be_ahead_of_poll: bool,
    pub at: Timestamp,
    /// Some variant was left out, which another key might open.
    pub may_lack_a_key: bool,
    pub failure: Option<Failure>,
}

impl Published {
    fn is_whole(&self) -> bool {
        self.failure.is_none() && !self.may_lack_a_key
    }

    fn satisfies(&self, request: &FetchRequest) -> bool {
        // Until a poll shows where the ref is, the Snapshot also counts as the commit that was asked for.
        let stands_in = self.may_be_ahead_of_poll && self.requested_commit == request.commit;
        let has_commit = self.read.commit == request.commit || stands_in;
        // Other Secrets matter only if they might mend a failure.
        let secrets_fit = self.is_whole() || self.read.secrets == request.secrets;
        has_commit && self.has_source_of(request) && secrets_fit
    }

    /// Whether its Job was asked for just this, whichever commit it then read.
    pub fn was_asked_for(&self, request: &FetchRequest) -> bool {
        self.requested_commit == request.commit && self.has_source_of(request) && self.read.secrets == request.secrets
    }

    fn has_source_of(&self, request: &FetchRequest) -> bool {
        self.read.source == request.source && self.read.force == request.force
    }
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// What the names of this GitRepo's Jobs start with.
    pub prefix: String,
    /// The commit that the ref is at. It is `None` until the remote has answered.
    pub poll: Option<Result<String, Failure>>,
    /// Why no Job could work, such as a missing Secret.
    pub obstacle: Option<Failure>,
    /// What is wanted, apart from the commit.
    pub wanted: FetchRequest,
    /// A digest of the pod spec that a new Job would get.
    pub template: String,
    /// The Kueue queue that the GitRepo names.
    pub kueue: Option<String>,
    /// The GitRepo's Jobs, lowest first.
    pub runs: Vec<Run>,
    /// The standby that has no commit yet. It is in neither `runs` nor `live_pods`.
    pub standby: Option<Standby>,
    /// The sequence numbers of pods that are alive. A pod can outlive its Job.
    pub live_pods: Vec<u64>,
    pub published: Option<Published>,
    /// When the highest Snapshot's charts are to be looked up again.
    pub next_lookup: Option<Timestamp>,
    /// The number of the Snapshot in force, or of any that may yet be restored. No later Job may go below it.
    pub sequence_in_force: u64,
}

impl Seen {
    /// Returns what a Job should read now, if a Job can work at all.
    pub fn request(&self) -> Option<FetchRequest> {
        if self.obstacle.is_some() {
            return None;
        }
        let commit = self.poll.clone()?.ok()?;
        Some(FetchRequest { commit, ..self.wanted.clone() })
    }

    /// Returns the highest Snapshot, if it is of what is wanted. An older one never counts.
    pub fn matching_snapshot(&self) -> Option<&Published> {
        let request = self.request()?;
        self.published.as_ref().filter(|published| published.satisfies(&request))
    }

    /// Whether the last Job may have read a newer commit than the wanted one, which only the next poll can tell.
    /// Its Snapshot may match all the same, by standing in for the commit that was asked for.
    pub fn awaits_poll(&self) -> bool {
        let Some(request) = self.request() else { return false };
        let Some(published) = &self.published else { return false };
        published.may_be_ahead_of_poll && published.read.commit != request.commit && self.unpublished_run().is_none()
    }

    /// Returns the wanted commit, if nothing else has changed since the last Job read another one well.
    pub fn commit_that_alone_is_new(&self) -> Option<String> {
        let request = self.request()?;
        let published = self.published.as_ref().filter(|published| published.is_whole())?;
        let rest_is_the_same = published.has_source_of(&request) && published.read.secrets == request.secrets;
        let is_new = published.read.commit != request.commit && published.requested_commit != request.commit;
        // An outdated poll would take the repeated Snapshot back to an older commit.
        let is_settled = self.unpublished_run().is_none() && !self.awaits_poll();
        (rest_is_the_same && is_new && is_settled).then_some(request.commit)
    }

    /// Returns the highest Job, unless its Snapshot is there.
    pub fn unpublished_run(&self) -> Option<&Run> {
        let run = self.runs.last()?;
        let is_published = self.published.as_ref().is_some_and(|published| published.sequence >= run.sequence);
        (!is_published).then_some(run)
    }

    /// Whether the Job with this number made the highest Snapshot, or the one which that repeats.
    pub fn has_published(&self, sequence: u64) -> bool {
        let is_highest_job = self.runs.last().is_some_and(|run| run.sequence == sequence);
        let is_it =
            |published: &Published| published.sequence == sequence || (published.sequence > sequence && is_highest_job);
        self.published.as_ref().is_some_and(is_it)
    }

    /// The number for a new Job, which ends any standby.
    pub fn next_sequence(&self) -> u64 {
        self.highest_sequence().max(self.standby.as_ref().map_or(0, |standby| standby.sequence)) + 1
    }

    /// The number for a repeated Snapshot. It stays below the standby's while there is room.
    pub fn sequence_for_repeat(&self) -> u64 {
        let next = self.highest_sequence() + 1;
        if self.standby.as_ref().is_some_and(|standby| standby.sequence == next) { next + 1 } else { next }
    }

    /// The highest number that has been used, the standby's aside.
    pub fn highest_sequence(&self) -> u64 {
        let of_jobs = self.runs.iter().map(|run| run.sequence);
        let of_snapshot = self.published.as_ref().map(|published| published.sequence);
        let of_pods = self.live_pods.iter().copied();
        of_jobs.chain(of_snapshot).chain(of_pods).fold(self.sequence_in_force, u64::max)
    }
}
