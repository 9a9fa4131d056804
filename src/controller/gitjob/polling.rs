//! Keeps a GitRepo's subscription with the poller up to date.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use super::memory::{Login, Memory};
use super::secrets::Secrets;
use crate::api::condition::{self, GIT_POLLING};
use crate::api::names::POLL_ANNOTATION;
use crate::api::{Failure, GitRepo, GitRepoSpec, Reason, Snapshot, duration};
use crate::controller::shared::poller::{Answer, Poller, Subscription};
use crate::git::{Credentials, Reference, Remote};
use crate::manifest::secret_data;
use crate::runtime::Key;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
pub const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub struct Polling<'a> {
    pub repo: &'a GitRepo,
    pub client: &'a Client,
    pub poller: &'a Poller,
    pub memory: &'a Memory,
}

impl Polling<'_> {
    /// Tells the poller what to poll, and returns what it knows so far.
    pub async fn subscribe(
        &self,
        reference: Reference,
        secrets: &Secrets,
        highest: Option<&Snapshot>,
    ) -> kube::Result<Answer> {
        let key = Key::of(self.repo);
        let source = self.repo.spec.source();
        let login = self.login(&key, secrets).await?;
        let remote = match login.and_then(|credentials| Remote::new(&source, credentials)) {
            Ok(remote) => remote,
            Err(failure) => return Ok(self.stop(failure)),
        };
        let subscription = Subscription {
            remote: Arc::new(remote),
            reference,
            interval: interval(&self.repo.spec),
            generation: self.repo.metadata.generation,
            triggers: triggers(self.repo, secrets, highest),
        };
        let answer = self.poller.subscribe(&key, subscription);
        self.pass_on_webhook(&key);
        Ok(answer)
    }

    /// Ends the polling, and returns the reason as the answer.
    pub fn stop(&self, why: Failure) -> Answer {
        self.poller.unsubscribe(&Key::of(self.repo));
        Answer { result: Some(Err(why)), is_fresh: true, answered_triggers: Vec::new() }
    }

    /// When another replica takes a webhook, its request lists the announced commits after a space.
    fn pass_on_webhook(&self, key: &Key) {
        let Some(request) = self.repo.annotations().get(POLL_ANNOTATION) else { return };
        if request.contains(' ') && !self.memory.has_passed_on(key, request) {
            self.memory.note_passed_on(key, request);
            self.poller.hint(key, request);
        }
    }

    async fn login(&self, key: &Key, secrets: &Secrets) -> kube::Result<Login> {
        let name = &secrets.git;
        if name.is_empty() {
            return Ok(Ok(Credentials::default()));
        }
        let version = format!("{name} {}", secrets.versions);
        if let Some(known) = self.memory.login(key, &version) {
            return Ok(known);
        }
        let api = Api::<Secret>::namespaced(self.client.clone(), &key.namespace);
        let Some(secret) = api.get_opt(name).await? else {
            let message = format!("the git Secret {name} does not exist");
            return Ok(Err(Failure::transient(Reason::SecretNotFound, message)));
        };
        let login = Credentials::from_secret(&secret_data(secret));
        self.memory.note_login(key, version, login.clone());
        Ok(login)
    }
}

fn interval(spec: &GitRepoSpec) -> Option<Duration> {
    if spec.disable_polling {
        return None;
    }
    let wanted = duration(spec.polling_interval.as_deref()).unwrap_or(DEFAULT_INTERVAL);
    Some(wanted.max(SHORTEST_INTERVAL))
}

/// A poll follows an edit of the GitRepo or its Secrets, a Job that found the ref moved, and a request.
fn triggers(repo: &GitRepo, secrets: &Secrets, highest: Option<&Snapshot>) -> Vec<String> {
    let mut triggers = vec![format!("{:?} {:?} {}", repo.uid(), repo.metadata.generation, secrets.versions)];
    triggers.extend(highest.and_then(trigger_of));
    if let Some(request) = repo.annotations().get(POLL_ANNOTATION) {
        triggers.push(format!("request {request}"));
    }
    triggers
}

/// A Snapshot causes a poll if its Job found the ref moved.
fn trigger_of(snapshot: &Snapshot) -> Option<String> {
    (snapshot.spec.commit != snapshot.spec.requested_commit).then(|| snapshot.name_any())
}

/// Whether this Snapshot's Job found the ref moved, and the answer is of a poll that may have come before that.
pub fn may_be_ahead_of(snapshot: &Snapshot, poll: &Answer) -> bool {
    trigger_of(snapshot).is_some_and(|trigger| !poll.answered_triggers.contains(&trigger))
}

/// After a restart, what status says holds until the first poll, so that starting writes nothing.
pub fn last_known_poll(repo: &GitRepo) -> Option<Result<String, Failure>> {
    let polling = condition::current(repo.conditions(), GIT_POLLING, repo.metadata.generation)?;
    let has_succeeded = polling.status?;
    if has_succeeded {
        Some(Ok(repo.status.as_ref()?.commit.clone()))
    } else {
        Some(Err(Failure::transient(polling.reason, polling.message)))
    }
}
