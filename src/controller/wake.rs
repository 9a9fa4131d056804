//! Which change wakes which controller.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::shared::indexes::{ByRepo, DependantsIn, OnCluster, repo_of, repo_of_deployment};
use super::{Context, cluster, gitjob};
use crate::api::condition::{self, Condition, FETCHED, REACHABLE, READY, STALLED};
use crate::api::{BundleDeployment, GitRepo, State};
use crate::model::run::{has_ended, is_alive};
use crate::model::state::{state_of, verdict_of};
use crate::runtime::{Cache, Key, Kind};

/// Sums and clean-ups can wait, so that many changes share one write.
const LEISURE: Duration = Duration::from_secs(1);
/// A state that is only passed through often ends within this, and then costs no write.
const MOMENT: Duration = Duration::from_millis(250);
/// Keeps the two writers of a GitRepo's status from meeting, and lets the deploy go first.
const BEAT: Duration = Duration::from_millis(100);
/// How long to gather agents' reports, for each BundleDeployment that a GitRepo has.
const GATHER_EACH: Duration = Duration::from_millis(3);
const GATHER_MOST: Duration = Duration::from_secs(3);
/// There are many Clusters, and a rollout changes the sum of each many times.
const GATHER_CLUSTER_MOST: Duration = Duration::from_secs(15);

type Handler<K> = fn(&Context, Option<&K>, &K, bool);

/// The handler gets the old object, the latest one, and whether it still exists. What is there counts as new.
fn on<K: Kind>(context: &Arc<Context>, cache: &Cache<K>, handler: Handler<K>) {
    cache.all().iter().for_each(|object| handler(context, None, object, true));
    let context = Arc::downgrade(context);
    cache.subscribe(move |old, new| {
        if let (Some(context), Some(latest)) = (context.upgrade(), new.or(old)) {
            handler(&context, old, latest, new.is_some());
        }
    });
}

fn holds(conditions: &[Condition], kind: &str) -> Option<bool> {
    condition::find(conditions, kind).map(|found| found.status == "True")
}

impl Context {
    fn wake_repo(&self, key: &Key) {
        for queue in [&self.queues.gitjob, &self.queues.gitrepo, &self.queues.bundle] {
            queue.wake(key.clone());
        }
    }

    fn wake_namespace(&self, namespace: &str) {
        self.repos.in_namespace(namespace).iter().for_each(|repo| self.wake_repo(&Key::of(&**repo)));
    }

    fn wake_dependants(&self, namespace: &Arc<str>, delay: Duration) {
        for bundle in self.bundles.find(&DependantsIn(namespace.clone())) {
            self.queues.bundle.wake_within(repo_of(&*bundle), delay);
        }
    }

    /// A pass over the queue looks at every waiting Job, so only a change that can move it brings one on.
    fn wake_run(&self, repo: Key, may_move_queue: bool) {
        if may_move_queue {
            self.queues.admission.wake(gitjob::admission::key());
        }
        self.queues.old_pods.wake_within(gitjob::old_pods::key(), LEISURE);
        self.queues.retention.wake_within(repo.clone(), LEISURE);
        self.queues.gitjob.wake_within(repo, BEAT);
    }

    /// The counts may lag while `Ready` stays false.
    fn wake_cluster_sum(&self, key: Key, lag: Duration) {
        let Some(cluster) = self.clusters.get(&key) else { return };
        let is_deployed =
            || self.deployments.find(&OnCluster(key.clone())).iter().all(|d| state_of(d).0 == State::Ready);
        let may_turn = holds(cluster.conditions(), READY) != Some(false) || is_deployed();
        self.queues.cluster.wake_within(key, if may_turn { LEISURE } else { LEISURE + lag });
    }

    /// `Ready` must turn at once, either way. Its reason may lag while work goes on.
    fn wake_readiness(&self, key: Key) {
        let is_deployed = || {
            self.bundles.find(&ByRepo(key.clone())).iter().all(|bundle| verdict_of(bundle).is_some_and(|v| v.is_true()))
        };
        let may_turn = |repo: Arc<GitRepo>| {
            let [ready, fetched, stalled] = [READY, FETCHED, STALLED].map(|kind| holds(repo.conditions(), kind));
            ready != Some(false) || stalled == Some(true) || (fetched == Some(true) && is_deployed())
        };
        let is_urgent = self.repos.get(&key).is_none_or(may_turn);
        self.queues.gitrepo.wake_within(key, if is_urgent { Duration::ZERO } else { MOMENT });
    }
}

/// A change of spec shows in the generation.
fn only_status_differs<K: Kind>(old: &K, new: &K) -> bool {
    *old.meta() == ObjectMeta { resource_version: old.resource_version(), ..new.meta().clone() }
}

pub fn connect(context: &Arc<Context>) {
    gitjob::metrics::connect(context);
    connect_jobs(context);
    connect_bundles(context);
    connect_clusters(context);
    on(context, &context.repos, |context, old, repo, exists| {
        if exists && old.is_some_and(|old| only_status_differs(old, repo)) {
            context.wake_readiness(Key::of(repo));
            context.queues.gitjob.wake_within(Key::of(repo), BEAT);
            context.queues.bundle.wake(Key::of(repo));
        } else {
            context.wake_repo(&Key::of(repo));
        }
        context.queues.retention.wake_within(Key::of(repo), LEISURE);
        if old.is_some_and(|old| old.spec != repo.spec || old.labels() != repo.labels()) {
            context.wake_dependants(&Key::of(repo).namespace, Duration::ZERO);
        }
    });
    on(context, &context.policies, |context, _, _, _| {
        context.repos.all().iter().for_each(|r| context.wake_repo(&Key::of(&**r)));
    });
    on(context, &context.namespaces, |context, _, namespace, _| {
        context.wake_namespace(&namespace.name_any());
        if let Some(key) = cluster::of_hub_object(namespace) {
            context.queues.cluster.wake(key);
        }
    });
}

fn connect_jobs(context: &Arc<Context>) {
    on(context, &context.jobs, |context, old, job, exists| {
        if !exists {
            context.job_memory.note_deleted(job);
        }
        let moved = |old| has_ended(old) != has_ended(job) || !only_status_differs(old, job);
        context.wake_run(repo_of(job), !exists || old.is_none_or(moved));
    });
    on(context, &context.pods, |context, old, pod, exists| {
        context.wake_run(repo_of(pod), !exists || old.is_some_and(|old| is_alive(old) != is_alive(pod)));
    });
    on(context, &context.snapshots, |context, old, snapshot, _| {
        context.wake_run(repo_of(snapshot), old.is_none());
        context.queues.gitrepo.wake(repo_of(snapshot));
    });
    on(context, &context.contents, |context, _, content, exists| {
        if !exists {
            context.wake_repo(&repo_of(content));
        }
    });
    on(context, &context.secrets, |context, _, secret, _| {
        let key = Key::of(secret);
        for repo in
            context.repos.in_namespace(&key.namespace).iter().filter(|repo| gitjob::secrets::uses(repo, &key.name))
        {
            context.queues.gitjob.wake(Key::of(&**repo));
        }
    });
}

fn connect_bundles(context: &Arc<Context>) {
    on(context, &context.bundles, |context, old, bundle, exists| {
        context.wake_readiness(repo_of(bundle));
        if !exists || old.is_none_or(|old| old.metadata.generation != bundle.metadata.generation) {
            context.queues.bundle.wake(repo_of(bundle));
            context.wake_dependants(&Key::of(bundle).namespace, Duration::ZERO);
        }
    });
    on(context, &context.deployments, |context, old, deployment: &BundleDeployment, exists| {
        let repo = repo_of_deployment(deployment);
        let total = context.repos.get(&repo).and_then(|repo| Some(repo.status.as_ref()?.summary.desired_ready));
        let gather = GATHER_EACH * total.unwrap_or(0);
        let delay = gather.min(GATHER_MOST);
        context.wake_cluster_sum(repo.sibling(&deployment.spec.cluster), gather.min(GATHER_CLUSTER_MOST));
        context.queues.retention.wake_within(repo.clone(), LEISURE);
        if !exists {
            context.queues.gitrepo.wake_within(repo.clone(), delay);
        }
        if !exists || old.is_none_or(|old| old.status != deployment.status) {
            context.wake_dependants(&repo.namespace, delay);
        }
        context.queues.bundle.wake_within(repo, delay);
    });
}

fn connect_clusters(context: &Arc<Context>) {
    on(context, &context.clusters, |context, old, cluster, exists| {
        let key = Key::of(cluster);
        let inputs = |c: &crate::api::Cluster| {
            let reachable = condition::find(c.conditions(), REACHABLE).map(|condition| condition.status.clone());
            let hub = c.status.as_ref().map(|status| status.namespace.clone());
            (c.metadata.generation, c.uid(), c.labels().clone(), c.annotations().clone(), reachable, hub)
        };
        if !exists || old.is_none_or(|old| inputs(old) != inputs(cluster)) {
            context.wake_namespace(&key.namespace);
        }
        for group in context.groups.in_namespace(&key.namespace) {
            context.queues.group.wake_within(Key::of(&*group), LEISURE);
        }
        context.queues.cluster.wake(key);
    });
    on(context, &context.groups, |context, old, group, exists| {
        if !exists || old.is_none_or(|old| old.spec != group.spec || old.labels() != group.labels()) {
            context.wake_namespace(&Key::of(group).namespace);
            context.queues.group.wake(Key::of(group));
        }
    });
    on(context, &context.leases, |context, old, lease, exists| {
        if let Some(key) = cluster::of_heartbeat(context, lease).filter(|_| exists) {
            context.heartbeats.note(key.clone(), old.is_some());
            context.queues.cluster.wake(key);
        }
    });
}
