//! One pass over one BundleDeployment.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::cluster::account::account;
use super::cluster::handle::ClusterHandle;
use super::inventory::owners::OtherOwners;
use super::inventory::writer::InventoryWriter;
use super::observe::look::Observation;
use super::pass::redact::Redactor;
use super::report::{Progress, Report};
use super::{Agent, helm};
use crate::api::{BundleDeployment, DeploymentSpec, Failure, ObjectId, Reason, Removal, digest};
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};
use crate::runtime::retry::Backoff;
use crate::runtime::{Key, Next, status};

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), cap: Duration::from_secs(30) };
/// Each try at a release that Helm began runs its hooks and adds to its history.
const RELEASE_RETRY: Backoff = Backoff { first: Duration::from_secs(5), cap: Duration::from_mins(10) };
const AWAIT_DELETION: Duration = Duration::from_secs(1);

/// What passes remember. Losing it costs one look at each object.
#[derive(Default)]
pub struct Memory {
    /// What the sightings depend on, beside the objects themselves.
    basis: String,
    pub sightings: HashMap<ObjectId, Observation>,
    /// How many in a row, and when the last one was.
    pub corrections: Option<(u32, Instant)>,
    pub values_from: Option<helm::ValuesFrom>,
    failures: u32,
    /// A deploy that failed: for which inputs, why, and until when it is not tried again.
    last_failure: Option<(String, Failure, Instant)>,
    /// Passes in a row that waited for a deletion.
    waits: u32,
    site: Option<Arc<ClusterHandle>>,
}

pub struct Pass<'a> {
    pub agent: &'a Agent,
    pub site: Arc<ClusterHandle>,
    pub session: Arc<ObjectClient>,
    pub key: Key,
    /// As the pass was given it. Its spec is the one that counts.
    pub deployment: Arc<BundleDeployment>,
    pub ledger: InventoryWriter,
    pub memo: Memory,
    pub redactor: Redactor,
    pub unreadable_content: String,
    /// Given up while Helm runs.
    pub worker: Option<OwnedSemaphorePermit>,
    account: Option<Key>,
}

pub async fn reconcile(agent: Arc<Agent>, key: Key) -> kube::Result<Next> {
    let mut memo = agent.memos.lock().remove(&key).unwrap_or_default();
    let site = agent.deployments.get(&key).and_then(|deployment| agent.site_of(&deployment));
    if let Some(old) = memo.site.take_if(|old| site.as_ref().is_none_or(|site| !Arc::ptr_eq(old, site))) {
        old.watches.retain(&key, |_| false);
        memo = Memory::default();
    }
    let Some(site) = site else { return Ok(Next::Rest) };
    let worker = site.workers.clone().acquire_owned().await.ok();
    let Some(deployment) = agent.deployments.get(&key) else { return Ok(Next::NOW) };
    let (spec, _shift) = (&deployment.spec, agent.at_work.begin(&deployment));
    tracing::Span::current()
        .record("gitrepo", format!("{}/{}", spec.source_namespace, spec.git_repo))
        .record("commit", &spec.commit);

    let basis = digest(&(
        &deployment.metadata.uid,
        &spec.service_account,
        &spec.options.service_account,
        &spec.options.diff,
        &spec.options.ignore,
    ));
    if memo.basis != basis {
        memo = Memory { basis, ..Memory::default() };
    }
    memo.site = Some(site.clone());
    let account = account(spec, &agent.settings.admin_namespaces, &site.agent_namespace);
    // A fleet.yaml that names a forbidden account stops deploys, but must not stop removal.
    let fallback = || Some(Key::new(&spec.source_namespace, "default"));
    let acting_as = account.clone().unwrap_or_else(|_| fallback());
    let mut pass = Pass {
        agent: &agent,
        session: Arc::new(ObjectClient::new(site.client.clone(), acting_as.as_ref())),
        site,
        key: key.clone(),
        ledger: InventoryWriter::new(agent.deployments.clone(), deployment.clone()),
        deployment: deployment.clone(),
        memo,
        redactor: Redactor::default(),
        unreadable_content: String::new(),
        worker,
        account: acting_as,
    };
    let result = pass.run(account.err().filter(|_| spec.removal.is_none())).await;
    agent.memos.lock().insert(key, pass.memo);
    result
}

impl Pass<'_> {
    pub fn spec(&self) -> &DeploymentSpec {
        &self.deployment.spec
    }

    pub fn claims(&self) -> OtherOwners<'_> {
        OtherOwners { all: &self.agent.deployments, at_work: &self.agent.at_work, own: &self.deployment }
    }

    /// The API server lets anyone impersonate an account that does not exist.
    pub async fn check_account(&self) -> Result<(), Failure> {
        let Some(account) = self.account.as_ref().filter(|account| &*account.name != "default") else { return Ok(()) };
        let place = ObjectAddress::core("ServiceAccount", &account.namespace, &account.name);
        let found = ObjectClient::new(self.site.client.clone(), None).get(&place).await.map_err(about(&place))?;
        found.map(drop).ok_or_else(|| {
            Failure::transient(Reason::AccountNotFound, format!("the ServiceAccount {account} does not exist"))
        })
    }

    async fn run(&mut self, refusal: Option<Failure>) -> kube::Result<Next> {
        let worked = if let Some(refusal) = refusal { Err(refusal) } else { self.work().await };
        // Also after a failure: what did get applied has UIDs to record.
        let stored = self.ledger.store().await;
        let worked = worked.and_then(|done| stored.map(|()| done)).map_err(|failure| self.redactor.clean(failure));
        let (progress, next) = match worked {
            Ok(done) => {
                self.memo.failures = 0;
                done
            }
            Err(failure) => {
                let waiting_out = self
                    .memo
                    .last_failure
                    .as_ref()
                    .and_then(|(.., until)| until.checked_duration_since(Instant::now()));
                self.memo.failures += u32::from(waiting_out.is_none());
                (
                    Progress::Failed(failure),
                    Next::After(waiting_out.unwrap_or(RETRY.delay(self.memo.failures, fastrand::u64(..)))),
                )
            }
        };
        let followed: std::collections::HashSet<_> = self
            .memo
            .sightings
            .values()
            .filter_map(|seen| seen.place.as_ref())
            .chain(self.memo.values_from.iter().flat_map(helm::ValuesFrom::places))
            .collect();
        self.site.watches.retain(&self.key, |place| followed.contains(place));
        // S4 and S5: an inventory write may have brought a newer spec, which this pass knows nothing of.
        let read = self.ledger.latest.clone();
        if read.metadata.generation != self.deployment.metadata.generation {
            return Ok(Next::NOW);
        }
        let report = Report::of(&read, &progress, &self.memo.sightings, &self.unreadable_content);
        let written = status::write(&self.agent.deployments, &*read, &report).await?;
        if let (status::Written::Stored, Progress::Failed(failure)) = (written, &progress) {
            tracing::warn!(
                reason = failure.reason.as_str(),
                bundle = self.spec().bundle,
                cluster = self.spec().cluster,
                "{failure}"
            );
        }
        Ok(written.then(next))
    }

    async fn work(&mut self) -> Result<(Progress, Next), Failure> {
        let (is_paused, waiting) =
            (self.spec().paused, |why: &str| Ok((Progress::Waiting(why.to_owned()), Next::Rest)));
        match self.spec().removal {
            Some(removal) if is_paused || removal == Removal::Pending => return waiting("it waits to be removed"),
            Some(_) => {
                self.memo.sightings.clear();
                return Ok(self
                    .prune()
                    .await?
                    .map_or((Progress::Removed, Next::Rest), |why| (Progress::Waiting(why), self.await_deletion())));
            }
            None => {}
        }
        let values_from = self.values_from().await?;
        if self.ledger.inventory.applied_digest != self.spec().digest
            || self.ledger.inventory.values_from_digest != values_from
        {
            if is_paused {
                return waiting("it is paused, with a change still to apply");
            }
            self.deploy_or_wait(&values_from).await?;
        }
        let (mut next, mut pruning) = (Next::Rest, None);
        if self.spec().prune && !is_paused && self.ledger.inventory.entries.iter().any(|entry| entry.stale) {
            // Going back to an earlier commit would not help with this.
            pruning = self.prune().await.map_err(|failure| Failure { retry: true, ..failure.at("pruning") })?;
            next = if pruning.is_some() { self.await_deletion() } else { Next::Rest };
        }
        next = next.sooner(self.observe().await?);
        if self.spec().options.corrects_drift() && !is_paused {
            next = next.sooner(self.correct().await?);
        }
        Ok((Progress::Applied { pruning }, next))
    }

    fn await_deletion(&mut self) -> Next {
        self.memo.waits += 1;
        // With jitter, so that two bundles which each wait for the other's pass to end do not keep meeting.
        Next::After((AWAIT_DELETION * (1 + self.memo.waits / 10).min(10)).mul_f64(0.5 + fastrand::f64()))
    }

    /// Wake-ups from watches must not get round the back-off of a deploy that keeps failing.
    async fn deploy_or_wait(&mut self, values_from: &str) -> Result<(), Failure> {
        let inputs = format!("{:?} {values_from}", self.deployment.metadata.generation);
        match &self.memo.last_failure {
            Some((same, failure, until)) if *same == inputs && *until > Instant::now() => return Err(failure.clone()),
            Some((same, ..)) if *same == inputs => {}
            _ => self.memo.failures = 0,
        }
        self.memo.last_failure = None;
        let Err(failure) = self.deploy().await else { return Ok(()) };
        let failure = self.redactor.clean(failure);
        let backoff = match failure.reason {
            Reason::ReleaseFailed => RELEASE_RETRY,
            Reason::Waiting | Reason::OwnershipConflict | Reason::UnknownKind | Reason::ContentUnreadable => {
                Backoff { cap: Duration::from_secs(10), ..RETRY }
            }
            _ => RETRY,
        };
        self.memo.failures += 1;
        self.memo.last_failure =
            Some((inputs, failure.clone(), Instant::now() + backoff.delay(self.memo.failures, fastrand::u64(..))));
        Err(failure)
    }
}
