//! Drives the decision functions through random pushes, edits, Job outcomes, stale views and restarts.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::decide::{Step, Timing, decide};
use super::seen::{Published, Seen};
use crate::api::{Failure, Reason};
use crate::model::queue::{Slots, Waiting, admit};
use crate::model::run::{FetchRequest, Phase, Run};
use crate::runtime::Key;
use crate::runtime::retry::Backoff;

const TIMING: Timing = Timing {
    start_timeout: Duration::from_secs(20),
    retry: Backoff { first: Duration::from_secs(2), cap: Duration::from_secs(30) },
};

/// With bad luck, the reply to a write is lost, and a pod hangs or fails.
#[derive(Clone, Copy, PartialEq)]
enum Luck {
    Good,
    Bad,
}

/// What the API server holds for one GitRepo.
#[derive(Clone, Debug, Default, PartialEq)]
struct Stored {
    jobs: BTreeMap<u64, Run>,
    /// The Jobs whose pods are alive.
    pods: Vec<u64>,
    published: Option<Published>,
}

impl Stored {
    fn publish(&mut self, sequence: u64, commit: String, now: Timestamp) {
        let is_newer = self.published.as_ref().is_none_or(|old| old.sequence < sequence);
        assert!(is_newer, "an older Snapshot followed a newer one");
        let request = &self.jobs[&sequence].ticket.request;
        self.published = Some(Published {
            may_lack_a_key: false,
            sequence,
            read: FetchRequest { commit, ..request.clone() },
            requested_commit: request.commit.clone(),
            may_be_ahead_of_poll: false,
            at: now,
            failure: None,
        });
    }
}

struct Repo {
    key: Key,
    /// The spec, with the commit that the remote is at.
    wanted: FetchRequest,
    polled: Option<String>,
    stored: Stored,
    /// The states that the cache has yet to catch up with, oldest first.
    lag: Vec<Stored>,
}

impl Repo {
    fn new(index: usize) -> Self {
        let key = Key::new(&(index % 2).to_string(), &index.to_string());
        Self { key, wanted: FetchRequest::default(), polled: None, stored: Stored::default(), lag: Vec::new() }
    }

    /// Returns the stored state, for a change that the cache does not see yet.
    fn begin_change(&mut self) -> &mut Stored {
        self.lag.push(self.stored.clone());
        &mut self.stored
    }

    fn cached(&self) -> &Stored {
        self.lag.first().unwrap_or(&self.stored)
    }

    fn is_cache_behind_on(&self, sequence: u64) -> bool {
        self.stored.jobs.get(&sequence) != self.cached().jobs.get(&sequence)
    }

    fn catch_up(&mut self, changes: usize) {
        self.lag.drain(..changes.min(self.lag.len()));
    }

    fn poll(&mut self) {
        self.polled = Some(self.wanted.commit.clone());
    }

    fn seen(&self) -> Seen {
        let cached = self.cached();
        Seen {
            prefix: self.key.to_string(),
            poll: self.polled.clone().map(Ok),
            wanted: self.wanted.clone(),
            template: self.wanted.secrets.clone(),
            runs: cached.jobs.values().cloned().collect(),
            live_pods: cached.pods.clone(),
            published: cached.published.clone(),
            ..Seen::default()
        }
    }

    /// The key of the waiting Job has its sequence number for a name.
    fn waiting(&self, now: Timestamp) -> Option<Waiting> {
        let run = self.cached().jobs.values().next_back()?;
        if !run.is_queued() || run.ticket.held_until(now).is_some() {
            return None;
        }
        let job = self.key.sibling(&run.sequence.to_string());
        Some(Waiting { job, repo: self.key.clone(), priority: 0, queued_at: run.ticket.queued_at })
    }

    fn delete_highest_job(&mut self) {
        if let Some(run) = self.begin_change().jobs.values_mut().next_back() {
            run.phase = Phase::deleted();
        }
    }

    /// Moves a pod on by one step.
    fn run_pod(&mut self, luck: Luck, now: Timestamp) {
        let Some(&sequence) = self.stored.pods.first() else { return };
        let commit = self.wanted.commit.clone();
        let stored = self.begin_change();
        let Some(run) = stored.jobs.get_mut(&sequence).filter(|run| run.is_admitted()) else {
            stored.pods.remove(0);
            return;
        };
        if run.phase == Phase::Running {
            run.phase = Phase::Ended { at: now, failure: Failure::transient(Reason::ContainerFailed, "") };
            stored.pods.remove(0);
            if luck == Luck::Good {
                stored.publish(sequence, commit, now);
            }
        } else if luck == Luck::Good {
            run.phase = Phase::Running;
        }
    }
}

struct World {
    rng: Rng,
    now: Timestamp,
    limit: usize,
    repos: Vec<Repo>,
    writes: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let limit = rng.usize(1..=3);
        let repos = (0..rng.usize(1..=5)).map(Repo::new).collect();
        Self { rng, now: Timestamp::UNIX_EPOCH, limit, repos, writes: 0 }
    }

    fn reconcile(&mut self, index: usize, luck: Luck) {
        let repo = &mut self.repos[index];
        let plan = decide(&repo.seen(), &TIMING, self.now);
        self.writes += usize::from(plan.step != Step::Rest) + plan.deletions.len();
        match plan.step {
            Step::Create(run) if repo.stored.jobs.contains_key(&run.sequence) => return,
            Step::Update(run) if repo.is_cache_behind_on(run.sequence) => return,
            Step::Create(run) | Step::Claim(run) | Step::Update(run) => {
                assert!(repo.stored.jobs.get(&run.sequence).is_none_or(Run::is_queued), "an admitted Job was edited");
                repo.begin_change().jobs.insert(run.sequence, run);
                if luck == Luck::Bad {
                    return;
                }
                // The reply goes into the cache.
                repo.lag.clear();
            }
            Step::Rest | Step::Abandon(_) => {}
        }
        for deletion in plan.deletions {
            repo.begin_change().jobs.remove(&deletion.sequence);
        }
    }

    fn last_turn(&self, namespace: &str) -> Option<Timestamp> {
        let repos = self.repos.iter().filter(|repo| *repo.key.namespace == *namespace);
        repos.flat_map(|repo| repo.cached().jobs.values()).filter_map(|run| run.turn).max()
    }

    fn admit(&mut self) {
        let slots_held = |repo: &Repo| vec![repo.key.clone(); repo.cached().pods.len()];
        let running: Vec<_> = self.repos.iter().flat_map(slots_held).collect();
        let waiting = self.repos.iter().filter_map(|repo| repo.waiting(self.now)).collect();
        let slots = Slots { limit: self.limit, running, ..Slots::default() };
        for chosen in admit(waiting, &slots, |namespace| self.last_turn(namespace)) {
            let repo = self.repos.iter_mut().find(|repo| repo.key == chosen.repo).unwrap();
            let sequence = chosen.job.name.parse().unwrap();
            if repo.is_cache_behind_on(sequence) {
                return;
            }
            self.writes += 1;
            let run = repo.stored.jobs.get_mut(&sequence).unwrap();
            run.phase = Phase::Starting { since: Some(self.now), problem: None };
            run.turn = Some(self.now);
            repo.stored.pods.push(sequence);
            repo.lag.clear();
        }
    }

    fn restart(&mut self) {
        for repo in &mut self.repos {
            repo.polled = None;
            repo.lag.clear();
        }
    }

    fn disturb(&mut self) {
        let index = self.rng.usize(..self.repos.len());
        // There are few values, so that commits and sources come back.
        let number = self.rng.u8(..4);
        let luck = if self.rng.u8(..4) > 0 { Luck::Good } else { Luck::Bad };
        let repo = &mut self.repos[index];
        match self.rng.u8(..30) {
            0..=2 => repo.wanted.commit = number.to_string(),
            3 => repo.wanted.source = number.to_string(),
            4 => repo.wanted.secrets = number.to_string(),
            5 => repo.wanted.force = number.into(),
            6 => repo.delete_highest_job(),
            7 => self.restart(),
            8..=11 => repo.poll(),
            12..=15 => repo.catch_up(number.into()),
            16..=21 => self.reconcile(index, luck),
            22..=24 => self.admit(),
            _ => repo.run_pod(luck, self.now),
        }
        self.tick(1);
    }

    fn run_calmly(&mut self, rounds: usize) {
        for _ in 0..rounds {
            for index in 0..self.repos.len() {
                let repo = &mut self.repos[index];
                repo.run_pod(Luck::Good, self.now);
                repo.poll();
                repo.lag.clear();
                self.reconcile(index, Luck::Good);
            }
            self.admit();
            self.tick(5);
        }
    }

    fn tick(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        assert!(self.repos.iter().all(|repo| repo.stored.pods.len() <= 1), "a GitRepo has two Jobs running");
        let running: usize = self.repos.iter().map(|repo| repo.stored.pods.len()).sum();
        assert!(running <= self.limit, "the limit is broken");
    }
}

#[test]
fn every_run_keeps_the_limits_ends_on_the_newest_commit_and_then_rests() {
    for seed in 0..300 {
        let mut world = World::new(seed);
        for _ in 0..600 {
            world.disturb();
        }
        world.run_calmly(60);
        for repo in &world.repos {
            let published = repo.stored.published.as_ref().expect("it has published");
            let read = FetchRequest { secrets: repo.wanted.secrets.clone(), ..published.read.clone() };
            assert_eq!(read, repo.wanted, "seed {seed}");
            let jobs_left = repo.stored.jobs.values().filter(|run| !matches!(run.phase, Phase::Gone(_)));
            assert!(jobs_left.count() <= 1, "seed {seed} leaves litter");
        }
        let writes = world.writes;
        world.run_calmly(20);
        assert_eq!(world.writes, writes, "seed {seed} does not rest");
    }
}
