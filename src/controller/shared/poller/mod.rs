//! Polls git servers, outside any reconcile. It writes no status; it wakes the gitjob reconciler.

mod groups;
mod member;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub use member::{Answer, Subscription};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::groups::{Groups, Question};
use super::settings::Settings;
use crate::api::Failure;
use crate::git::{self, Remote};
use crate::runtime::{Key, Next, Queue, TurnLimits, Turns, metrics};

/// A poll that takes longer does not keep other namespaces from its host.
const SLOW_POLL: Duration = Duration::from_secs(2);

pub struct Poller {
    groups: Mutex<Groups>,
    /// These bound the polls that are under way to each host.
    hosts: Mutex<HashMap<String, Arc<Turns>>>,
    poll_queue: Queue,
    gitjob_queue: Queue,
    timeout: Duration,
    polls_per_host: usize,
}

impl Poller {
    pub fn new(settings: &Settings, gitjob_queue: Queue) -> Self {
        Self {
            groups: Mutex::default(),
            hosts: Mutex::default(),
            // A poll has its own deadline, and may first wait long for its turn at a host.
            poll_queue: Queue::with_deadline("poller", Duration::from_hours(24)),
            gitjob_queue,
            timeout: Duration::from_secs(settings.poll_timeout_seconds.into()),
            polls_per_host: settings.polls_per_host.into(),
        }
    }

    pub async fn run(self: Arc<Self>) {
        self.poll_queue.clone().run(self, usize::MAX, CancellationToken::new(), Self::poll_group).await;
    }

    /// Says what to poll for a GitRepo, and returns what is known so far.
    pub fn subscribe(&self, repo: &Key, wanted: Subscription) -> Answer {
        let mut groups = self.groups.lock();
        if let Some(member) = groups.member_following(repo, &wanted.remote, &wanted.reference) {
            let must_poll = wanted.calls_for_poll_after(&member.subscription);
            member.subscription = wanted;
            if must_poll {
                self.request_poll(&mut groups, repo);
            }
        } else {
            groups.leave(repo);
            groups.join(repo, wanted);
            self.request_poll(&mut groups, repo);
        }
        groups.members[repo].answer()
    }

    pub fn unsubscribe(&self, repo: &Key) {
        self.groups.lock().leave(repo);
    }

    /// Polls now, and again shortly unless the ref turns out to be at one of the ids in `announced`.
    pub fn hint(&self, repo: &Key, announced: &str) {
        let mut groups = self.groups.lock();
        let Some(member) = groups.members.get_mut(repo) else { return };
        member.look_for(announced);
        self.request_poll(&mut groups, repo);
    }

    /// Returns the result of a poll that began after the spec got this generation, if there has been one.
    pub fn fresh_result(&self, repo: &Key, generation: Option<i64>) -> Option<Result<String, Failure>> {
        let groups = self.groups.lock();
        let member = groups.members.get(repo).filter(|member| member.subscription.generation == generation)?;
        let answer = member.answer();
        answer.result.filter(|_| answer.is_fresh)
    }

    pub fn remote_of(&self, repo: &Key) -> Option<Arc<Remote>> {
        Some(self.groups.lock().members.get(repo)?.subscription.remote.clone())
    }

    /// Returns how long ago this commit was first seen.
    pub fn age(&self, repo: &Key, commit: &str) -> Option<Duration> {
        self.groups.lock().members.get(repo)?.age_of(commit)
    }

    fn request_poll(&self, groups: &mut Groups, repo: &Key) {
        let Some(member) = groups.members.get_mut(repo) else { return };
        member.requests += 1;
        let group = &groups.by_remote[&member.subscription.remote];
        self.poll_queue.wake(group.key.clone());
    }

    async fn poll_group(self: Arc<Self>, group: Key) -> kube::Result<Next> {
        let remote = {
            let groups = self.groups.lock();
            let Some(remote) = groups.remotes.get(&group) else { return Ok(Next::Rest) };
            if let Some(wait) = groups.by_remote[remote].not_before.checked_duration_since(Instant::now()) {
                return Ok(Next::After(wait));
            }
            remote.clone()
        };
        let host = self.host_of(&remote);
        let namespace = self.groups.lock().namespace_of(&remote);
        let _turn = host.take(&namespace).await;
        let questions = self.groups.lock().due_questions(&remote);
        if questions.is_empty() {
            return Ok(Next::Rest);
        }
        Ok(self.answer(&remote, questions).await)
    }

    fn host_of(&self, remote: &Remote) -> Arc<Turns> {
        let limits = TurnLimits { slow_after: SLOW_POLL, ..TurnLimits::of_requests(self.polls_per_host) };
        let mut hosts = self.hosts.lock();
        // A host that no poll is under way to can be forgotten.
        hosts.retain(|_, host| Arc::strong_count(host) > 1);
        hosts.entry(remote.url.authority()).or_insert_with(|| Arc::new(Turns::new(limits))).clone()
    }

    /// Answers all the questions from one listing of the remote's refs, and returns when to poll again.
    async fn answer(&self, remote: &Arc<Remote>, questions: Vec<Question>) -> Next {
        let prefixes: BTreeSet<_> = questions.iter().flat_map(|question| question.reference.prefixes()).collect();
        let listing = git::list_refs(remote, &Vec::from_iter(prefixes), self.timeout).await;
        metrics::polled(listing.is_ok());

        let mut groups = self.groups.lock();
        let mut next = Next::Rest;
        for question in questions {
            let Some(member) = groups.asker_of(&question) else { continue };
            let found = match &listing {
                Ok(refs) => question.reference.pick(refs),
                Err(error) => Err(error.failure.clone()),
            };
            if let Ok(found) = &found {
                member.note_found(&found.commit);
                member.note_found(&found.object);
            }
            let is_news = member.record(found.map(|found| found.commit), question.requests, question.triggers);
            if is_news {
                self.gitjob_queue.wake(question.repo);
            }
            next = next.sooner(member.schedule_next_poll());
        }

        let Some(group) = groups.by_remote.get_mut(remote) else { return Next::Rest };
        if let Err(error) = &listing {
            return group.note_failure(error, next);
        }
        group.note_success();
        next
    }
}
