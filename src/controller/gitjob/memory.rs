//! What the gitjob reconciler knows and the cluster does not show.

use std::collections::HashMap;

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use parking_lot::Mutex;

use crate::api::names::run_name;
use crate::api::{Failure, GitRepo};
use crate::controller::shared::indexes::repo_of;
use crate::git::Credentials;
use crate::model::run::{Phase, Run};
use crate::runtime::Key;

/// The credentials in a git Secret, or what is wrong with it.
pub type Login = Result<Credentials, Failure>;

struct DeletedJob {
    name: String,
    run: Run,
}

struct KnownLogin {
    /// The version of the Secrets that it came from.
    version: String,
    login: Login,
}

/// Each map has one entry for a GitRepo. Losing them costs one early retry and one read of a Secret.
#[derive(Default)]
pub struct Memory {
    /// The Job that was deleted last.
    deleted_jobs: Mutex<HashMap<Key, DeletedJob>>,
    logins: Mutex<HashMap<Key, KnownLogin>>,
    /// The last request that was passed on to the poller.
    poll_requests: Mutex<HashMap<Key, String>>,
}

impl Memory {
    pub fn note_deleted(&self, job: &Job) {
        let Some(run) = Run::of(job, None) else { return };
        let repo = repo_of(job);
        let name = job.name_any();
        let mut deleted_jobs = self.deleted_jobs.lock();
        // A Job that was abandoned is here already, with the reason for that.
        if deleted_jobs.get(&repo).is_none_or(|known| known.name != name) {
            deleted_jobs.insert(repo, DeletedJob { name, run: Run { phase: Phase::deleted(), ..run } });
        }
    }

    pub fn note_abandoned(&self, repo: &GitRepo, run: Run) {
        let name = run_name(repo, run.sequence);
        self.deleted_jobs.lock().insert(Key::of(repo), DeletedJob { name, run });
    }

    pub fn last_deleted(&self, repo: &GitRepo) -> Option<Run> {
        let deleted_jobs = self.deleted_jobs.lock();
        let DeletedJob { name, run } = deleted_jobs.get(&Key::of(repo))?;
        // The Job may have belonged to an earlier GitRepo of the same name.
        (*name == run_name(repo, run.sequence)).then(|| run.clone())
    }

    pub fn login(&self, repo: &Key, version: &str) -> Option<Login> {
        let logins = self.logins.lock();
        let known = logins.get(repo)?;
        (known.version == version).then(|| known.login.clone())
    }

    pub fn note_login(&self, repo: &Key, version: String, login: Login) {
        self.logins.lock().insert(repo.clone(), KnownLogin { version, login });
    }

    pub fn has_passed_on(&self, repo: &Key, poll_request: &str) -> bool {
        self.poll_requests.lock().get(repo).is_some_and(|last| last == poll_request)
    }

    pub fn note_passed_on(&self, repo: &Key, poll_request: &str) {
        self.poll_requests.lock().insert(repo.clone(), poll_request.to_owned());
    }

    pub fn forget(&self, repo: &Key) {
        self.deleted_jobs.lock().remove(repo);
        self.logins.lock().remove(repo);
        self.poll_requests.lock().remove(repo);
    }
}
