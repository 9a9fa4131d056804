//! Gathers what the decision needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Secret};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;

use super::decide::{LOOK_AT_POD, Published, Seen, Timing};
use super::secrets::Secrets;
use super::template;
use crate::api::condition::{self, GIT_POLLING};
use crate::api::names::{KUEUE_LABEL, POLL_ANNOTATION, run_name, run_prefix, split_run_name};
use crate::api::{Failure, GitRepo, Reason, Snapshot, duration};
use crate::controller::context::Context;
use crate::controller::shared::indexes::{ByRepo, repo_of};
use crate::controller::shared::policy::Rules;
use crate::controller::shared::poller::{Answer, Subscription};
use crate::git::{Credentials, Reference, Remote};
use crate::model::run::{self, FetchRequest, Phase, Run};
use crate::runtime::Key;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
const SLOW_POD: Duration = Duration::from_secs(20);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

type Login = Result<Credentials, Failure>;

/// What the cluster does not show. Losing it costs one early retry and one read of a Secret.
#[derive(Default)]
pub struct Memory {
    /// Each GitRepo's last deleted Job, with its name.
    deleted_jobs: Mutex<HashMap<Key, (String, Run)>>,
    /// With the version of the Secrets that they came from.
    credentials: Mutex<HashMap<Key, (String, Login)>>,
    /// The last request that was passed on to the poller.
    requests: Mutex<HashMap<Key, String>>,
    /// Jobs whose admission may or may not have been stored.
    pub(super) unconfirmed_admissions: Mutex<Vec<Key>>,
}

impl Memory {
    pub fn note_deleted(&self, job: &Job) {
        let Some(run) = Run::of(job, None) else { return };
        let mut deleted_jobs = self.deleted_jobs.lock();
        if deleted_jobs.get(&repo_of(job)).is_none_or(|(name, _)| *name != job.name_any()) {
            deleted_jobs.insert(repo_of(job), (job.name_any(), Run { phase: run::deleted(), ..run }));
        }
    }

    pub(super) fn bury(&self, repo: &GitRepo, run: Run) {
        self.deleted_jobs.lock().insert(Key::of(repo), (run_name(repo, run.sequence), run));
    }

    pub(super) fn forget(&self, repo: &Key) {
        self.deleted_jobs.lock().remove(repo);
        self.credentials.lock().remove(repo);
        self.requests.lock().remove(repo);
    }
}

pub struct Observed {
    pub seen: Seen,
    pub jobs: Vec<Arc<Job>>,
    pub highest: Option<Arc<Snapshot>>,
    pub secrets: Secrets,
    /// The highest Snapshot's Contents that are there.
    pub stored: Vec<String>,
    pub poll_is_fresh: bool,
}

pub async fn observe(repo: &GitRepo, context: &Context) -> kube::Result<Observed> {
    let (key, prefix) = (Key::of(repo), run_prefix(repo));
    let own = |name: &str| split_run_name(name).filter(|(start, _)| *start == prefix).map(|(_, sequence)| sequence);
    let jobs: Vec<_> =
        context.jobs.find(&ByRepo(key.clone())).into_iter().filter(|job| own(&job.name_any()).is_some()).collect();
    let runs = runs(repo, context, &jobs).await?;
    let highest = context.snapshots_of(repo)?.pop();
    let (stored, lost) = contents(context, highest.as_deref()).await?;
    let secrets = Secrets::of(repo, context);
    let violation = Rules::of(context, &key.namespace)?.check_repo(&repo.spec);
    let answer = poll(repo, context, &secrets, highest.as_deref(), violation.clone()).await?;
    let published = highest.as_ref().map(|snapshot| {
        let spec = &snapshot.spec;
        Published {
            sequence: snapshot.sequence(),
            ask: FetchRequest {
                commit: spec.commit.clone(),
                source: spec.source.clone(),
                force: spec.force_sync_generation,
                secrets: spec.secrets.clone(),
            },
            requested: spec.requested_commit.clone(),
            stands_for: (!answer.is_fresh).then(|| spec.requested_commit.clone()),
            at: snapshot.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            failure: lost.or_else(|| snapshot.failure(&repo.spec)),
        }
    });
    let seen = Seen {
        poll: answer.result.or_else(|| last_known_poll(repo)),
        obstacle: violation.or(secrets.missing.clone()),
        wanted: FetchRequest {
            commit: String::new(),
            source: repo.spec.source().digest(),
            force: repo.spec.force_sync_generation,
            secrets: secrets.versions.clone(),
        },
        template: crate::api::digest(&template::pod_spec(&context.settings, &secrets)),
        kueue: repo.labels().get(KUEUE_LABEL).cloned(),
        runs,
        pods: context
            .pods
            .find(&ByRepo(key.clone()))
            .iter()
            .filter(|pod| run::is_alive(pod))
            .filter_map(|pod| own(run::job_of(pod)))
            .collect(),
        published,
        floor: repo.status.as_ref().and_then(|status| own(&status.snapshot)).unwrap_or(0),
        prefix,
    };
    Ok(Observed { seen, jobs, highest, secrets, stored, poll_is_fresh: answer.is_fresh })
}

async fn runs(repo: &GitRepo, context: &Context, jobs: &[Arc<Job>]) -> kube::Result<Vec<Run>> {
    let (key, pods) = (Key::of(repo), context.pods.find(&ByRepo(Key::of(repo))));
    let pod_of =
        |name: &str| pods.iter().filter(|pod| run::job_of(pod) == name).max_by_key(|pod| pod.creation_timestamp());
    let mut runs: Vec<_> =
        jobs.iter().filter_map(|job| Run::of(job, pod_of(&job.name_any()).map(|pod| &**pod))).collect();
    runs.sort_by_key(|run| run.sequence);
    if let Some((name, grave)) = context.job_memory.deleted_jobs.lock().get(&key)
        && *name == run_name(repo, grave.sequence)
        && runs.last().is_none_or(|run| run.sequence < grave.sequence)
    {
        runs.push(grave.clone());
    }
    let Some(last) = runs.last_mut() else { return Ok(runs) };
    let name = run_name(repo, last.sequence);
    // Listing Events reads all of a namespace's, and on a busy cluster many pods are merely slow.
    let slow = SLOW_POD.min(Timing::of(&context.settings).start_timeout / 2);
    let patience = if pod_of(&name).is_some() { slow } else { LOOK_AT_POD };
    match &mut last.phase {
        _ if context.snapshots.get(&key.sibling(&name)).is_some() => {}
        // The Snapshot comes by another watch, which may be behind.
        Phase::Ended { .. } | Phase::Gone(_) => drop(context.snapshots.fetch(&key.sibling(&name)).await?),
        Phase::Starting { since, problem: problem @ None } if *since + patience <= Timestamp::now() => {
            *problem = warning_about(context, &key.sibling(&pod_of(&name).map_or(name, |pod| pod.name_any()))).await;
        }
        _ => {}
    }
    Ok(runs)
}

/// A pod that cannot be created, or whose volume cannot be mounted, is explained only by an Event.
async fn warning_about(context: &Context, object: &Key) -> Option<Failure> {
    let params = ListParams::default().fields(&format!("involvedObject.name={},type=Warning", object.name));
    let events = Api::<Event>::namespaced(context.client.clone(), &object.namespace).list(&params).await.ok()?;
    let event =
        events.into_iter().find(|event| event.reason.as_ref().is_some_and(|reason| reason.starts_with("Failed")))?;
    Some(Failure::transient(event.reason?.into(), event.message?))
}

async fn contents(context: &Context, snapshot: Option<&Snapshot>) -> kube::Result<(Vec<String>, Option<Failure>)> {
    let (mut stored, mut lost) = (Vec::new(), None);
    let keys: Vec<_> = snapshot
        .map(|snapshot| snapshot.contents().map(|name| Key::of(snapshot).sibling(name)).collect())
        .unwrap_or_default();
    for key in keys {
        let name = key.name.to_string();
        if context.contents.get(&key).is_some() || context.contents.fetch(&key).await?.is_some() {
            stored.push(name);
        } else {
            lost = Some(Failure::transient(
                Reason::ContentLost,
                format!("Content {name} is missing, and a new Job will rebuild it"),
            ));
        }
    }
    Ok((stored, lost))
}

async fn poll(
    repo: &GitRepo,
    context: &Context,
    secrets: &Secrets,
    highest: Option<&Snapshot>,
    refusal: Option<Failure>,
) -> kube::Result<Answer> {
    let (key, source) = (Key::of(repo), repo.spec.source());
    let credentials =
        if let Some(refusal) = refusal { Err(refusal) } else { credentials(&key, context, secrets).await? };
    let remote = match credentials.and_then(|credentials| Remote::new(&source, credentials)) {
        Ok(remote) => Arc::new(remote),
        Err(failure) => {
            context.poller.unsubscribe(&key);
            return Ok(Answer { result: Some(Err(failure)), is_fresh: true });
        }
    };
    let interval = duration(repo.spec.polling_interval.as_deref()).unwrap_or(DEFAULT_INTERVAL).max(SHORTEST_INTERVAL);
    let moved =
        highest.filter(|snapshot| snapshot.spec.commit != snapshot.spec.requested_commit).map(ResourceExt::name_any);
    let request = repo.annotations().get(POLL_ANNOTATION);
    let edit = format!("{:?} {:?} {}", repo.uid(), repo.metadata.generation, secrets.versions);
    let triggers = [edit].into_iter().chain(moved).chain(request.map(|request| format!("request {request}"))).collect();
    let subscription = Subscription {
        remote,
        reference: Reference::of(&source),
        interval: (!repo.spec.disable_polling).then_some(interval),
        triggers,
    };
    let answer = context.poller.subscribe(&key, subscription);
    if let Some(request) = request.filter(|request| request.contains(' '))
        && context.job_memory.requests.lock().insert(key.clone(), request.clone()).as_ref() != Some(request)
    {
        // Another replica took a webhook, and lists the commits that it announced.
        context.poller.hint(&key, request);
    }
    Ok(answer)
}

async fn credentials(repo: &Key, context: &Context, secrets: &Secrets) -> kube::Result<Login> {
    if secrets.git.is_empty() {
        return Ok(Ok(Credentials::default()));
    }
    let version = format!("{} {}", secrets.git, secrets.versions);
    if let Some((_, known)) = context.job_memory.credentials.lock().get(repo).filter(|(known, _)| *known == version) {
        return Ok(known.clone());
    }
    let Some(secret) = Api::<Secret>::namespaced(context.client.clone(), &repo.namespace).get_opt(&secrets.git).await?
    else {
        return Ok(Err(Failure::transient(
            Reason::SecretNotFound,
            format!("the git Secret {} does not exist", secrets.git),
        )));
    };
    let credentials = Credentials::from_secret(&crate::manifest::secret_data(secret));
    context.job_memory.credentials.lock().insert(repo.clone(), (version, credentials.clone()));
    Ok(credentials)
}

/// After a restart, what status says holds until the first poll, so that starting writes nothing.
fn last_known_poll(repo: &GitRepo) -> Option<Result<String, Failure>> {
    let verdict = condition::current(repo.conditions(), GIT_POLLING, repo.metadata.generation)?;
    Some(if verdict.status? {
        Ok(repo.status.as_ref()?.commit.clone())
    } else {
        Err(Failure::transient(verdict.reason.clone(), &verdict.message))
    })
}
