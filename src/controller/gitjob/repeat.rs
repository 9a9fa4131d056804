//! Makes the Snapshot of a commit that leaves the last one's inputs alone. Any doubt means a Job.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use super::comparisons::{Comparison, Comparisons};
use super::observe::Observed;
use super::template::{commits_in, reader};
use crate::api::names::{owned_by, run_name};
use crate::api::{GitRepo, Inputs, Snapshot, SnapshotSpec};
use crate::controller::shared::settings::Settings;
use crate::git::verify::verify;
use crate::git::{Changes, recorded_ancestors};
use crate::manifest::secret_data;

pub struct Repeater<'a> {
    pub repo: &'a GitRepo,
    pub observed: &'a Observed,
    pub settings: &'a Settings,
    pub client: &'a Client,
    pub comparisons: &'a Comparisons,
}

impl Repeater<'_> {
    /// Returns the Snapshot that a Job would publish for the wanted commit, if that is known without one.
    pub async fn snapshot(&self) -> Option<Snapshot> {
        let Self { repo, observed, .. } = self;
        let commit = observed.seen.commit_that_alone_is_new()?;
        let highest = observed.highest_snapshot.as_deref()?;
        let inputs = highest.spec.inputs.as_ref().filter(|inputs| inputs.reader == reader(self.settings))?;
        // Only an empty commit could be skipped then, which is not worth delaying every other.
        if !inputs.leave_something_out() {
            return None;
        }

        let namespace = repo.namespace()?;
        let comparison = Comparison { remote: observed.remote.clone()?, from: highest.spec.commit.clone(), to: commit };
        let changes = self.comparisons.changes(&namespace, comparison).await?;
        let paths = changes.carry_over(&inputs.paths)?;
        self.check_signature(&namespace, &changes).await?;

        let wanted = observed.following.as_ref().and_then(|following| following.wanted.as_ref());
        let spec = SnapshotSpec {
            commit: changes.id.clone(),
            requested_commit: changes.id.clone(),
            ancestors: recorded_ancestors(&changes.id, &changes.ancestors, &commits_in(highest)),
            author: changes.commit.author.clone(),
            subject: changes.commit.subject.clone(),
            promoted: wanted.map(|wanted| wanted.promoted.clone()),
            inputs: Some(Inputs { reader: inputs.reader.clone(), paths }),
            ..highest.spec.clone()
        };
        let name = run_name(repo, observed.seen.sequence_for_repeat());
        Some(Snapshot { metadata: owned_by(&namespace, &repo.name_any(), &repo.uid()?, &name), spec, status: None })
    }

    /// A commit that fails this gets a Job, which says why.
    async fn check_signature(&self, namespace: &str, changes: &Changes) -> Option<()> {
        let name = &self.observed.secrets.verify;
        if name.is_empty() {
            return Some(());
        }
        let keys = secret_data(Api::<Secret>::namespaced(self.client.clone(), namespace).get(name).await.ok()?);
        let id = changes.id.clone();
        let commit = changes.commit.clone();
        tokio::task::spawn_blocking(move || verify(&id, &commit, &keys)).await.ok()?.ok()
    }
}
