//! Deploys a new digest: try everything, record it, and only then apply.

use std::collections::HashMap;

use crate::agent::apply::applier::{Applier, DryRun, all_or_first, concurrently, wave};
use crate::agent::apply::prepare::{PreparedObject, prepare};
use crate::agent::reconcile::Pass;
use crate::api::{Entry, Failure, ObjectId, Reason};
use crate::content::{Files, Payload};
use crate::manifest::{Object, text_at};
use crate::runtime::contents;
use crate::runtime::objects::MANAGER;

impl Pass<'_> {
    pub async fn content(&mut self, name: &str) -> Result<Files, Failure> {
        let files = contents::fetch_files(&self.agent.hub, &self.spec().source_namespace, name).await;
        if files.as_ref().is_err_and(|failure| failure.reason == Reason::ContentUnreadable) {
            name.clone_into(&mut self.unreadable_content);
        }
        files
    }

    pub async fn payload(&mut self) -> Result<Payload, Failure> {
        let files = self.content(&self.spec().content.clone()).await?;
        tokio::task::spawn_blocking(move || Payload::from_files(files)).await?
    }

    pub async fn targets(&mut self, objects: Vec<Object>) -> Result<Vec<PreparedObject>, Failure> {
        for object in &objects {
            self.redactor.learn_object(&object.value);
        }
        prepare(&self.session, objects, self.spec(), self.site.key().await?).await
    }

    pub async fn deploy(&mut self) -> Result<(), Failure> {
        self.check_account().await?;
        let payload = self.payload().await?;
        if payload.chart.is_empty() {
            self.deploy_objects(payload.objects).await?;
        } else {
            self.deploy_chart(payload).await?;
        }
        self.ledger.inventory.applied_digest.clone_from(&self.deployment.spec.digest);
        self.ledger.inventory.values_from_digest =
            self.memo.values_from.as_ref().map(|read| read.digest.clone()).unwrap_or_default();
        self.ledger.store().await?;
        tracing::info!(bundle = self.spec().bundle, cluster = self.spec().cluster, "applied");
        Ok(())
    }

    /// The entries that these targets need. Fails if another bundle has one of them, and wants it otherwise.
    pub fn claim(&self, targets: &[PreparedObject]) -> Result<Vec<Entry>, Failure> {
        let entry = |target: &PreparedObject| {
            self.claims().check_handover(&target.id, &target.hash)?;
            let shared = self.claims().is_shared(&target.id, &target.hash)?;
            Ok(Entry {
                hash: target.hash.clone(),
                shared,
                ..Entry::new(target.id.clone(), &target.place.resource.version)
            })
        };
        all_or_first(targets.iter().map(entry).collect())
    }

    /// The write ahead: from here on, whatever is applied can be found again. `others` are no longer wanted.
    pub async fn record(
        &mut self,
        targets: &[PreparedObject],
        release: Option<Entry>,
        others: Vec<Entry>,
    ) -> Result<(), Failure> {
        let site = self.site.clone();
        let _claims = site.claims.lock().await;
        let mut wanted = self.claim(targets)?;
        wanted.extend(release);
        let inventory = &mut self.ledger.inventory;
        let mut old: HashMap<ObjectId, Entry> =
            others.into_iter().chain(inventory.entries.drain(..)).map(|entry| (entry.id(), entry)).collect();
        for entry in &mut wanted {
            if let Some(known) = old.remove(&entry.id()) {
                (entry.uid, entry.succeeded) = (known.uid, known.succeeded.filter(|_| known.hash == entry.hash));
            }
        }
        let mut stale: Vec<_> = old.into_values().map(|entry| Entry { stale: true, ..entry }).collect();
        stale.sort_by_key(Entry::id);
        inventory.entries = [wanted, stale].concat();
        inventory.recorded_digest.clone_from(&self.deployment.spec.digest);
        inventory.applied_digest.clear();
        self.ledger.store().await?;
        // That write may have shown that this pass is outdated.
        targets.iter().try_for_each(|target| self.claims().check_handover(&target.id, &target.hash))
    }

    /// Whether applying an object again would change nothing, or would run a finished Job again.
    fn is_settled(&self, target: &PreparedObject, entry: Option<&Entry>) -> bool {
        let Some(entry) = entry.filter(|entry| entry.hash == target.hash && !entry.uid.is_empty() && !entry.stale)
        else {
            return false;
        };
        let is_forced = self.ledger.inventory.force_sync_generation != self.spec().options.force_sync_generation;
        // Another bundle may have written it a moment ago, which the watch has yet to show.
        let is_contested = self.claims().on(&target.id).iter().any(|claim| claim.entry.hash != target.hash);
        !(is_forced || is_contested)
            && (entry.succeeded.is_some()
                || self.sighting(&target.id).is_some_and(|seen| seen.hash == target.hash && seen.drift.is_none()))
    }

    async fn deploy_objects(&mut self, objects: Vec<Object>) -> Result<(), Failure> {
        let mut targets = self.targets(objects).await?;
        self.claim(&targets)?;
        let entries: HashMap<_, _> = self.ledger.inventory.entries.iter().map(|entry| (entry.id(), entry)).collect();
        let is_due: Vec<_> =
            targets.iter().map(|target| !self.is_settled(target, entries.get(&target.id).copied())).collect();
        let (session, deployment) = (self.session.clone(), self.deployment.clone());
        let crds = due(&mut targets, &is_due)
            .into_iter()
            .filter(|target| target.id.is_crd())
            .map(|target| target.id.name.clone())
            .collect();
        let mut applier =
            Applier { session: &session, options: &deployment.spec.options, manager: MANAGER, changing_crds: crds };
        let mut trials = applier.try_all(&mut due(&mut targets, &is_due)).await?;
        let predecessor = self.fleet_release().await?;
        self.record(&targets, None, predecessor.as_ref().map(|release| release.entries.clone()).unwrap_or_default())
            .await?;

        let needs_home =
            targets.iter().any(|target| target.place.namespace == deployment.spec.options.effective_namespace());
        let mut targets = due(&mut targets, &is_due);
        self.apply_wave(&applier, 0, &targets, &trials).await?;
        self.ensure_namespace(needs_home).await?;
        applier.changing_crds.clear();
        let (mut late, late_trials): (Vec<_>, Vec<_>) = targets
            .iter_mut()
            .map(|target| &mut **target)
            .zip(&mut trials)
            .filter(|(_, trial)| trial.is_untried)
            .unzip();
        applier.await_kinds(&mut late).await?;
        late_trials.into_iter().zip(applier.try_all(&mut late).await?).for_each(|(slot, trial)| *slot = trial);
        for number in 1..=4 {
            self.apply_wave(&applier, number, &targets, &trials).await?;
        }
        if let Some(release) = predecessor {
            release.forget(&session).await?;
        }
        self.ledger.inventory.force_sync_generation = deployment.spec.options.force_sync_generation;
        Ok(())
    }

    async fn apply_wave(
        &mut self,
        applier: &Applier<'_>,
        number: u8,
        targets: &[&mut PreparedObject],
        trials: &[DryRun],
    ) -> Result<(), Failure> {
        let this = &*self;
        let own = targets.iter().zip(trials).filter(|(target, _)| wave(&target.id) == number);
        let requests = own.map(|(target, trial)| async move {
            let mark = this.site.watches.follow(&this.key, &target.place);
            let live = applier.apply(target, trial).await?;
            Ok((target.id.clone(), text_at(&live, "/metadata/uid").to_owned(), this.sight_applied(target, &live, mark)))
        });
        let results = concurrently(requests.collect()).await;
        let uids: HashMap<_, _> = results.iter().flatten().map(|(id, uid, _)| (id, uid)).collect();
        for entry in &mut self.ledger.inventory.entries {
            if let Some(uid) = uids.get(&entry.id()).filter(|uid| ***uid != entry.uid) {
                (entry.uid, entry.succeeded) = ((*uid).clone(), None);
            }
        }
        let outcomes =
            results.into_iter().map(|result| result.map(|(id, _, seen)| drop(self.memo.sightings.insert(id, seen))));
        all_or_first(outcomes.collect()).map(drop)
    }
}

fn due<'a>(targets: &'a mut [PreparedObject], is_due: &[bool]) -> Vec<&'a mut PreparedObject> {
    targets.iter_mut().zip(is_due).filter(|(_, is_due)| **is_due).map(|(target, _)| target).collect()
}
