//! Polls git servers, outside any reconcile. It writes no status; it wakes the gitjob reconciler.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::api::Failure;
use crate::controller::Settings;
use crate::git::{self, Reference, Remote};
use crate::net;
use crate::runtime::retry::Backoff;
use crate::runtime::{Key, Next, Queue, metrics};

/// A webhook can arrive before the server shows its commit. These are the waits between further looks.
const LOOK_AGAIN: [Duration; 5] = [
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(8),
    Duration::from_secs(18),
];

#[derive(Clone, PartialEq)]
pub struct Subscription {
    pub remote: Arc<Remote>,
    pub reference: Reference,
    /// `None` when polling is off.
    pub interval: Option<Duration>,
    /// Each value that was not here before causes a poll.
    pub triggers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// The commit, once the remote has been asked.
    pub result: Option<Result<String, Failure>>,
    /// The poll began after the last trigger.
    pub fresh: bool,
}

struct Member {
    subscription: Subscription,
    result: Option<Result<String, Failure>>,
    /// When the result became what it is.
    since: Instant,
    /// Counts requests, and how many of them the result covers.
    asked: u64,
    answered: u64,
    /// The ids that a webhook announced, and how often they have been looked for.
    expected: Option<(String, usize)>,
}

/// The GitRepos with one URL and the same credentials.
struct Group {
    key: Key,
    members: BTreeSet<Key>,
    failures: u32,
    /// From `Retry-After`. Not even a webhook gets past it.
    not_before: Instant,
}

#[derive(Default)]
struct State {
    members: HashMap<Key, Member>,
    groups: HashMap<Arc<Remote>, Group>,
    remotes: HashMap<Key, Arc<Remote>>,
    hosts: HashMap<String, Arc<Semaphore>>,
    groups_made: u64,
}

pub struct Poller {
    state: Mutex<State>,
    polls: Queue,
    gitjobs: Queue,
    timeout: Duration,
    per_host: usize,
}

impl State {
    fn leave(&mut self, repo: &Key) {
        let Some(remote) = self.members.remove(repo).map(|member| member.subscription.remote) else { return };
        if self.groups.get_mut(&remote).is_some_and(|group| group.members.remove(repo) && group.members.is_empty()) {
            self.groups.remove(&remote).map(|group| self.remotes.remove(&group.key));
        }
    }

    fn join(&mut self, repo: &Key, subscription: Subscription) {
        let group = self.groups.entry(subscription.remote.clone()).or_insert_with(|| {
            self.groups_made += 1;
            let key = Key::new(&subscription.remote.url.host, &self.groups_made.to_string());
            self.remotes.insert(key.clone(), subscription.remote.clone());
            Group { key, members: BTreeSet::new(), failures: 0, not_before: Instant::now() }
        });
        group.members.insert(repo.clone());
        self.members.insert(
            repo.clone(),
            Member { subscription, result: None, since: Instant::now(), asked: 0, answered: 0, expected: None },
        );
    }

    fn ask(&mut self, repo: &Key, polls: &Queue) {
        if let Some(member) = self.members.get_mut(repo) {
            member.asked += 1;
            polls.wake(self.groups[&member.subscription.remote].key.clone());
        }
    }
}

impl Poller {
    pub fn new(settings: &Settings, gitjobs: Queue) -> Arc<Self> {
        let (timeout, per_host) =
            (Duration::from_secs(settings.poll_timeout_seconds.into()), settings.polls_per_host.into());
        // A poll has its own deadline, and may first wait long for its turn at a host.
        let polls = Queue::with_deadline("poller", Duration::from_hours(24));
        Arc::new(Self { state: Mutex::default(), polls, gitjobs, timeout, per_host })
    }

    pub async fn run(self: Arc<Self>) {
        self.polls.clone().run(self, usize::MAX, CancellationToken::new(), Self::poll).await;
    }

    /// Says what to poll for a GitRepo, and returns what is known so far.
    pub fn subscribe(&self, repo: &Key, wanted: Subscription) -> Answer {
        let mut state = self.state.lock();
        let same = |member: &&mut Member| {
            member.subscription.remote == wanted.remote && member.subscription.reference == wanted.reference
        };
        let must_ask = if let Some(member) = state.members.get_mut(repo).filter(same) {
            let old = std::mem::replace(&mut member.subscription, wanted);
            old.interval != member.subscription.interval
                || member.subscription.triggers.iter().any(|t| !old.triggers.contains(t))
        } else {
            state.leave(repo);
            state.join(repo, wanted);
            true
        };
        if must_ask {
            state.ask(repo, &self.polls);
        }
        let member = &state.members[repo];
        Answer { result: member.result.clone(), fresh: member.answered == member.asked }
    }

    pub fn unsubscribe(&self, repo: &Key) {
        self.state.lock().leave(repo);
    }

    /// Polls now, and again shortly unless the ref turns out to be at one of the ids in `announced`.
    pub fn hint(&self, repo: &Key, announced: &str) {
        let mut state = self.state.lock();
        let Some(member) = state.members.get_mut(repo) else { return };
        member.expected = announced.split(' ').any(git::is_commit_id).then(|| (announced.to_owned(), 0));
        state.ask(repo, &self.polls);
    }

    /// How long ago this commit was first seen.
    pub fn age(&self, repo: &Key, commit: &str) -> Option<Duration> {
        let state = self.state.lock();
        state
            .members
            .get(repo)
            .filter(|member| member.result == Some(Ok(commit.to_owned())))
            .map(|member| member.since.elapsed())
    }

    async fn poll(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        let (remote, host) = {
            let mut state = self.state.lock();
            let Some(remote) = state.remotes.get(&key).cloned() else { return Ok(Next::Rest) };
            if let Some(wait) = state.groups[&remote].not_before.checked_duration_since(Instant::now()) {
                return Ok(Next::After(wait));
            }
            state.hosts.retain(|_, host| Arc::strong_count(host) > 1);
            let host =
                state.hosts.entry(remote.url.authority()).or_insert_with(|| Arc::new(Semaphore::new(self.per_host)));
            (remote, host.clone())
        };
        let _turn = host.acquire().await;
        let due = self.due_members(&remote);
        if due.is_empty() {
            return Ok(Next::Rest);
        }
        let prefixes: BTreeSet<_> = due.iter().flat_map(|(_, reference, _)| reference.prefixes()).collect();
        let listed = git::list_refs(&remote, &Vec::from_iter(prefixes), self.timeout).await;
        metrics::polled(listed.is_ok());

        let (state, mut next) = (&mut *self.state.lock(), Next::Rest);
        for (repo, reference, asked) in due {
            let same = |member: &&mut Member| {
                member.subscription.remote == remote && member.subscription.reference == reference
            };
            let Some(member) = state.members.get_mut(&repo).filter(same) else { continue };
            let found = listed.as_ref().map_err(|error| error.failure.clone()).and_then(|refs| reference.pick(refs));
            member.expected.take_if(|(ids, _)| {
                found.as_ref().is_ok_and(|found| ids.contains(&found.commit) || ids.contains(&found.object))
            });
            if member.record(found.map(|found| found.commit), asked) {
                self.gitjobs.wake(repo);
            }
            next = next.sooner(member.next());
        }
        Ok(state.groups.get_mut(&remote).map_or(Next::Rest, |group| group.after(listed.err(), next)))
    }

    /// A GitRepo with polling off gets no answer that only its neighbours asked for.
    fn due_members(&self, remote: &Arc<Remote>) -> Vec<(Key, Reference, u64)> {
        let state = self.state.lock();
        let members = state
            .groups
            .get(remote)
            .into_iter()
            .flat_map(|group| &group.members)
            .map(|repo| (repo, &state.members[repo]));
        let is_due = |m: &Member| {
            m.subscription.interval.is_some()
                || m.answered < m.asked
                || m.expected.is_some()
                || matches!(m.result, Some(Err(_)))
        };
        members
            .filter(|(_, member)| is_due(member))
            .map(|(repo, m)| (repo.clone(), m.subscription.reference.clone(), m.asked))
            .collect()
    }
}

impl Member {
    /// Returns whether the reconciler has anything to learn.
    fn record(&mut self, result: Result<String, Failure>, asked: u64) -> bool {
        let changed = self.result.as_ref() != Some(&result);
        if changed {
            (self.result, self.since) = (Some(result), Instant::now());
        }
        (std::mem::replace(&mut self.answered, asked.min(self.asked)) != self.answered) || changed
    }

    fn next(&mut self) -> Next {
        let regular = self.subscription.interval.map(|interval| interval.mul_f64(1.0 + fastrand::f64() / 10.0));
        self.expected.take_if(|(_, looks)| *looks >= LOOK_AGAIN.len());
        let again = self.expected.as_mut().map(|(_, looks)| LOOK_AGAIN[std::mem::replace(looks, *looks + 1)]);
        regular.into_iter().chain(again).min().map_or(Next::Rest, Next::After)
    }
}

impl Group {
    fn after(&mut self, error: Option<net::Error>, regular: Next) -> Next {
        let Some(error) = error else {
            self.failures = 0;
            return regular;
        };
        self.failures += 1;
        self.not_before = Instant::now() + error.retry_after.unwrap_or_default();
        let longest = Duration::from_mins(5);
        let cap = if let Next::After(interval) = regular { (interval * 8).min(longest) } else { longest };
        Next::After(Backoff { first: Duration::from_secs(2), cap }.delay(self.failures, fastrand::u64(..)))
    }
}
