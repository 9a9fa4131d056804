//! What the controllers share: caches, queues and a little memory.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Pod, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{ObjectMeta, PartialObjectMeta as Meta};
use kube::{Client, ResourceExt};

use super::shared::indexes::{ByRepo, DependantsIn, OnCluster, Unfinished};
use super::shared::poller::Poller;
use super::{Settings, bundle, cluster, gitjob, wake};
use crate::api::names::{GITREPO_LABEL, MANAGED_LABEL, run_prefix, split_run_name};
use crate::api::{Bundle, BundleDeployment, Cluster, ClusterGroup, Content, GitRepo, Policy, Snapshot};
use crate::model::run;
use crate::runtime::{Cache, Indexer, Key, Queue, Watch, Watches};

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    pub queues: Queues,
    pub poller: Arc<Poller>,
    pub repos: Cache<GitRepo>,
    pub snapshots: Cache<Snapshot>,
    pub contents: Cache<Meta<Content>>,
    pub bundles: Cache<Bundle>,
    /// Without their inventory entries.
    pub deployments: Cache<BundleDeployment>,
    pub clusters: Cache<Cluster>,
    pub groups: Cache<ClusterGroup>,
    pub policies: Cache<Policy>,
    pub jobs: Cache<Job>,
    pub pods: Cache<Pod>,
    pub leases: Cache<Lease>,
    pub namespaces: Cache<Meta<Namespace>>,
    pub secrets: Cache<Meta<Secret>>,
    pub accounts: Cache<Meta<ServiceAccount>>,
    pub bindings: Cache<Meta<RoleBinding>>,
    pub job_memory: gitjob::Memory,
    pub rendered_values: bundle::RenderedValues,
    pub heartbeats: cluster::Heartbeats,
}

/// All but the last four are keyed by GitRepo.
#[derive(Clone)]
pub struct Queues {
    pub gitjob: Queue,
    pub gitrepo: Queue,
    pub bundle: Queue,
    pub retention: Queue,
    pub admission: Queue,
    pub old_pods: Queue,
    pub cluster: Queue,
    pub group: Queue,
}

/// Of the cluster's many Secrets, only which version there is.
fn identity_only(secret: &mut Meta<Secret>) {
    let ObjectMeta { name, namespace, resource_version, .. } = std::mem::take(&mut secret.metadata);
    *secret =
        Meta { metadata: ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() }, ..Meta::default() };
}

impl Context {
    /// Returns once the caches are full, with everything in them queued.
    pub async fn start(watches: &mut Watches, repos: Cache<GitRepo>, settings: Settings) -> Arc<Self> {
        let [gitjob, gitrepo, bundle, retention, admission, old_pods, cluster, group] =
            ["gitjob", "gitrepo", "bundle", "retention", "admission", "pods", "cluster", "clustergroup"]
                .map(Queue::new);
        let context = Arc::new(Self {
            client: repos.client().clone(),
            poller: Arc::new(Poller::new(&settings, gitjob.clone())),
            queues: Queues { gitjob, gitrepo, bundle, retention, admission, old_pods, cluster, group },
            settings,
            repos,
            snapshots: watches.start(Watch::default()),
            contents: watches.start(Watch { indexes: vec![Indexer::of::<ByRepo>()], ..Watch::default() }),
            bundles: watches.start(Watch {
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<DependantsIn>()],
                ..Watch::default()
            }),
            deployments: watches.start(Watch {
                slim: |deployment: &mut BundleDeployment| {
                    deployment.status.iter_mut().for_each(|s| s.inventory.entries = Vec::new());
                },
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<OnCluster>()],
                ..Watch::default()
            }),
            clusters: watches.start(Watch::default()),
            groups: watches.start(Watch::default()),
            policies: watches.start(Watch::default()),
            jobs: watches.start(Watch {
                labels: GITREPO_LABEL,
                slim: |job: &mut Job| job.spec.iter_mut().for_each(|spec| spec.template = <_>::default()),
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<Unfinished>()],
                ..Watch::default()
            }),
            pods: watches.start(Watch {
                labels: GITREPO_LABEL,
                slim: run::slim_pod,
                indexes: vec![Indexer::of::<ByRepo>(), Indexer::of::<Unfinished>()],
                ..Watch::default()
            }),
            leases: watches.start(Watch { labels: MANAGED_LABEL, ..Watch::default() }),
            namespaces: watches.start(Watch::default()),
            secrets: watches.start(Watch {
                fields: "type!=helm.sh/release.v1",
                slim: identity_only,
                ..Watch::default()
            }),
            accounts: watches.start(Watch { labels: MANAGED_LABEL, ..Watch::default() }),
            bindings: watches.start(Watch { labels: MANAGED_LABEL, ..Watch::default() }),
            job_memory: gitjob::Memory::default(),
            rendered_values: bundle::RenderedValues::default(),
            heartbeats: cluster::Heartbeats::default(),
        });
        watches.synced().await;
        wake::connect(&context);
        context
    }

    /// A GitRepo's Snapshots, lowest first. They go by name, which a Job cannot forge, and not by label.
    pub fn snapshots_of(&self, repo: &GitRepo) -> kube::Result<Vec<Arc<Snapshot>>> {
        let (key, prefix) = (Key::of(repo), run_prefix(repo));
        let mut snapshots = self.snapshots.with_prefix(&key.namespace, &prefix);
        snapshots.retain(|snapshot| split_run_name(&snapshot.name_any()).is_some_and(|(own, _)| own == prefix));
        snapshots.sort_by_key(|snapshot| snapshot.sequence());
        self.snapshots.require_readable(&key.sibling(&prefix)).map(|()| snapshots)
    }

    pub fn is_terminating(&self, namespace: &str) -> bool {
        self.namespaces
            .get(&Key::new("", namespace))
            .is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_some())
    }
}

/// Makes the pass's log lines carry the GitRepo and its commit.
pub fn tag_logs(repo: &GitRepo) {
    let commit = repo.status.as_ref().map(|status| status.commit.as_str());
    tracing::Span::current().record("gitrepo", Key::of(repo).to_string()).record("commit", commit);
}
