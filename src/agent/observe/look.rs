//! Looks at what was applied: its health, and whether it has drifted. Only what a watch reported is read again.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::drift;
use super::health::{self, Health};
use crate::agent::apply::applier::{Applier, all_or_first, concurrently, wave};
use crate::agent::apply::prepare::PreparedObject;
use crate::agent::cluster::watches::WatchPosition;
use crate::agent::helm;
use crate::agent::reconcile::Pass;
use crate::api::{Entry, Failure, ObjectId};
use crate::manifest::text_at;
use crate::runtime::objects::{MANAGER, ObjectAddress, about, failure};
use crate::runtime::retry::Backoff;
use crate::runtime::{Next, quick_hash};

/// How often to look when a watch does not work, or a verdict can change with time alone.
const UNWATCHED: Duration = Duration::from_secs(15);
const CORRECTION: Backoff = Backoff { first: Duration::from_secs(2), cap: Duration::from_mins(5) };
const MISSING: &str = "is missing";

/// What was last seen of an object.
#[derive(Clone, Debug)]
pub struct Observation {
    /// `None` if its kind is gone.
    pub place: Option<ObjectAddress>,
    /// Of the manifest that it was compared with.
    pub hash: String,
    pub health: Health,
    pub drift: Option<String>,
    mark: Option<WatchPosition>,
    /// A digest of all but its status. While that stays, so does `drift`.
    shape: u64,
}

/// A live object, and the watch's mark from before it was read.
struct Reading {
    entry: Entry,
    place: Option<ObjectAddress>,
    mark: Option<WatchPosition>,
    live: Option<Value>,
}

impl Pass<'_> {
    /// What was last seen of an object, if nothing has happened to it since.
    pub fn sighting(&self, id: &ObjectId) -> Option<&Observation> {
        let seen = self.memo.sightings.get(id)?;
        self.site.watches.follow(&self.key, seen.place.as_ref()?)?.is_covered_by(seen.mark?).then_some(seen)
    }

    fn sight(&self, place: &ObjectAddress, hash: &str, live: &Value, mark: Option<WatchPosition>) -> Observation {
        let health = health::judge(live, &self.spec().options.ignore.conditions, jiff::Timestamp::now());
        let version = text_at(live, "/metadata/resourceVersion").parse().unwrap_or(0);
        // A pending pod turns from unscheduled to failed with no event.
        let mark = mark
            .map(|mark| mark.read_at(version))
            .filter(|_| live["kind"] != "Pod" || live["status"]["phase"] != "Pending");
        let shape = quick_hash(&drift::comparable(live, &place.id(), &[]));
        Observation { place: Some(place.clone()), hash: hash.to_owned(), health, drift: None, mark, shape }
    }

    pub fn sight_applied(&self, target: &PreparedObject, live: &Value, mark: Option<WatchPosition>) -> Observation {
        self.sight(&target.place, &target.hash, live, mark)
    }

    fn wanted(&self) -> impl Iterator<Item = &Entry> {
        self.ledger.inventory.entries.iter().filter(|entry| !entry.stale)
    }

    /// The manifests as they were applied, and the field manager that applied them.
    async fn manifests(&mut self) -> Result<(HashMap<ObjectId, PreparedObject>, &'static str), Failure> {
        let release = self.wanted().find(|entry| entry.id().is_release()).cloned();
        let (objects, manager) = match release {
            Some(release) => (self.release_objects(&release).await?, helm::MANAGER),
            None => (self.payload().await?.objects, MANAGER),
        };
        let mut served = Vec::new();
        for object in objects {
            let (id, version) = (object.id(), object.group_version().1);
            // One whose CRD has been deleted is reported as missing; it must not hide the others.
            served.extend(
                self.session
                    .resource(&id.group, version, &id.kind)
                    .await
                    .map_err(|error| failure(&error))?
                    .map(|_| object.clone()),
            );
        }
        Ok((self.targets(served).await?.into_iter().map(|target| (target.id.clone(), target)).collect(), manager))
    }

    async fn read(&self, entry: &Entry) -> Result<Reading, Failure> {
        let id = entry.id();
        let known = self
            .memo
            .sightings
            .get(&id)
            .filter(|seen| seen.mark.is_some() && seen.hash == entry.hash)
            .and_then(|seen| seen.place.clone());
        let place = match known.filter(|place| self.site.watches.follow(&self.key, place).is_some()) {
            _ if id.is_release() => Some(helm::record_place(entry)),
            None => self.session.locate(&id, &entry.version).await.map_err(|error| failure(&error).at(&id))?,
            known => known,
        };
        let mark = place.as_ref().and_then(|place| self.site.watches.follow(&self.key, place));
        let live = match &place {
            Some(place) => self.session.get(place).await.map_err(about(place))?,
            None => None,
        };
        Ok(Reading { entry: entry.clone(), place, mark, live })
    }

    pub async fn observe(&mut self) -> Result<Next, Failure> {
        let due = self.wanted().filter(|entry| self.sighting(&entry.id()).is_none_or(|seen| seen.hash != entry.hash));
        let readings = all_or_first(concurrently(due.map(|entry| self.read(entry)).collect()).await)?;
        let (mut manifests, mut next) = (None, Next::Rest);
        for reading in readings {
            if let Some(seen) = self.assess(&reading, &mut manifests).await? {
                self.memo.sightings.insert(reading.entry.id(), seen);
            } else {
                self.memo.sightings.remove(&reading.entry.id());
                next = Next::NOW;
            }
        }
        let wanted: HashSet<_> = self.wanted().map(Entry::id).collect();
        self.memo.sightings.retain(|id, _| wanted.contains(id));
        self.note_finished_jobs();
        if self.memo.sightings.values().any(|seen| seen.mark.is_none()) {
            next = next.sooner(Next::After(UNWATCHED));
        }
        Ok(next)
    }

    async fn assess(
        &mut self,
        reading: &Reading,
        manifests: &mut Option<(HashMap<ObjectId, PreparedObject>, &'static str)>,
    ) -> Result<Option<Observation>, Failure> {
        let (Reading { entry, place, mark, live }, id) = (reading, reading.entry.id());
        let deployment = self.deployment.clone();
        let patches = &deployment.spec.options.diff.compare_patches;
        let mut seen = match (place, live) {
            (Some(place), Some(live)) => self.sight(place, &entry.hash, live, *mark),
            _ => Observation {
                place: place.clone(),
                hash: entry.hash.clone(),
                health: Health::Current,
                drift: None,
                mark: *mark,
                shape: 0,
            },
        };
        let earlier = self
            .memo
            .sightings
            .get(&id)
            .filter(|old| live.is_some() && (old.shape, &old.hash) == (seen.shape, &seen.hash));
        if let Some(earlier) = earlier.filter(|old| old.drift.is_none()) {
            return Ok(Some(Observation { drift: earlier.drift.clone(), ..seen }));
        }
        if id.is_release() {
            seen.drift = helm::record_drift(live.as_ref());
            return Ok(Some(seen));
        }
        // Another bundle has it first and has changed it. That is a conflict, and no drift to fight over.
        self.claims().is_shared(&id, &entry.hash)?;
        if manifests.is_none() {
            *manifests = Some(self.manifests().await?);
        }
        let found = manifests.as_ref().and_then(|(targets, manager)| Some((targets.get(&id)?, *manager)));
        match (live, found) {
            (Some(live), Some((target, manager))) => {
                match drift::drift(&self.session, target, live, manager, patches).await? {
                    drift::Comparison::Done(drift) => seen.drift = drift,
                    drift::Comparison::Outdated => return Ok(None),
                }
            }
            (Some(_), None) => {}
            // A Job with a time to live is meant to vanish.
            (None, Some((target, _)))
                if id.is("batch", "Job") && target.value["spec"]["ttlSecondsAfterFinished"].is_number() =>
            {
                if entry.succeeded == Some(false) {
                    seen.health = Health::Failed("it failed, and has since been removed".into());
                }
            }
            (None, _) => seen.drift = (!drift::may_be_missing(patches, &id)).then(|| MISSING.into()),
        }
        Ok(Some(seen))
    }

    fn note_finished_jobs(&mut self) {
        for entry in
            self.ledger.inventory.entries.iter_mut().filter(|entry| entry.kind == "Job" && entry.group == "batch")
        {
            match self.memo.sightings.get(&entry.id()).map(|seen| (&seen.health, seen.drift.as_deref())) {
                Some((_, Some(MISSING))) => entry.succeeded = None,
                Some((Health::Current, _)) => entry.succeeded = Some(true),
                Some((Health::Failed(_), _)) => entry.succeeded = Some(false),
                _ => {}
            }
        }
    }

    /// Applies again what has drifted, less and less often while something fights back.
    pub async fn correct(&mut self) -> Result<Next, Failure> {
        let mut drifted: Vec<_> =
            self.memo.sightings.iter().filter(|(_, seen)| seen.drift.is_some()).map(|(id, _)| id.clone()).collect();
        if drifted.is_empty() {
            return Ok(Next::Rest);
        }
        let (count, last) = self.memo.corrections.unwrap_or((0, Instant::now()));
        let wait = if count == 0 { Duration::ZERO } else { CORRECTION.delay(count, 0) };
        if let Some(left) = wait.checked_sub(last.elapsed()).filter(|left| !left.is_zero()) {
            return Ok(Next::After(left));
        }
        let was_quiet = last.elapsed() > wait * 2 + Duration::from_secs(30);
        self.memo.corrections = Some((if was_quiet { 1 } else { count + 1 }, Instant::now()));
        let (mut targets, manager) = self.manifests().await?;
        if drifted.iter().any(|id| !targets.contains_key(id))
            || (manager == MANAGER
                && drifted.iter().any(|id| self.memo.sightings[id].drift.as_deref() == Some(MISSING)))
        {
            // A whole deploy brings back a release, a namespace or a CRD that is gone.
            self.deploy().await?;
            return Ok(Next::NOW);
        }
        drifted.sort_by_key(wave);
        let (session, deployment) = (self.session.clone(), self.deployment.clone());
        let applier =
            Applier { session: &session, options: &deployment.spec.options, manager, changing_crds: <_>::default() };
        for mut target in drifted.iter().filter_map(|id| targets.remove(id)).collect::<Vec<_>>() {
            if manager == helm::MANAGER {
                helm::mark_as_owned(&mut target.value, self.spec());
            }
            let trials = applier.try_all(&mut [&mut target]).await?;
            let live = applier.apply(&target, &trials[0]).await?;
            tracing::info!(object = %target.id, "corrected drift");
            self.memo.sightings.remove(&target.id);
            for entry in self.ledger.inventory.entries.iter_mut().filter(|entry| entry.is(&target.id)) {
                text_at(&live, "/metadata/uid").clone_into(&mut entry.uid);
            }
        }
        Ok(Next::NOW)
    }
}
