//! The hub's Jobs. A standby lacks its GitRepo's label until it is woken, so it takes two watches to see them all.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::api::DeleteParams;

use super::indexes::{ByRepo, Idle, Unfinished};
use crate::api::names::{GITREPO_LABEL, STANDBY_LABEL};
use crate::model::run::{is_asleep, is_idle};
use crate::runtime::{Cache, Index, Indexer, Key, Watch, Watches};

/// The Jobs, without their pod templates. Only `idle_standbys` gives those that have no commit.
#[derive(Clone)]
pub struct Jobs {
    pub labelled: Cache<Job>,
    /// A standby stays here when it is woken, so that it is never missing from both.
    pub standbys: Cache<Job>,
}

impl Jobs {
    pub fn start(watches: &mut Watches) -> Self {
        let watch = |labels| {
            let indexes = vec![Indexer::of::<ByRepo>(), Indexer::of::<Unfinished>(), Indexer::of::<Idle>()];
            Watch { labels, slim: slim_job, indexes, ..Watch::default() }
        };
        Self { labelled: watches.start(watch(GITREPO_LABEL)), standbys: watches.start(watch(STANDBY_LABEL)) }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Job>> {
        self.labelled.get(key).or_else(|| self.standbys.get(key).filter(|job| !is_idle(job)))
    }

    pub fn find(&self, term: &impl Index<Job>) -> Vec<Arc<Job>> {
        self.gather(|cache| cache.find(term))
    }

    pub fn with_prefix(&self, namespace: &str, prefix: &str) -> Vec<Arc<Job>> {
        self.gather(|cache| cache.with_prefix(namespace, prefix))
    }

    pub fn all(&self) -> Vec<Arc<Job>> {
        self.gather(Cache::all)
    }

    pub fn idle_standbys(&self) -> Vec<Arc<Job>> {
        let mut idle = self.standbys.find(&Idle);
        idle.retain(|job| self.labelled.get(&Key::of(&**job)).is_none());
        idle
    }

    /// Returns the cache to write through. A reply must not go into one whose watch would never tell of its end.
    pub fn cache_of(&self, job: &Job) -> &Cache<Job> {
        if is_asleep(job) { &self.standbys } else { &self.labelled }
    }

    pub async fn delete(&self, job: &Job, params: DeleteParams) -> kube::Result<()> {
        let cache = self.cache_of(job);
        cache.delete(job, params).await?;
        if cache.get(&Key::of(job)).is_none() {
            self.standbys.remember_deletion(job);
        }
        Ok(())
    }

    fn gather(&self, look: impl Fn(&Cache<Job>) -> Vec<Arc<Job>>) -> Vec<Arc<Job>> {
        let mut jobs = look(&self.labelled);
        let is_only_there = |job: &Arc<Job>| !is_idle(job) && self.labelled.get(&Key::of(&**job)).is_none();
        jobs.extend(look(&self.standbys).into_iter().filter(is_only_there));
        jobs
    }
}

fn slim_job(job: &mut Job) {
    if let Some(spec) = &mut job.spec {
        spec.template = PodTemplateSpec::default();
    }
}
