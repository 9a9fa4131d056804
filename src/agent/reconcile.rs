//! One pass over one BundleDeployment. This is the only file that calls one stage after another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::apply::settle_inherited_uids;
use super::cluster::{ClusterHandle, Clusters, account};
use super::health::sandbox;
use super::inventory::{ActivePasses, InventoryWriter, OtherOwners};
use super::memory::{DeployInputs, Memory};
use super::observe::{self, Corrected};
use super::pass::{ContentReader, Gate, HelmSlots, Inputs, Redactor, Worker};
use super::prune::{self, Pruning};
use super::report::{Progress, Report};
use super::step::{Step, next_step};
use super::{Settings, deploy};
use crate::api::checkpoint::Recovery;
use crate::api::{BundleDeployment, DeploymentSpec, Failure, to_json};
use crate::render::helm_marks::release_id;
use crate::runtime::objects::ObjectClient;
use crate::runtime::status::{self, Written};
use crate::runtime::{Cache, Key, Next};

/// A watch tells of the hook or object that is waited for, but not of what its pods are stuck on.
const AT_GATE: Next = Next::After(Duration::from_secs(10));

pub struct Reconciler {
    settings: Settings,
    deployments: Cache<BundleDeployment>,
    clusters: Clusters,
    memories: Mutex<HashMap<Key, Memory>>,
    active_passes: ActivePasses,
    helm_slots: HelmSlots,
}

/// How far a pass got, and when the next one is due.
struct Outcome {
    progress: Progress,
    next: Next,
}

impl Reconciler {
    pub fn new(settings: Settings, deployments: Cache<BundleDeployment>, clusters: Clusters) -> Self {
        let helm_slots = HelmSlots::new(settings.max_concurrent_helm.into());
        Self {
            settings,
            deployments,
            clusters,
            memories: Mutex::default(),
            active_passes: ActivePasses::default(),
            helm_slots,
        }
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> kube::Result<Next> {
        let deployment = self.deployments.get(&key);
        let cluster = deployment.as_ref().and_then(|deployment| self.clusters.target_of(deployment));
        let memory = self.take_memory(&key, cluster.as_ref());
        let (Some(deployment), Some(cluster)) = (deployment, cluster) else { return Ok(Next::Rest) };
        let worker = Worker::acquire(&cluster, &deployment.spec.source_namespace).await;
        // The wait for a worker may have been long, so the object is read again.
        let Some(deployment) = self.deployments.get(&key) else { return Ok(Next::NOW) };
        if deployment.recovery() == Some(Recovery::Restored) {
            return Ok(Next::Rest);
        }
        let _active = self.active_passes.begin(&deployment);
        tag_logs(&deployment);

        let memory = memory.filter(|memory| memory.still_holds_for(&deployment));
        let mut memory = memory.unwrap_or_else(|| Memory::new(cluster.clone(), &deployment));
        let result = self.run_pass(&deployment, &cluster, worker, &mut memory).await;
        self.memories.lock().insert(key, memory);
        result
    }

    /// What was remembered through another connection is of no use, because its watches are that connection's.
    fn take_memory(&self, key: &Key, cluster: Option<&Arc<ClusterHandle>>) -> Option<Memory> {
        let memory = self.memories.lock().remove(key)?;
        if cluster.is_some_and(|cluster| memory.is_of(cluster)) {
            return Some(memory);
        }
        memory.end_watches(key);
        None
    }

    async fn run_pass(
        &self,
        deployment: &Arc<BundleDeployment>,
        cluster: &ClusterHandle,
        worker: Worker,
        memory: &mut Memory,
    ) -> kube::Result<Next> {
        let spec = &deployment.spec;
        let chosen_account = account::choose(spec, &self.settings.admin_namespaces, &cluster.agent_namespace);
        // A fleet.yaml that names a forbidden account stops deploys, but must not stop removal.
        let account = chosen_account.clone().unwrap_or_else(|_| Some(account::default_in(&spec.source_namespace)));
        let inputs = Inputs {
            key: Key::of(&**deployment),
            deployment,
            spec,
            cluster,
            client: ObjectClient::new(cluster.client.clone(), account.as_ref()),
            account,
            owners: OtherOwners::new(&self.deployments, &self.active_passes, deployment),
            contents: ContentReader::new(self.deployments.client().clone(), &spec.source_namespace),
            limits: &self.settings.limits,
            helm_slots: &self.helm_slots,
            worker,
            redactor: redactor_for(spec),
            prints_ready: tokio::sync::Mutex::default(),
        };
        let mut inventory = InventoryWriter::new(self.deployments.clone(), deployment.clone());
        // A bundle that is paused or failing may be an heir too.
        settle_inherited_uids(&inputs, &mut inventory.entries).await;
        let worked = match chosen_account {
            Err(refusal) if spec.removal.is_none() => Err(refusal),
            _ => work(&inputs, &mut inventory, memory).await,
        };
        inventory.activity.clear();
        let report = worked.as_ref().ok().and_then(|outcome| early_report(&inputs, &inventory, memory, outcome));
        // The inventory is stored after a failure too, because what did get applied has UIDs to record.
        let stored = inventory.store_with(report).await;
        let outcome = match (worked, stored) {
            (Ok(outcome), Ok(())) => {
                memory.retries.pass_succeeded();
                outcome
            }
            (Err(failure), _) | (_, Err(failure)) => Outcome {
                progress: Progress::Failed(inputs.redactor.clean(failure).await),
                next: memory.retries.after_failed_pass(Instant::now()),
            },
        };
        memory.trim_watches(&inputs.key, &inventory.hooks);
        self.write_report(&inputs, inventory.stored(), memory, outcome).await
    }

    async fn write_report(
        &self,
        inputs: &Inputs<'_>,
        stored: &BundleDeployment,
        memory: &Memory,
        outcome: Outcome,
    ) -> kube::Result<Next> {
        // S4 and S5: an inventory write may have brought a newer spec, which this pass knows nothing of.
        if stored.metadata.generation != inputs.deployment.metadata.generation {
            return Ok(Next::NOW);
        }
        let report = Report::of(stored, &outcome.progress, &memory.observations, inputs.contents.unreadable());
        let written = status::write(&self.deployments, stored, &report).await?;
        if written == Written::Stored
            && let Progress::Failed(failure) = &outcome.progress
        {
            let spec = inputs.spec;
            tracing::warn!(reason = failure.reason.as_str(), bundle = spec.bundle, cluster = spec.cluster, "{failure}");
        }
        Ok(written.then(outcome.next))
    }
}

/// The report as a patch that can share the inventory's last write. `write_report` then finds nothing left to do.
fn early_report(inputs: &Inputs<'_>, inventory: &InventoryWriter, memory: &Memory, outcome: &Outcome) -> Option<Value> {
    let generation = inputs.deployment.metadata.generation;
    let preview = inventory.preview().filter(|preview| preview.metadata.generation == generation)?;
    let report = Report::of(&preview, &outcome.progress, &memory.observations, inputs.contents.unreadable());
    status::own_changes(&to_json(&inventory.stored().status), &report, generation)
}

fn redactor_for(spec: &DeploymentSpec) -> Redactor {
    let redactor = Redactor::default();
    let release = release_id(spec);
    for name in [&spec.bundle, &spec.git_repo, &spec.source_namespace, &release.namespace, &release.name] {
        redactor.learn_public(name);
    }
    redactor
}

fn tag_logs(deployment: &BundleDeployment) {
    let spec = &deployment.spec;
    let repo = format!("{}/{}", spec.source_namespace, spec.git_repo);
    tracing::Span::current().record("gitrepo", repo).record("commit", &spec.commit);
}

async fn work(inputs: &Inputs<'_>, inventory: &mut InventoryWriter, memory: &mut Memory) -> Result<Outcome, Failure> {
    // A removal must not depend on values that may be gone already.
    if inputs.spec.removal.is_none() {
        memory.values_from.refresh(inputs).await?;
        if !memory.has_checked_rules {
            sandbox::check_rules(inputs.spec).await?;
            memory.has_checked_rules = true;
        }
    }
    if inputs.deployment.recovery() == Some(Recovery::Rebuilding) {
        return rebuild(inputs, inventory, memory).await;
    }
    match next_step(inputs.spec, inventory, memory.values_from.digest()) {
        Step::Wait(why) => Ok(Outcome { progress: Progress::Waiting(why.to_owned()), next: Next::Rest }),
        Step::Remove => remove(inputs, inventory, memory).await,
        Step::Deploy => match deploy_with_back_off(inputs, inventory, memory).await? {
            Gate::Open => maintain(inputs, inventory, memory).await,
            Gate::Closed(why) => {
                Ok(Outcome { progress: Progress::Waiting(inputs.redactor.mask(&why).await), next: AT_GATE })
            }
        },
        Step::Maintain => maintain(inputs, inventory, memory).await,
    }
}

async fn rebuild(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    memory: &mut Memory,
) -> Result<Outcome, Failure> {
    if !inventory.stored().has_inventory() {
        deploy::rebuild(inputs, inventory, memory.values_from.digest()).await?;
    }
    if inventory.applied_digest != inputs.spec.digest {
        let progress = Progress::Waiting("it has been restored, and waits for the hub".into());
        return Ok(Outcome { progress, next: Next::Rest });
    }
    let next = observe::observe(inputs, inventory, &mut memory.observations, |_| true).await?;
    Ok(Outcome { progress: Progress::Applied(Pruning::Done), next })
}

async fn remove(inputs: &Inputs<'_>, inventory: &mut InventoryWriter, memory: &mut Memory) -> Result<Outcome, Failure> {
    memory.observations.clear();
    Ok(match prune::prune(inputs, inventory).await? {
        Pruning::Done => Outcome { progress: Progress::Removed, next: Next::Rest },
        Pruning::Waiting(blocker) => {
            Outcome { progress: Progress::Removing(blocker), next: memory.retries.while_deleting() }
        }
    })
}

async fn deploy_with_back_off(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    memory: &mut Memory,
) -> Result<Gate, Failure> {
    let deploy_inputs = DeployInputs {
        generation: inputs.deployment.metadata.generation,
        values_from_digest: memory.values_from.digest().to_owned(),
    };
    memory.retries.begin_deploy(&deploy_inputs, Instant::now())?;
    let failure = match deploy::deploy(inputs, inventory, &mut memory.observations, &mut memory.values_from).await {
        Ok(gate) => return Ok(gate),
        Err(failure) => failure,
    };
    // The failure is cleaned now, because the passes that repeat it will not have read the secrets.
    let failure = inputs.redactor.clean(failure).await;
    memory.retries.deploy_failed(deploy_inputs, failure.clone(), Instant::now());
    Err(failure)
}

async fn maintain(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    memory: &mut Memory,
) -> Result<Outcome, Failure> {
    let spec = inputs.spec;
    let mut pruning = Pruning::Done;
    if spec.prune && !spec.paused && inventory.entries.iter().any(|entry| entry.stale) {
        // Going back to an earlier commit would not help with a failure here, so it never counts as permanent.
        let as_transient = |failure: Failure| Failure { retry: true, ..failure.at("pruning") };
        pruning = prune::prune(inputs, inventory).await.map_err(as_transient)?;
    }
    let mut next = if pruning == Pruning::Done { Next::Rest } else { memory.retries.while_deleting() };
    next = next.sooner(observe::observe(inputs, inventory, &mut memory.observations, |_| true).await?);
    if spec.options.corrects_drift() && !spec.paused {
        next = next.sooner(correct_drift(inputs, inventory, memory).await?);
    }
    Ok(match deploy::finish(inputs, inventory, &memory.observations).await? {
        Gate::Open => Outcome { progress: Progress::Applied(pruning), next },
        Gate::Closed(why) => {
            Outcome { progress: Progress::Waiting(inputs.redactor.mask(&why).await), next: next.sooner(AT_GATE) }
        }
    })
}

async fn correct_drift(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    memory: &mut Memory,
) -> Result<Next, Failure> {
    match observe::correct(inputs, inventory, &mut memory.observations, &mut memory.corrections).await? {
        Corrected::LookAgain(next) => Ok(next),
        Corrected::NeedsDeploy => deploy::deploy(inputs, inventory, &mut memory.observations, &mut memory.values_from)
            .await
            .map(|_| Next::NOW),
    }
}
