//! Drives the decision functions through random pushes, edits, Job outcomes, stale views and restarts.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::decide::{Published, Seen, Step, Timing, decide};
use crate::api::{Failure, Reason};
use crate::model::queue::{Waiting, admit};
use crate::model::run::{self, FetchRequest, Phase, Run};
use crate::runtime::Key;
use crate::runtime::retry::Backoff;

const TIMING: Timing = Timing {
    start_timeout: Duration::from_secs(20),
    retry: Backoff { first: Duration::from_secs(2), cap: Duration::from_secs(30) },
};

/// What the API server holds for one GitRepo.
#[derive(Clone, Debug, Default, PartialEq)]
struct Stored {
    jobs: BTreeMap<u64, Run>,
    /// The Jobs whose pods are alive.
    pods: Vec<u64>,
    published: Option<Published>,
}

struct Repo {
    key: Key,
    /// With the commit that the remote is at.
    wanted: FetchRequest,
    polled: Option<String>,
    stored: Stored,
    /// The states that the cache has yet to catch up with, oldest first.
    lag: Vec<Stored>,
}

struct World {
    rng: Rng,
    now: Timestamp,
    limit: usize,
    repos: Vec<Repo>,
    writes: usize,
}

impl Repo {
    fn change(&mut self, edit: impl FnOnce(&mut Stored)) {
        self.lag.push(self.stored.clone());
        edit(&mut self.stored);
    }

    fn view(&self) -> &Stored {
        self.lag.first().unwrap_or(&self.stored)
    }

    fn seen(&self) -> Seen {
        let view = self.view();
        Seen {
            prefix: self.key.to_string(),
            poll: self.polled.clone().map(Ok),
            wanted: self.wanted.clone(),
            template: self.wanted.secrets.clone(),
            runs: view.jobs.values().cloned().collect(),
            pods: view.pods.clone(),
            published: view.published.clone(),
            ..Seen::default()
        }
    }
}

impl World {
    fn reconcile(&mut self, index: usize, is_reliable: bool) {
        let repo = &mut self.repos[index];
        let (plan, view) = (decide(&repo.seen(), &TIMING, self.now), repo.view().clone());
        self.writes += usize::from(plan.step != Step::Rest) + plan.delete.len();
        match plan.step {
            Step::Create(run) if repo.stored.jobs.contains_key(&run.sequence) => return,
            Step::Update(run) if repo.stored.jobs.get(&run.sequence) != view.jobs.get(&run.sequence) => return,
            Step::Create(run) | Step::Update(run) => {
                assert!(repo.stored.jobs.get(&run.sequence).is_none_or(Run::is_queued), "an admitted Job was edited");
                repo.change(|stored| drop(stored.jobs.insert(run.sequence, run)));
                if !is_reliable {
                    return;
                }
                // The reply goes into the cache.
                repo.lag.clear();
            }
            Step::Rest | Step::Abandon(_) => {}
        }
        for (sequence, _) in plan.delete {
            repo.change(|stored| drop(stored.jobs.remove(&sequence)));
        }
    }

    fn admit(&mut self) {
        let holders = |repo: &Repo| vec![repo.key.clone(); repo.view().pods.len()];
        let running: Vec<_> = self.repos.iter().flat_map(holders).collect();
        let waiting = self.repos.iter().filter_map(|repo| {
            let run = repo
                .view()
                .jobs
                .values()
                .next_back()
                .filter(|run| run.is_queued() && run.ticket.not_before <= Some(self.now))?;
            Some(Waiting {
                job: repo.key.sibling(&run.sequence.to_string()),
                repo: repo.key.clone(),
                priority: 0,
                queued_at: run.ticket.queued_at,
            })
        });
        let turns = |namespace: &str| {
            let own = self.repos.iter().filter(|repo| *repo.key.namespace == *namespace);
            own.flat_map(|repo| repo.view().jobs.values()).filter_map(|run| run.turn).max()
        };
        for chosen in admit(waiting.collect(), &running, self.limit, turns) {
            let (repo, sequence) =
                (self.repos.iter_mut().find(|repo| repo.key == chosen.repo).unwrap(), chosen.job.name.parse().unwrap());
            if repo.stored.jobs.get(&sequence) != repo.view().jobs.get(&sequence) {
                return;
            }
            self.writes += 1;
            let run = repo.stored.jobs.get_mut(&sequence).unwrap();
            (run.phase, run.turn) = (Phase::Starting { since: self.now, problem: None }, Some(self.now));
            repo.stored.pods.push(sequence);
            repo.lag.clear();
        }
    }

    /// Moves a pod on by one step.
    fn run_pod(&mut self, index: usize, succeeds: bool) {
        let (repo, now) = (&mut self.repos[index], self.now);
        let (Some(&sequence), commit) = (repo.stored.pods.first(), repo.wanted.commit.clone()) else { return };
        repo.change(|stored| match stored.jobs.get_mut(&sequence) {
            Some(run @ Run { phase: Phase::Starting { .. }, .. }) if succeeds => run.phase = Phase::Running,
            Some(Run { phase: Phase::Starting { .. }, .. }) => {}
            Some(run @ Run { phase: Phase::Running, .. }) => {
                run.phase = Phase::Ended { at: now, failure: Failure::transient(Reason::ContainerFailed, "") };
                stored.pods.remove(0);
                if succeeds {
                    assert!(
                        stored.published.as_ref().is_none_or(|old| old.sequence < sequence),
                        "an older Snapshot followed a newer one"
                    );
                    stored.published = Some(Published {
                        sequence,
                        ask: FetchRequest { commit, ..run.ticket.ask.clone() },
                        stands_for: None,
                        requested: run.ticket.ask.commit.clone(),
                        at: now,
                        failure: None,
                    });
                }
            }
            _ => drop(stored.pods.remove(0)),
        });
    }

    fn disturb(&mut self) {
        let (index, number, likely) = (self.rng.usize(..self.repos.len()), self.rng.u8(..4), self.rng.u8(..4) > 0);
        let repo = &mut self.repos[index];
        match self.rng.u8(..30) {
            // Few values, so that commits and sources come back.
            0..=2 => repo.wanted.commit = number.to_string(),
            3 => repo.wanted.source = number.to_string(),
            4 => repo.wanted.secrets = number.to_string(),
            5 => repo.wanted.force = number.into(),
            6 => repo.change(|stored| {
                stored.jobs.values_mut().next_back().into_iter().for_each(|run| run.phase = run::deleted());
            }),
            7 => self.repos.iter_mut().for_each(|restarted| (restarted.polled, restarted.lag) = (None, Vec::new())),
            8..=11 => repo.polled = Some(repo.wanted.commit.clone()),
            12..=15 => drop(repo.lag.drain(..repo.lag.len().min(number.into()))),
            16..=21 => self.reconcile(index, likely),
            22..=24 => self.admit(),
            _ => self.run_pod(index, likely),
        }
        self.tick(1);
    }

    fn tick(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        assert!(self.repos.iter().all(|repo| repo.stored.pods.len() <= 1), "a GitRepo has two Jobs running");
        assert!(
            self.repos.iter().map(|repo| repo.stored.pods.len()).sum::<usize>() <= self.limit,
            "the limit is broken"
        );
    }

    fn calm_round(&mut self) {
        for index in 0..self.repos.len() {
            self.run_pod(index, true);
            let repo = &mut self.repos[index];
            (repo.polled, repo.lag) = (Some(repo.wanted.commit.clone()), Vec::new());
            self.reconcile(index, true);
        }
        self.admit();
        self.tick(5);
    }
}

#[test]
fn every_run_keeps_the_limits_ends_on_the_newest_commit_and_then_rests() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let repo = |index: usize| Repo {
            key: Key::new(&(index % 2).to_string(), &index.to_string()),
            wanted: FetchRequest::default(),
            polled: None,
            stored: Stored::default(),
            lag: Vec::new(),
        };
        let mut world = World {
            limit: rng.usize(1..=3),
            repos: (0..rng.usize(1..=5)).map(repo).collect(),
            rng,
            now: Timestamp::UNIX_EPOCH,
            writes: 0,
        };
        (0..600).for_each(|_| world.disturb());
        (0..60).for_each(|_| world.calm_round());
        for repo in &world.repos {
            let ask = &repo.stored.published.as_ref().expect("it has published").ask;
            assert_eq!(
                FetchRequest { secrets: repo.wanted.secrets.clone(), ..ask.clone() },
                repo.wanted,
                "seed {seed}"
            );
            assert!(
                repo.stored.jobs.values().filter(|run| !matches!(run.phase, Phase::Gone(_))).count() <= 1,
                "seed {seed} leaves litter"
            );
        }
        let writes = world.writes;
        (0..20).for_each(|_| world.calm_round());
        assert_eq!(world.writes, writes, "seed {seed} does not rest");
    }
}
