//! The bundle controller: from Bundles to BundleDeployments.
//!
//! One pass takes all the Bundles of a GitRepo, because pruning, removal and `dependsOn` on a cluster
//! each depend on every bundle of the same Snapshot. It reads the caches (`inputs`), stores the Contents that are
//! made for each cluster (`tailoring`), compares what is wanted with what is there (`observe`), decides (`plan`),
//! writes BundleDeployments (`act`), and reports (`status`).

mod act;
mod assignment;
mod crds;
mod depends;
mod desired;
mod inputs;
mod lags;
mod leftovers;
mod observe;
mod peers;
mod plan;
mod prune_order;
mod recovery;
mod rollout;
mod status;
mod tailoring;
mod windows;

use std::sync::Arc;
use std::time::Duration;

use kube::api::DeleteParams;

use self::act::{carry_out, store_checkpoints};
use self::assignment::ObservedBundle;
use self::crds::Crds;
use self::inputs::Inputs;
use self::observe::{Observed, observe};
use self::peers::lags_of_peers;
use self::plan::{Step, approves_deleting, depends_on_crds, plan};
use self::recovery::CheckpointChange;
use self::status::BundleResult;
use self::tailoring::Tailor;
use super::shared::caches::Caches;
use super::shared::indexes::ByRepo;
use super::shared::logs::tag_logs;
use crate::api::{Limits, Reason};
use crate::runtime::{self, Key, Next, retry};

/// Nothing announces that a peer has caught up, since few passes care.
const AWAIT_PEERS: Duration = Duration::from_millis(500);
const AWAIT_RESTORE: Duration = Duration::from_secs(2);
/// A new commit waits for the pass, so a large fleet's checkpoints are spread over several.
const MAX_CHECKPOINTS: usize = 256;

pub struct Reconciler {
    caches: Arc<Caches>,
    tailor: Tailor,
}

impl Reconciler {
    pub fn new(caches: Arc<Caches>, limits: Limits) -> Self {
        Self { tailor: Tailor::new(caches.clone(), limits), caches }
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        leftovers::delete_strays(&self.caches, &key).await;
        let Some(repo) = self.caches.repos.get(&key) else {
            return leftovers::delete_orphans(&self.caches, &key).await;
        };
        tag_logs(&repo);
        let mut inputs = match self.refresh_namespace(&key).await.and_then(|()| Inputs::read(repo, &self.caches)) {
            Ok(inputs) => inputs,
            Err(error) => return self.report_unobserved(&key, error).await,
        };
        let tailored = self.tailor.tailor_all(&inputs).await;
        let mut observed = observe(&inputs, &tailored);
        let mut plans = plan(&inputs, &observed);
        if approves_deleting(&plans) && !inputs.namespace_is_ending {
            inputs.lags = lags_of_peers(&inputs.repo, &self.caches, &self.tailor).await?;
        }
        if !inputs.lags.is_empty() {
            plans = plan(&inputs, &observed);
        }
        if depends_on_crds(&inputs, &observed, &plans) {
            inputs.crds = Crds::read(self.caches.client()).await;
        }
        if !inputs.crds.are_intact() {
            observed = observe(&inputs, &tailored);
            plans = plan(&inputs, &observed);
        }
        let mut failure = carry_out(&self.caches.deployments, &plans).await.err();

        // These come before any status, so that a backup of what is Ready has them, unless there are too many for one pass.
        failure =
            failure.or(store_checkpoints(&self.caches.deployments, checkpoint_changes(&inputs, &observed)).await.err());
        let next_window = plans.iter().flatten().filter_map(|step| step.opens_at).min();
        let mut next = when_to_look_again(&inputs, &observed, &plans).sooner(next_window.map_or(Next::Rest, Next::at));
        if inputs.are_in_step {
            for (bundle, steps) in observed.bundles.iter().zip(&plans) {
                match self.report(&inputs, bundle, steps, failure.as_ref()).await {
                    Ok(again) => next = next.sooner(again),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        failure.map_or(Ok(next), Err)
    }

    /// When a BundleDeployment is being deleted, whether its namespace is too decides what becomes of the workloads.
    async fn refresh_namespace(&self, repo: &Key) -> kube::Result<()> {
        let deployments = self.caches.deployments.find(&ByRepo(repo.clone()));
        if deployments.iter().any(|deployment| deployment.metadata.deletion_timestamp.is_some()) {
            self.caches.namespaces.fetch(&Key::new("", &repo.namespace)).await?;
        }
        Ok(())
    }

    async fn report_unobserved(&self, repo: &Key, error: kube::Error) -> kube::Result<Next> {
        for bundle in self.caches.bundles.find(&ByRepo(repo.clone())) {
            runtime::status::write(&self.caches.bundles, &*bundle, &BundleResult::unobserved(&bundle, &error)).await?;
        }
        Err(error)
    }

    /// Writes a Bundle's status, or deletes a Bundle that has been wound up.
    async fn report(
        &self,
        inputs: &Inputs,
        observed: &ObservedBundle,
        steps: &[Step],
        failure: Option<&kube::Error>,
    ) -> kube::Result<Next> {
        let Some(bundle) = observed.resource.as_deref() else { return Ok(Next::Rest) };
        if observed.assignments.is_empty() && (bundle.spec.removed || inputs.is_deleting) {
            self.caches.bundles.delete(bundle, DeleteParams::default()).await?;
            return Ok(Next::Rest);
        }
        let result = BundleResult::of(observed, steps, failure);
        let written = runtime::status::write(&self.caches.bundles, bundle, &result).await?;
        Ok(written.then(Next::Rest))
    }
}

/// The writes themselves bring on the pass that makes the rest.
fn checkpoint_changes(inputs: &Inputs, observed: &Observed) -> Vec<CheckpointChange> {
    let of_bundles = observed.bundles.iter().flat_map(|bundle| {
        bundle.assignments.iter().filter_map(|assignment| recovery::next_checkpoint(inputs, bundle, assignment))
    });
    of_bundles.take(MAX_CHECKPOINTS).collect()
}

fn when_to_look_again(inputs: &Inputs, observed: &Observed, plans: &[Vec<Step>]) -> Next {
    if inputs.lags.may_end_soon() {
        return Next::After(AWAIT_PEERS);
    }
    if plans.iter().flatten().filter_map(|step| step.hold.as_ref()).any(|hold| hold.reason == Reason::Restoring) {
        return Next::After(AWAIT_RESTORE);
    }
    // Nothing announces that the CRDs are in order again.
    let is_waiting = observed.has_transient_failure() || !inputs.crds.are_intact() || !inputs.lags.is_empty();
    if is_waiting { Next::After(retry::RECONCILE.cap / 6) } else { Next::Rest }
}
