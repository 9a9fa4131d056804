//! Which change wakes which controller.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;

use super::context::{DEPENDANTS, repo_of, repo_of_deployment};
use super::{Context, cluster, gitjob};
use crate::api::BundleDeployment;
use crate::api::condition::{self, REACHABLE};
use crate::runtime::{Cache, Key, Kind};

/// Sums and clean-ups can wait, so that many changes share one write.
const LEISURE: Duration = Duration::from_secs(1);
/// How long to gather agents' reports, for each BundleDeployment that a GitRepo has.
const GATHER_EACH: Duration = Duration::from_millis(3);
const GATHER_MOST: Duration = Duration::from_secs(3);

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
        for bundle in self.bundles.indexed(&(DEPENDANTS, namespace)) {
            self.queues.bundle.wake_within(repo_of(&*bundle), delay);
        }
    }

    fn wake_run(&self, repo: Key) {
        self.queues.admission.wake(gitjob::admission::key());
        self.queues.retention.wake_within(repo.clone(), LEISURE);
        self.queues.gitjob.wake(repo);
    }
}

pub fn connect(context: &Arc<Context>) {
    gitjob::metrics::connect(context);
    connect_jobs(context);
    connect_bundles(context);
    connect_clusters(context);
    on(context, &context.repos, |context, old, repo, _| {
        context.wake_repo(&Key::of(repo));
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
    on(context, &context.jobs, |context, _, job, exists| {
        if !exists {
            context.job_memory.note_deleted(job);
        }
        context.wake_run(repo_of(job));
    });
    on(context, &context.pods, |context, _, pod, _| context.wake_run(repo_of(pod)));
    on(context, &context.snapshots, |context, _, snapshot, _| {
        context.wake_run(repo_of(snapshot));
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
        context.queues.gitrepo.wake(repo_of(bundle));
        if !exists || old.is_none_or(|old| old.metadata.generation != bundle.metadata.generation) {
            context.queues.bundle.wake(repo_of(bundle));
            context.wake_dependants(&Key::of(bundle).namespace, Duration::ZERO);
        }
    });
    on(context, &context.deployments, |context, old, deployment: &BundleDeployment, exists| {
        let repo = repo_of_deployment(deployment);
        let total = context.repos.get(&repo).and_then(|repo| Some(repo.status.as_ref()?.summary.desired_ready));
        let delay = (GATHER_EACH * total.unwrap_or(0)).min(GATHER_MOST);
        context.queues.cluster.wake_within(repo.sibling(&deployment.spec.cluster), LEISURE);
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
