//! Which change wakes which controller.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, Secret};
use kube::ResourceExt;
use kube::api::{ObjectMeta, PartialObjectMeta};

use super::gitjob::{admission, old_pods, secrets, standby};
use super::shared::caches::Caches;
use super::shared::indexes::{ByRepo, DependantsIn, FilledFrom, FollowersOf, OnCluster, repo_of, repo_of_deployment};
use super::shared::queues::Queues;
use super::{cluster, gitjob, notify};
use crate::api::condition::{self, Condition, FETCHED, PODS_READY, REACHABLE, READY, STALLED};
use crate::api::names::CONTENT_KEY_SECRET;
use crate::api::{
    Bundle, BundleDeployment, Cluster, ClusterGroup, Content, GitRepo, Notifier, Policy, Snapshot, SourceKind,
    SourceObject, State,
};
use crate::model::promotion::source_of;
use crate::model::run::{has_ended, is_alive, is_asleep, is_idle, is_unsuspended};
use crate::model::state::{Assessment, verdict_of};
use crate::runtime::{Cache, Key, Kind};

/// What is in no hurry waits this long, so that many changes share one pass and one write.
const BATCH_DELAY: Duration = Duration::from_secs(1);
/// A state that is only passed through often ends within this time, and then costs no write.
const SETTLE_DELAY: Duration = Duration::from_millis(250);
/// This lets a deploy go before the status of the Job that has published it.
const SNAPSHOT_DELAY: Duration = Duration::from_millis(100);
/// A standby's run often ends within this time. It is not `SETTLE_DELAY`, or the two writers of a GitRepo's status would meet.
pub const GITJOB_DELAY: Duration = Duration::from_millis(350);
/// How long to gather agents' reports, for each BundleDeployment that a GitRepo has.
const GATHER_PER_DEPLOYMENT: Duration = Duration::from_millis(3);
const MAX_GATHER: Duration = Duration::from_secs(3);
/// There are many Clusters, and a rollout changes the sum of each many times.
const MAX_GATHER_FOR_CLUSTER: Duration = Duration::from_secs(15);

/// The creation, update or deletion of one object.
struct Change<'a, K> {
    /// The object before the change, unless it is new.
    old: Option<&'a K>,
    /// The object after the change, or its last version if it was deleted.
    latest: &'a K,
    is_deletion: bool,
}

impl<K> Change<'_, K> {
    /// Whether the object came or went, or `differs` finds a difference between its old and its latest version.
    fn matters(&self, differs: impl FnOnce(&K, &K) -> bool) -> bool {
        self.is_deletion || self.old.is_none_or(|old| differs(old, self.latest))
    }
}

pub struct Waker {
    caches: Arc<Caches>,
    queues: Queues,
    gitjob: Arc<gitjob::Reconciler>,
    cluster: Arc<cluster::Reconciler>,
}

impl Waker {
    /// Follows the caches until the result is dropped. What is in them already counts as new.
    pub fn connect(
        caches: Arc<Caches>,
        queues: Queues,
        gitjob: Arc<gitjob::Reconciler>,
        cluster: Arc<cluster::Reconciler>,
    ) -> Arc<Self> {
        let waker = Arc::new(Self { caches, queues, gitjob, cluster });
        let caches = &waker.caches;
        waker.follow(&caches.jobs.labelled, Self::job_changed);
        waker.follow(&caches.jobs.standbys, Self::standby_changed);
        waker.follow(&caches.pods, Self::pod_changed);
        waker.follow(&caches.snapshots, Self::snapshot_changed);
        waker.follow(&caches.contents, Self::content_changed);
        waker.follow(&caches.secrets, Self::secret_changed);
        waker.follow(&caches.config_maps, Self::config_map_changed);
        waker.follow(&caches.bundles, Self::bundle_changed);
        waker.follow(&caches.deployments, Self::deployment_changed);
        waker.follow(&caches.clusters, Self::cluster_changed);
        waker.follow(&caches.groups, Self::group_changed);
        waker.follow(&caches.leases, Self::lease_changed);
        waker.follow(&caches.repos, Self::repo_changed);
        waker.follow(&caches.notifiers, Self::notifier_changed);
        waker.follow(&caches.policies, Self::policy_changed);
        waker.follow(&caches.namespaces, Self::namespace_changed);
        waker
    }

    fn follow<K: Kind>(self: &Arc<Self>, cache: &Cache<K>, handler: fn(&Self, &Change<'_, K>)) {
        for object in cache.all() {
            handler(self, &Change { old: None, latest: &*object, is_deletion: false });
        }
        for key in cache.unreadable().keys() {
            self.readability_changed(key);
        }
        let waker = Arc::downgrade(self);
        cache.on_unreadable(move |key| {
            if let Some(waker) = waker.upgrade() {
                waker.readability_changed(key);
            }
        });
        let waker = Arc::downgrade(self);
        cache.on_outage(move || {
            if let Some(waker) = waker.upgrade() {
                waker.wake_all();
            }
        });
        let waker = Arc::downgrade(self);
        cache.subscribe(move |old, new| {
            let Some(waker) = waker.upgrade() else { return };
            let Some(latest) = new.or(old) else { return };
            handler(&waker, &Change { old, latest, is_deletion: new.is_none() });
        });
    }

    /// The object may be a GitRepo itself, or anything that those of its namespace depend on.
    fn readability_changed(&self, object: &Key) {
        self.queues.gitrepo.wake(object.clone());
        self.wake_namespace(&object.namespace);
    }

    fn job_changed(&self, change: &Change<'_, Job>) {
        if change.is_deletion {
            self.gitjob.note_deleted_job(change.latest);
        }
        if change.matters(|old, new| has_ended(old) != has_ended(new) || !only_status_differs(old, new)) {
            let has_published = self.caches.snapshots.get(&Key::of(change.latest)).is_some();
            self.wake_admission(admission_delay(change, has_published));
        }
        self.wake_after_run(repo_of(change.latest));
    }

    /// Once a standby is woken, it is followed like any other Job.
    fn standby_changed(&self, change: &Change<'_, Job>) {
        let job = change.latest;
        if is_asleep(job) && !is_idle(job) {
            self.job_changed(change);
        } else {
            self.wake_after_run(repo_of(job));
        }
    }

    fn pod_changed(&self, change: &Change<'_, Pod>) {
        let pod = change.latest;
        let lives_on = is_alive(pod) && !change.is_deletion;
        if change.old.is_some_and(|old| is_alive(old) != lives_on) {
            self.wake_admission(Duration::ZERO);
        }
        self.wake_after_run(repo_of(pod));
    }

    fn snapshot_changed(&self, change: &Change<'_, Snapshot>) {
        let repo = repo_of(change.latest);
        if change.old.is_none() {
            self.wake_admission(Duration::ZERO);
        }
        self.wake_after_run(repo.clone());
        // Of two wake-ups, the earlier counts.
        self.queues.gitjob.wake_within(repo.clone(), SNAPSHOT_DELAY);
        self.wake_followers(repo.clone());
        self.wake_notifiers(&repo.namespace);
        // A repeated Snapshot deploys nothing, and the status write that follows it wakes the gitrepo controller.
        let delay =
            if !change.is_deletion && self.looks_repeated(change.latest) { BATCH_DELAY } else { Duration::ZERO };
        self.queues.gitrepo.wake_within(repo, delay);
    }

    /// A restored Snapshot looks the same, and is in no hurry either.
    fn looks_repeated(&self, snapshot: &Snapshot) -> bool {
        snapshot.status.is_none() && self.caches.jobs.get(&Key::of(snapshot)).is_none()
    }

    fn content_changed(&self, change: &Change<'_, PartialObjectMeta<Content>>) {
        if change.is_deletion {
            self.wake_repo(repo_of(change.latest));
        }
    }

    fn secret_changed(&self, change: &Change<'_, PartialObjectMeta<Secret>>) {
        let secret = Key::of(change.latest);
        for repo in self.caches.repos.in_namespace(&secret.namespace) {
            if secrets::uses(&repo, &secret.name) {
                self.queues.gitjob.wake(Key::of(&*repo));
                self.wake_standby();
            }
        }
        if *secret.name == *CONTENT_KEY_SECRET {
            self.wake_namespace(&secret.namespace);
        }
        self.wake_those_filled_from(SourceKind::Secret, &secret);
        for notifier in self.caches.notifiers.in_namespace(&secret.namespace) {
            if notifier.spec.secret_name == *secret.name {
                self.queues.notify.wake(Key::of(&*notifier));
            }
        }
    }

    fn config_map_changed(&self, change: &Change<'_, PartialObjectMeta<ConfigMap>>) {
        self.wake_those_filled_from(SourceKind::ConfigMap, &Key::of(change.latest));
    }

    fn wake_those_filled_from(&self, kind: SourceKind, source: &Key) {
        let namespace = source.namespace.clone();
        let source = SourceObject { kind, name: source.name.to_string() };
        for bundle in self.caches.bundles.find(&FilledFrom { namespace, source }) {
            self.queues.bundle.wake(repo_of(&*bundle));
        }
    }

    fn bundle_changed(&self, change: &Change<'_, Bundle>) {
        let repo = repo_of(change.latest);
        self.wake_readiness(repo.clone());
        if change.latest.status.as_ref().is_some_and(|status| status.failed) {
            self.wake_notifiers(&repo.namespace);
        }
        if change.matters(|old, new| old.metadata.generation != new.metadata.generation) {
            self.queues.bundle.wake(repo.clone());
            self.wake_dependants(&repo.namespace, Duration::ZERO);
        }
    }

    fn deployment_changed(&self, change: &Change<'_, BundleDeployment>) {
        let repo = repo_of_deployment(change.latest);
        let cluster = repo.sibling(&change.latest.spec.cluster);
        let gather = GATHER_PER_DEPLOYMENT * self.deployment_count(&repo).unwrap_or(0);
        let delay = gather.min(MAX_GATHER);
        self.wake_cluster_sum(cluster, gather.min(MAX_GATHER_FOR_CLUSTER));
        self.queues.retention.wake_within(repo.clone(), BATCH_DELAY);
        if change.is_deletion {
            self.queues.gitrepo.wake_within(repo.clone(), delay);
        }
        if change.matters(|old, new| old.status != new.status) {
            self.wake_dependants(&repo.namespace, delay);
        }
        self.queues.bundle.wake_within(repo, delay);
    }

    fn cluster_changed(&self, change: &Change<'_, Cluster>) {
        let key = Key::of(change.latest);
        if change.matters(differs_as_target) {
            self.wake_namespace(&key.namespace);
        }
        for group in self.caches.groups.in_namespace(&key.namespace) {
            self.queues.group.wake_within(Key::of(&*group), BATCH_DELAY);
        }
        self.queues.cluster.wake(key);
    }

    fn group_changed(&self, change: &Change<'_, ClusterGroup>) {
        if change.matters(|old, new| old.spec != new.spec || old.labels() != new.labels()) {
            let key = Key::of(change.latest);
            self.wake_namespace(&key.namespace);
            self.queues.group.wake(key);
        }
    }

    fn lease_changed(&self, change: &Change<'_, Lease>) {
        if change.is_deletion {
            return;
        }
        let Some(cluster) = self.cluster.owner_of_lease(change.latest) else { return };
        if change.old.is_some() {
            self.cluster.note_lease_changed(cluster.clone());
        } else {
            self.cluster.note_lease_found(cluster.clone());
        }
        self.queues.cluster.wake(cluster);
    }

    fn repo_changed(&self, change: &Change<'_, GitRepo>) {
        let repo = change.latest;
        let key = Key::of(repo);
        if change.matters(|old, new| !only_status_differs(old, new)) {
            self.wake_repo(key.clone());
        } else {
            self.wake_readiness(key.clone());
            self.queues.gitjob.wake_within(key.clone(), GITJOB_DELAY);
            self.queues.bundle.wake(key.clone());
        }
        let pod_reason =
            |repo: &GitRepo| condition::find(repo.conditions(), PODS_READY).map(|pods| pods.reason.clone());
        if change.matters(|old, new| pod_reason(old) != pod_reason(new)) {
            self.wake_admission(BATCH_DELAY);
        }
        self.queues.retention.wake_within(key.clone(), BATCH_DELAY);
        self.wake_standby();
        self.wake_notifiers(&key.namespace);
        self.wake_followers(key.clone());
        if let Some(source) = source_of(repo) {
            self.queues.retention.wake_within(source, BATCH_DELAY);
        }
        if change.old.is_some_and(|old| old.spec != repo.spec || old.labels() != repo.labels()) {
            self.wake_dependants(&key.namespace, Duration::ZERO);
        }
    }

    fn notifier_changed(&self, change: &Change<'_, Notifier>) {
        self.queues.notify.wake_within(Key::of(change.latest), notify::gather_time(change.latest));
    }

    fn policy_changed(&self, _: &Change<'_, Policy>) {
        self.wake_all();
    }

    /// Has every status computed again.
    pub fn wake_all(&self) {
        for repo in self.caches.repos.all() {
            self.wake_repo(Key::of(&*repo));
        }
        for cluster in self.caches.clusters.all() {
            self.queues.cluster.wake(Key::of(&*cluster));
        }
        for group in self.caches.groups.all() {
            self.queues.group.wake(Key::of(&*group));
        }
        for notifier in self.caches.notifiers.all() {
            self.queues.notify.wake(Key::of(&*notifier));
        }
    }

    fn namespace_changed(&self, change: &Change<'_, PartialObjectMeta<Namespace>>) {
        self.wake_namespace(&change.latest.name_any());
        if let Some(cluster) = cluster::owner_of(change.latest) {
            self.queues.cluster.wake(cluster);
        }
    }

    fn wake_repo(&self, repo: Key) {
        self.queues.gitjob.wake(repo.clone());
        self.queues.gitrepo.wake(repo.clone());
        self.queues.bundle.wake(repo);
    }

    fn wake_namespace(&self, namespace: &str) {
        for repo in self.caches.repos.in_namespace(namespace) {
            self.wake_repo(Key::of(&*repo));
        }
        self.wake_notifiers(namespace);
    }

    fn wake_notifiers(&self, namespace: &str) {
        for notifier in self.caches.notifiers.in_namespace(namespace) {
            self.queues.notify.wake_within(Key::of(&*notifier), notify::gather_time(&notifier));
        }
    }

    fn wake_followers(&self, source: Key) {
        for follower in self.caches.repos.find(&FollowersOf(source)) {
            self.queues.gitjob.wake_within(Key::of(&*follower), SNAPSHOT_DELAY);
        }
    }

    fn wake_dependants(&self, namespace: &Arc<str>, delay: Duration) {
        for bundle in self.caches.bundles.find(&DependantsIn(namespace.clone())) {
            self.queues.bundle.wake_within(repo_of(&*bundle), delay);
        }
    }

    /// A pass reads every waiting Job, so changes that seldom let one start should share a later pass.
    fn wake_admission(&self, delay: Duration) {
        self.queues.admission.wake_within(admission::key(), delay);
    }

    /// The delay lets a deploy go before the start of the next pod.
    fn wake_standby(&self) {
        self.queues.standby.wake_within(standby::key(), BATCH_DELAY);
    }

    /// Wakes what follows a GitRepo's Jobs, pods and Snapshots.
    fn wake_after_run(&self, repo: Key) {
        self.wake_standby();
        self.queues.old_pods.wake_within(old_pods::key(), BATCH_DELAY);
        self.queues.retention.wake_within(repo.clone(), BATCH_DELAY);
        self.queues.gitjob.wake_within(repo, GITJOB_DELAY);
    }

    /// A Cluster's counts may lag while its `Ready` stays false.
    fn wake_cluster_sum(&self, key: Key, lag: Duration) {
        let Some(cluster) = self.caches.clusters.get(&key) else { return };
        let stays_unready = truth_of(cluster.conditions(), READY) == Some(false) && !self.are_deployments_ready(&key);
        let delay = if stays_unready { BATCH_DELAY + lag } else { BATCH_DELAY };
        self.queues.cluster.wake_within(key, delay);
    }

    /// A GitRepo's `Ready` must turn at once, either way. Its reason may lag while work goes on.
    fn wake_readiness(&self, repo: Key) {
        let delay = if self.is_readiness_urgent(&repo) { Duration::ZERO } else { SETTLE_DELAY };
        self.queues.gitrepo.wake_within(repo, delay);
    }

    fn is_readiness_urgent(&self, key: &Key) -> bool {
        let Some(repo) = self.caches.repos.get(key) else { return true };
        let conditions = repo.conditions();
        truth_of(conditions, READY) != Some(false)
            || truth_of(conditions, STALLED) == Some(true)
            || (truth_of(conditions, FETCHED) == Some(true) && self.are_bundles_ready(key))
    }

    fn are_bundles_ready(&self, repo: &Key) -> bool {
        let bundles = self.caches.bundles.find(&ByRepo(repo.clone()));
        bundles.iter().all(|bundle| verdict_of(bundle).is_some_and(|verdict| verdict.is_true()))
    }

    fn are_deployments_ready(&self, cluster: &Key) -> bool {
        let deployments = self.caches.deployments.find(&OnCluster(cluster.clone()));
        deployments.iter().all(|deployment| Assessment::of(deployment).state == State::Ready)
    }

    fn deployment_count(&self, repo: &Key) -> Option<u32> {
        let repo = self.caches.repos.get(repo)?;
        Some(repo.status.as_ref()?.summary.desired_ready)
    }
}

/// The queue must hear at once of a Job that wants a slot or gives one up. A Job's Snapshot has freed its slot already.
fn admission_delay(change: &Change<'_, Job>, has_published: bool) -> Duration {
    let job = change.latest;
    let keeps_its_slot = is_unsuspended(job) && !has_ended(job) && !change.is_deletion;
    if keeps_its_slot || has_published { BATCH_DELAY } else { Duration::ZERO }
}

/// Returns whether a condition is true, or `None` if there is no such condition.
fn truth_of(conditions: &[Condition], kind: &str) -> Option<bool> {
    condition::find(conditions, kind).map(|found| found.status == "True")
}

/// The metadata alone tells, because a change of spec shows in the generation.
fn only_status_differs<K: Kind>(old: &K, new: &K) -> bool {
    *old.meta() == ObjectMeta { resource_version: old.resource_version(), ..new.meta().clone() }
}

/// Whether a Cluster has changed in a way that matters to the GitRepos that may deploy to it.
fn differs_as_target(old: &Cluster, new: &Cluster) -> bool {
    let reachable = |cluster| condition::find(Cluster::conditions(cluster), REACHABLE).map(|found| &found.status);
    old.metadata.generation != new.metadata.generation
        || old.metadata.uid != new.metadata.uid
        || old.labels() != new.labels()
        || old.annotations() != new.annotations()
        || reachable(old) != reachable(new)
        || old.status.as_ref().map(|status| &status.namespace) != new.status.as_ref().map(|status| &status.namespace)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names::STANDBY_LABEL;
    use crate::testing::from_json;

    #[test]
    fn the_queue_hears_at_once_of_a_job_that_wants_or_frees_a_slot() {
        let queued: Job = from_json(json!({"spec": {"suspend": true, "template": {}}}));
        let running: Job = from_json(json!({"spec": {"suspend": false, "template": {}}}));
        let asleep = Job { metadata: from_json(json!({"labels": {STANDBY_LABEL: "app"}})), ..running.clone() };
        let end = json!({"conditions": [{"type": "Failed", "status": "True"}]});
        let ended = Job { status: from_json(end), ..running.clone() };
        let changed = |latest| Change { old: None, latest, is_deletion: false };
        let deleted = |latest| Change { old: None, latest, is_deletion: true };

        for (case, change, has_published, delay) in [
            ("queued", changed(&queued), false, Duration::ZERO),
            ("a standby is claimed", changed(&asleep), false, Duration::ZERO),
            ("started", changed(&running), false, BATCH_DELAY),
            ("deleted while it runs", deleted(&running), false, Duration::ZERO),
            ("ended with no Snapshot", changed(&ended), false, Duration::ZERO),
            ("ended after its Snapshot", changed(&ended), true, BATCH_DELAY),
            ("deleted after its Snapshot", deleted(&ended), true, BATCH_DELAY),
        ] {
            assert_eq!(admission_delay(&change, has_published), delay, "{case}");
        }
    }
}
