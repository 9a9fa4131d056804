//! Deletes what the inventory lists and nobody wants. An entry leaves only after a confirmed deletion or handover.

use std::collections::HashSet;

use serde_json::Value;

use super::apply::applier::{all_or_first, concurrently, wave};
use super::apply::namespace::{is_protected, occupant};
use super::helm::{RELEASE_ANNOTATION, keep_marker};
use super::reconcile::Pass;
use crate::api::names::PRUNE_ANNOTATION;
use crate::api::{Entry, Failure, ObjectId, Reason, Removal};
use crate::manifest::{list_at, text_at};
use crate::render::keep::KEEP_ANNOTATION;
use crate::runtime::http_status;
use crate::runtime::objects::{MANAGER, ObjectAddress, about, failure};

/// What becomes of an entry.
pub enum Fate {
    Gone,
    /// The object stays, for this reason, and the entry goes.
    Spared(String),
    /// The entry stays, until this has passed.
    Awaited(String),
    Doomed(ObjectAddress, String),
}

impl Pass<'_> {
    fn is_removing(&self) -> bool {
        self.spec().removal.is_some()
    }

    /// Returns what it still waits for.
    pub async fn prune(&mut self) -> Result<Option<String>, Failure> {
        // The approval must be the hub's current word, not one from before a cut connection.
        self.ledger.refresh().await?;
        if self.ledger.latest.metadata.generation != self.deployment.metadata.generation {
            return Ok(Some("the BundleDeployment has changed".into()));
        }
        self.agent.deployments.require_readable(&self.key.sibling("")).map_err(|error| failure(&error))?;
        let (is_removing, mut waiting) = (self.is_removing(), None);
        if is_removing {
            // The removal may be called off half-way, and the same digest must then be applied again.
            self.ledger.inventory.applied_digest.clear();
            self.ledger.store().await?;
        }
        let doomed: Vec<_> =
            self.ledger.inventory.entries.iter().filter(|entry| is_removing || entry.stale).cloned().collect();
        for release in doomed.iter().filter(|entry| entry.id().is_release()) {
            let result = self.uninstall(release).await;
            self.tolerate(result.map(|()| Fate::Gone))?;
            self.ledger.inventory.entries.retain(|entry| entry != release);
        }
        for number in (0..=4).rev() {
            // A Namespace or a CRD goes only after all that may be in it.
            if number > 0 || waiting.is_none() {
                let own: Vec<_> =
                    doomed.iter().filter(|entry| !entry.id().is_release() && wave(&entry.id()) == number).collect();
                waiting = waiting.or(self.prune_wave(&own).await?);
            }
        }
        if waiting.is_none() && is_removing && self.spec().options.delete_namespace {
            let result = self.delete_home().await;
            waiting = if let Fate::Awaited(why) = self.tolerate(result)? { Some(why) } else { None };
        }
        Ok(waiting)
    }

    /// In a terminating namespace, what the account can no longer delete is left. It is never tried with more rights.
    fn tolerate(&self, result: Result<Fate, Failure>) -> Result<Fate, Failure> {
        match result {
            _ if self.spec().removal != Some(Removal::BestEffort) => result,
            Err(failure)
                if failure.reason == Reason::Forbidden || !failure.retry || failure.message.contains("forbidden") =>
            {
                tracing::warn!("left in place, because the namespace is being deleted: {failure}");
                Ok(Fate::Gone)
            }
            Ok(Fate::Awaited(_)) => Ok(Fate::Gone),
            other => other,
        }
    }

    async fn prune_wave(&mut self, entries: &[&Entry]) -> Result<Option<String>, Failure> {
        let (this, site) = (&*self, self.site.clone());
        let claims = site.claims.lock().await;
        let requests = entries.iter().map(|entry| async move { this.tolerate(this.prune_one(entry).await) });
        let fates = concurrently(requests.collect()).await;
        let is_done = |fate: &Result<Fate, Failure>| matches!(fate, Ok(Fate::Gone | Fate::Spared(_)));
        let done: HashSet<_> =
            entries.iter().zip(&fates).filter(|(_, fate)| is_done(fate)).map(|(entry, _)| entry.id()).collect();
        self.ledger.inventory.entries.retain(|entry| !done.contains(&entry.id()));
        // Two bundles that leave together must not each leave a shared object to the other.
        if fates.iter().any(|fate| matches!(fate, Ok(Fate::Spared(_)))) {
            self.ledger.store().await?;
        }
        drop(claims);
        Ok(all_or_first(fates)?
            .into_iter()
            .find_map(|fate| if let Fate::Awaited(why) = fate { Some(why) } else { None }))
    }

    async fn prune_one(&self, entry: &Entry) -> Result<Fate, Failure> {
        let id = entry.id();
        let mut fate = self.fate(entry).await?;
        if matches!(fate, Fate::Doomed(..)) && id.is_namespace() {
            fate = self.namespace_fate(&id.name, false).await?.unwrap_or(fate);
        }
        self.carry_out(&id, fate).await
    }

    async fn carry_out(&self, id: &ObjectId, fate: Fate) -> Result<Fate, Failure> {
        match &fate {
            Fate::Spared(why) => tracing::info!(object = %id, "not pruned: {why}"),
            Fate::Doomed(place, uid) => {
                // A namespace's deletion cannot be called off, and may itself be waiting for us.
                let is_gone = self.session.delete(place, uid).await.map_err(about(place))? || id.is_namespace();
                tracing::info!(object = %id, "pruned");
                return Ok(if is_gone { Fate::Gone } else { Fate::Awaited(format!("{id} is terminating")) });
            }
            _ => {}
        }
        Ok(fate)
    }

    pub async fn fate(&self, entry: &Entry) -> Result<Fate, Failure> {
        let id = entry.id();
        let Some(place) = self.session.locate(&id, &entry.version).await.map_err(|error| failure(&error).at(&id))?
        else {
            return Ok(Fate::Gone);
        };
        let Some(live) = self.session.get(&place).await.map_err(about(&place))? else { return Ok(Fate::Gone) };
        let (uid, annotations) = (text_at(&live, "/metadata/uid"), &live["metadata"]["annotations"]);
        let is_shielded = keep_marker::is_on(&live);
        let wanted = || self.ledger.inventory.entries.iter().filter(|own| !own.stale && !self.is_removing());
        let claim = self.claims().on(&id).into_iter().find(|claim| claim.is_wanted() || !claim.entry.uid.is_empty());
        let why = match claim {
            Some(claim) => format!("{} has it", claim.holder_name()),
            None if entry.uid != uid && !(entry.uid.is_empty() && self.has_applied(&live)) => {
                "Towline did not apply this one".into()
            }
            // The same object under another API group.
            None if wanted().any(|own| own.uid == uid) => "it is still wanted".into(),
            None if annotations[PRUNE_ANNOTATION] == "disabled" => format!("it has {PRUNE_ANNOTATION}: disabled"),
            None if keep_marker::is_kept(&live) => format!("it has {KEEP_ANNOTATION}: keep"),
            None if id.is_crd() && !self.spec().options.delete_crd_resources => "deleteCRDResources is not set".into(),
            None if live["metadata"]["deletionTimestamp"].is_null() => return Ok(Fate::Doomed(place, uid.to_owned())),
            None if id.is_namespace() => return Ok(Fate::Gone),
            None => return Ok(Fate::Awaited(format!("{id} is terminating"))),
        };
        if is_shielded && self.claims().is_in_other_hands(&id) {
            return Ok(Fate::Awaited(format!("{id} is moving to another bundle")));
        }
        if is_shielded {
            keep_marker::remove(&self.session, &place).await?;
        }
        Ok(Fate::Spared(why))
    }

    /// For an entry that never got its UID, because the agent stopped between applying and recording.
    fn has_applied(&self, live: &Value) -> bool {
        let release = &live["metadata"]["annotations"][RELEASE_ANNOTATION];
        list_at(live, "/metadata/managedFields")
            .iter()
            .any(|entry| entry["manager"] == MANAGER && entry["operation"] == "Apply")
            || self.deployment.entries().iter().any(|entry| entry.id().is_release() && *release == *entry.name)
    }

    /// What stands in the way of deleting a namespace. With `by_request`, things that Towline did not apply do not.
    async fn namespace_fate(&self, name: &str, by_request: bool) -> Result<Option<Fate>, Failure> {
        if is_protected(name, &self.site.agent_namespace)
            || (name == self.spec().source_namespace && self.spec().route == crate::api::Route::Local)
        {
            return Ok(Some(Fate::Spared("the cluster or Towline needs this namespace".into())));
        }
        let mut claims = self.claims().within(name);
        claims.extend(
            self.claims()
                .on(&ObjectId::new("", "Namespace", "", name))
                .into_iter()
                .filter(crate::agent::inventory::owners::OtherOwner::is_wanted),
        );
        if let Some(claim) = claims.iter().find(|claim| claim.is_wanted()) {
            return Ok(Some(Fate::Spared(format!("{} keeps things in it", claim.holder_name()))));
        }
        if let Some(claim) = claims.first() {
            return Ok(Some(Fate::Awaited(format!("{} has yet to leave the namespace {name}", claim.holder_name()))));
        }
        match if by_request { Ok(None) } else { occupant(&self.session, name).await } {
            Ok(found) => Ok(found.map(|what| Fate::Spared(format!("{what} is in it")))),
            // Neither a lack of rights nor a dead aggregated API will mend itself, and neither shows it to be empty.
            Err(error) if matches!(http_status(&error), 403 | 503) => {
                Ok(Some(Fate::Spared(format!("it cannot be shown to be empty: {}", failure(&error)))))
            }
            Err(error) => Err(failure(&error)),
        }
    }

    async fn delete_home(&mut self) -> Result<Fate, Failure> {
        // So that bundles which leave together do not wait for one another.
        self.ledger.store().await?;
        let place = ObjectAddress::core("Namespace", "", self.spec().options.effective_namespace());
        let _claims = self.site.claims.lock().await;
        let Some(live) = self.session.get(&place).await.map_err(about(&place))? else { return Ok(Fate::Gone) };
        let annotations = &live["metadata"]["annotations"];
        if annotations[PRUNE_ANNOTATION] == "disabled"
            || annotations[KEEP_ANNOTATION] == "keep"
            || !live["metadata"]["deletionTimestamp"].is_null()
        {
            return Ok(Fate::Gone);
        }
        let doomed = Fate::Doomed(place.clone(), text_at(&live, "/metadata/uid").to_owned());
        self.carry_out(&place.id(), self.namespace_fate(&place.name, true).await?.unwrap_or(doomed)).await
    }
}
