//! Which GitRepos share a poll.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::member::{Member, Subscription};
use crate::git::{Reference, Remote};
use crate::net;
use crate::runtime::retry::Backoff;
use crate::runtime::{Key, Next};

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);

/// The GitRepos with one URL and the same credentials.
pub struct Group {
    /// The group's key in the poller's queue.
    pub key: Key,
    /// The time that `Retry-After` gave. Not even a webhook gets past it.
    pub not_before: Instant,
    repos: BTreeSet<Key>,
    failures: u32,
}

impl Group {
    pub fn note_success(&mut self) {
        self.failures = 0;
    }

    /// Returns when to poll again. `regular` is when that would have been without the failure.
    pub fn note_failure(&mut self, error: &net::Error, regular: Next) -> Next {
        self.failures += 1;
        self.not_before = Instant::now() + error.retry_after.unwrap_or_default();
        let cap = match regular {
            Next::After(interval) => (interval * 8).min(LONGEST_BACKOFF),
            Next::Rest => LONGEST_BACKOFF,
        };
        Next::After(Backoff { first: FIRST_BACKOFF, cap }.delay(self.failures, fastrand::u64(..)))
    }
}

/// What one GitRepo wanted to know when a poll began.
pub struct Question {
    pub repo: Key,
    pub member_number: u64,
    pub reference: Reference,
    /// How many polls it had requested by then.
    pub requests: u64,
    /// The triggers that it had by then.
    pub triggers: Vec<String>,
}

#[derive(Default)]
pub struct Groups {
    pub members: HashMap<Key, Member>,
    pub by_remote: HashMap<Arc<Remote>, Group>,
    /// The remote of each group, by the group's key.
    pub remotes: HashMap<Key, Arc<Remote>>,
    /// The number in the newest group's key.
    last_group_number: u64,
    last_member_number: u64,
}

impl Groups {
    pub fn join(&mut self, repo: &Key, subscription: Subscription) {
        let remote = &subscription.remote;
        if !self.by_remote.contains_key(remote) {
            self.add_group(remote);
        }
        if let Some(group) = self.by_remote.get_mut(remote) {
            group.repos.insert(repo.clone());
        }
        self.last_member_number += 1;
        self.members.insert(repo.clone(), Member::new(self.last_member_number, subscription));
    }

    fn add_group(&mut self, remote: &Arc<Remote>) {
        self.last_group_number += 1;
        let key = Key::new(&remote.url.host, &self.last_group_number.to_string());
        self.remotes.insert(key.clone(), remote.clone());
        let group = Group { key, not_before: Instant::now(), repos: BTreeSet::new(), failures: 0 };
        self.by_remote.insert(remote.clone(), group);
    }

    pub fn leave(&mut self, repo: &Key) {
        let Some(member) = self.members.remove(repo) else { return };
        let remote = member.subscription.remote;
        let Some(group) = self.by_remote.get_mut(&remote) else { return };
        group.repos.remove(repo);
        if group.repos.is_empty() {
            self.remotes.remove(&group.key);
            self.by_remote.remove(&remote);
        }
    }

    /// Returns a GitRepo's member, unless that follows another ref or remote.
    pub fn member_following(&mut self, repo: &Key, remote: &Arc<Remote>, reference: &Reference) -> Option<&mut Member> {
        self.members.get_mut(repo).filter(|member| member.follows(remote, reference))
    }

    /// Returns the member that asked. If its GitRepo has left and joined again since, the answer is too old for it.
    pub fn asker_of(&mut self, question: &Question) -> Option<&mut Member> {
        self.members.get_mut(&question.repo).filter(|member| member.number == question.member_number)
    }

    /// The namespace whose turn a poll takes. If several share it, that is the first.
    pub fn namespace_of(&self, remote: &Arc<Remote>) -> Arc<str> {
        let first = self.by_remote.get(remote).and_then(|group| group.repos.first());
        first.map(|repo| repo.namespace.clone()).unwrap_or_default()
    }

    pub fn due_questions(&self, remote: &Arc<Remote>) -> Vec<Question> {
        let Some(group) = self.by_remote.get(remote) else { return Vec::new() };
        let mut questions = Vec::new();
        for repo in &group.repos {
            let member = &self.members[repo];
            if member.is_due() {
                questions.push(Question {
                    repo: repo.clone(),
                    member_number: member.number,
                    reference: member.subscription.reference.clone(),
                    requests: member.requests,
                    triggers: member.subscription.triggers.clone(),
                });
            }
        }
        questions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::GitRepoSpec;
    use crate::git::Credentials;

    fn subscription(triggers: &[&str]) -> Subscription {
        let spec = GitRepoSpec { repo: "https://git.example/app".into(), ..GitRepoSpec::default() };
        Subscription {
            remote: Arc::new(Remote::new(&spec.source(), Credentials::default()).unwrap()),
            reference: Reference::Branch("main".into()),
            interval: None,
            generation: Some(1),
            triggers: triggers.iter().map(ToString::to_string).collect(),
        }
    }

    fn join_and_ask(groups: &mut Groups, subscription: Subscription) -> Question {
        let repo = Key::new("team", "app");
        let remote = subscription.remote.clone();
        groups.join(&repo, subscription);
        groups.members.get_mut(&repo).unwrap().requests += 1;
        groups.due_questions(&remote).remove(0)
    }

    #[test]
    fn an_answer_covers_the_triggers_that_came_before_its_poll_and_no_later_one() {
        let mut groups = Groups::default();
        let question = join_and_ask(&mut groups, subscription(&["snapshot"]));
        let member = groups.asker_of(&question).unwrap();
        member.subscription = subscription(&["snapshot", "webhook"]);
        member.requests += 1;

        assert!(member.record(Ok("a".into()), question.requests, question.triggers));
        assert_eq!(member.answer().answered_triggers, ["snapshot"]);
        assert!(!member.answer().is_fresh);
        assert!(member.is_due());
    }

    #[test]
    fn a_gitrepo_that_has_joined_again_gets_no_answer_to_what_it_asked_before() {
        let mut groups = Groups::default();
        let earlier = join_and_ask(&mut groups, subscription(&[]));
        groups.leave(&earlier.repo);
        let later = join_and_ask(&mut groups, subscription(&["snapshot"]));

        assert!(groups.asker_of(&earlier).is_none());
        assert!(groups.asker_of(&later).is_some());
    }
}
