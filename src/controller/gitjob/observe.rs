//! Gathers what the decision needs.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;

use super::decide::Timing;
use super::memory::Memory;
use super::pod::pod_digest;
use super::polling::{Polling, SHORTEST_INTERVAL, last_known_poll, may_be_ahead_of};
use super::promotion::Following;
use super::runs::{idle_standby, read_runs, read_standby};
use super::secrets::Secrets;
use super::seen::{Published, Seen};
use crate::api::names::{CONTENT_KEY_SECRET, KUEUE_LABEL, run_prefix};
use crate::api::{Definition, Failure, GitRepo, Reason, Snapshot, duration};
use crate::controller::shared::caches::{Caches, sequence_after};
use crate::controller::shared::contents::ensure_key;
use crate::controller::shared::indexes::ByRepo;
use crate::controller::shared::policy::Rules;
use crate::controller::shared::poller::{Answer, Poller};
use crate::controller::shared::settings::Settings;
use crate::git::{Reference, Remote};
use crate::model::run::{FetchRequest, is_alive, job_of};
use crate::runtime::Key;

pub struct Observed {
    pub seen: Seen,
    /// The standby is among these.
    pub jobs: Vec<Arc<Job>>,
    pub highest_snapshot: Option<Arc<Snapshot>>,
    pub secrets: Secrets,
    /// The highest Snapshot's Contents that are there.
    pub stored_contents: Vec<String>,
    pub poll_is_fresh: bool,
    /// There is none while it cannot be polled.
    pub remote: Option<Arc<Remote>>,
    pub following: Option<Following>,
}

pub async fn observe(
    repo: &GitRepo,
    caches: &Caches,
    poller: &Poller,
    settings: &Settings,
    memory: &Memory,
) -> kube::Result<Observed> {
    let key = Key::of(repo);
    let content_key_id = match repo.spec.decryption {
        Some(_) => Some(ensure_key(&caches.secrets, repo).await?.id()),
        None => None,
    };
    let prefix = run_prefix(repo);
    let mut jobs = caches.jobs.find(&ByRepo(key.clone()));
    jobs.retain(|job| sequence_after(&prefix, &job.name_any()).is_some());
    let standby_job = idle_standby(repo, caches);
    let standby = standby_job.as_deref().and_then(|job| read_standby(job, caches));
    let runs = read_runs(repo, &jobs, caches, memory, &Timing::of(settings)).await?;
    jobs.extend(standby_job);
    let highest_snapshot = caches.snapshots_of(repo)?.pop();
    let highest = highest_snapshot.as_deref();
    let contents = check_contents(caches, highest, content_key_id).await?;
    let secrets = Secrets::of(repo, &caches.secrets);
    let violation = Rules::of(caches, &key.namespace)?.check_repo(&repo.spec);
    let following = Following::of(repo, caches, Timestamp::now())?;
    let promoted_commit = following
        .as_ref()
        .map(|following| following.wanted.as_ref().map(|wanted| wanted.commit.clone()).unwrap_or_default());
    // A follower polls only to show that the remote answers.
    let reference = promoted_commit.clone().map_or_else(|| Reference::of(&repo.spec.source()), Reference::Commit);
    let polling = Polling { repo, client: caches.client(), poller, memory };
    let answer = match &violation {
        Some(violation) => polling.stop(violation.clone()),
        None => polling.subscribe(reference, &secrets, highest).await?,
    };
    let poll = answer.result.clone().or_else(|| last_known_poll(repo));
    let mut live_pods = live_pods(caches, key, &prefix);
    live_pods.retain(|pod| standby.as_ref().is_none_or(|standby| standby.sequence != *pod));
    let seen = Seen {
        poll: poll.map(|result| result.map(|polled| promoted_commit.unwrap_or(polled))),
        obstacle: violation.or_else(|| secrets.missing.clone()).or_else(|| following.as_ref()?.obstacle()),
        wanted: wanted(repo, &secrets),
        template: pod_digest(repo, settings, &secrets),
        kueue: repo.labels().get(KUEUE_LABEL).cloned(),
        runs,
        standby,
        live_pods,
        published: highest.map(|snapshot| published(repo, snapshot, contents.loss, &answer)),
        next_lookup: highest.and_then(|snapshot| next_lookup(repo, snapshot)),
        sequence_in_force: sequence_in_force(repo, &prefix).max(repo.checkpoint().restored_up_to),
        prefix,
    };
    let poll_is_fresh = answer.is_fresh;
    let remote = poller.remote_of(&Key::of(repo));
    Ok(Observed {
        seen,
        jobs,
        highest_snapshot,
        secrets,
        stored_contents: contents.stored,
        poll_is_fresh,
        remote,
        following,
    })
}

fn wanted(repo: &GitRepo, secrets: &Secrets) -> FetchRequest {
    FetchRequest {
        commit: String::new(),
        source: repo.spec.source().digest(),
        force: repo.spec.force_sync_generation,
        secrets: secrets.versions.clone(),
    }
}

/// A reading has no inputs if something in it can change without a commit, or if it is older than inputs are.
fn next_lookup(repo: &GitRepo, highest: &Snapshot) -> Option<Timestamp> {
    let interval = duration(repo.spec.chart_polling_interval.as_deref()).filter(|interval| !interval.is_zero())?;
    let may_move = highest.spec.inputs.is_none() && highest.spec.error.is_none();
    let published_at = highest.creation_timestamp().filter(|_| may_move)?;
    published_at.0.checked_add(interval.max(SHORTEST_INTERVAL)).ok()
}

pub fn live_pods(caches: &Caches, repo: Key, prefix: &str) -> Vec<u64> {
    let pods = caches.pods.find(&ByRepo(repo));
    pods.iter().filter(|pod| is_alive(pod)).filter_map(|pod| sequence_after(prefix, job_of(pod))).collect()
}

fn sequence_in_force(repo: &GitRepo, prefix: &str) -> u64 {
    repo.status.as_ref().and_then(|status| sequence_after(prefix, &status.snapshot)).unwrap_or(0)
}

fn published(repo: &GitRepo, snapshot: &Snapshot, content_loss: Option<Failure>, poll: &Answer) -> Published {
    let spec = &snapshot.spec;
    Published {
        sequence: snapshot.sequence(),
        read: FetchRequest {
            commit: spec.commit.clone(),
            source: spec.source.clone(),
            force: spec.force_sync_generation,
            secrets: spec.secrets.clone(),
        },
        requested_commit: spec.requested_commit.clone(),
        may_be_ahead_of_poll: may_be_ahead_of(snapshot, poll),
        at: snapshot.creation_timestamp().map(|time| time.0).unwrap_or_default(),
        may_lack_a_key: snapshot.definitions().any(Definition::has_undecrypted),
        failure: content_loss.or_else(|| snapshot.failure(&repo.spec)),
    }
}

/// Which of a Snapshot's Contents are there.
#[derive(Default)]
struct ContentCheck {
    stored: Vec<String>,
    loss: Option<Failure>,
}

async fn check_contents(
    caches: &Caches,
    snapshot: Option<&Snapshot>,
    key_id: Option<String>,
) -> kube::Result<ContentCheck> {
    let mut check = ContentCheck::default();
    let Some(snapshot) = snapshot else { return Ok(check) };
    let sealed_with = &snapshot.spec.content_key_id;
    if !sealed_with.is_empty() && key_id.is_some_and(|current| current != *sealed_with) {
        let message =
            format!("the Secret {CONTENT_KEY_SECRET} has another key, and a new Job will seal the Contents with it");
        check.loss = Some(Failure::transient(Reason::ContentKeyLost, message));
    }
    let names: Vec<_> = snapshot.contents().cloned().collect();
    for name in names {
        let key = Key::of(snapshot).sibling(&name);
        if caches.contents.get(&key).is_some() || caches.contents.fetch(&key).await?.is_some() {
            check.stored.push(name);
        } else {
            let message = format!("Content {name} is missing, and a new Job will rebuild it");
            check.loss = Some(Failure::transient(Reason::ContentLost, message));
        }
    }
    Ok(check)
}
