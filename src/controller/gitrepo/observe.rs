//! Finds the Snapshot that a GitRepo's Bundles should be at, or why they may not move.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;

use super::pins::{BundlePins, bundle_pins, is_being_released};
use crate::api::condition::{self, GIT_POLLING};
use crate::api::names::LOCAL;
use crate::api::{Failure, GitRepo, Reason, Snapshot};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::choose::{Choice, choose, may_be_outdated};
use crate::controller::shared::in_step::are_at;
use crate::controller::shared::indexes::ByRepo;
use crate::controller::shared::policy::Rules;
use crate::controller::shared::poller::Poller;
use crate::model::promotion::{may_follow, source_of};
use crate::runtime::{Key, Next};

/// Nothing announces a poll that has found the ref where it was.
const AWAIT_POLL: Duration = Duration::from_millis(200);
/// Status need not show every answer, as when the ref is moved and moved back.
const AWAIT_HEAD: Duration = Duration::from_secs(15);

pub struct Observed {
    /// The GitRepo's Snapshots, lowest first.
    pub snapshots: Vec<Arc<Snapshot>>,
    pub choice: Choice,
    pub pins: BundlePins,
    /// `towline sync --now` has asked for the chosen release.
    pub ignores_windows: bool,
    /// When the choice may change with nothing else changing.
    pub next: Next,
}

impl Observed {
    pub fn new(snapshots: Vec<Arc<Snapshot>>, choice: Choice) -> Self {
        Self { snapshots, choice, pins: BundlePins::new(), ignores_windows: false, next: Next::Rest }
    }

    pub fn highest(&self) -> Option<&Snapshot> {
        self.snapshots.last().map(Arc::as_ref)
    }

    fn hold(&mut self, why: Failure) {
        self.choice = Choice::Hold(why);
        self.pins.clear();
    }

    /// The newest Snapshot may be the bad one, whose fix has been pushed and not read. So the pin holds until git has spoken.
    fn keep_pin_until_head_is_read(&mut self, repo: &GitRepo, poller: &Poller) {
        let Choice::Latest(latest) = &self.choice else { return };
        let polling = condition::current(repo.conditions(), GIT_POLLING, repo.metadata.generation);
        let cannot_poll = polling.is_some_and(|polling| polling.status == Some(false));
        match poller.fresh_result(&Key::of(repo), repo.metadata.generation) {
            Some(Ok(head)) if head == latest.spec.commit => return,
            None if !cannot_poll => self.next = Next::After(AWAIT_POLL),
            _ => self.next = Next::After(AWAIT_HEAD),
        }
        self.choice = Choice::Stay;
    }
}

pub fn observe(repo: &GitRepo, caches: &Caches, poller: &Poller) -> kube::Result<Observed> {
    let key = Key::of(repo);
    caches.repos.require_current()?;
    let snapshots = caches.snapshots_of(repo)?;
    caches.bundles.require_readable(&key.sibling(""))?;
    let bundles = caches.bundles.find(&ByRepo(key.clone()));
    let mut choice = choose(repo, &snapshots);
    // The newest commit is unusable then, and the restored Snapshot before it counts only if the Bundles show that it ran.
    if let Choice::Latest(latest) = &choice
        && may_be_outdated(repo, latest)
        && !are_at(latest, &bundles)
    {
        choice = Choice::Stay;
    }
    if let Choice::Latest(latest) = &choice
        && is_withdrawn(repo, latest, caches)?
    {
        choice = Choice::Stay;
    }
    let mut observed = Observed::new(snapshots, choice);
    match bundle_pins(&repo.spec, &observed.snapshots) {
        Ok(pins) => observed.pins = pins,
        Err(failure) => observed.hold(failure),
    }
    if is_being_released(&repo.spec, &bundles) {
        observed.keep_pin_until_head_is_read(repo, poller);
    }
    let violation = Rules::of(caches, &key.namespace)?.check_repo(&repo.spec);
    let ambiguity = ambiguous_targets(repo, caches)?;
    let name_clash = observed.choice.snapshot().and_then(|snapshot| taken_name(&key, snapshot, caches));
    if let Some(why) = violation.or(ambiguity).or(name_clash) {
        observed.hold(why);
    }
    Ok(observed)
}

/// Whether a follower's Job has read a commit that its source has rolled back in the meantime.
fn is_withdrawn(follower: &GitRepo, snapshot: &Snapshot, caches: &Caches) -> kube::Result<bool> {
    let source = source_of(follower).and_then(|key| caches.repos.get(&key));
    let Some(source) = source.filter(|source| may_follow(follower, source)) else { return Ok(false) };
    let commit = &snapshot.spec.commit;
    let is_wanted = follower.status.as_ref().is_none_or(|status| status.commit == *commit);
    if is_wanted || snapshot.started_at().is_some() {
        return Ok(false);
    }
    let readings = caches.snapshots_of(&source)?;
    Ok(!readings.iter().any(|reading| reading.spec.commit == *commit && reading.is_tested()))
}

fn taken_name(repo: &Key, snapshot: &Snapshot, caches: &Caches) -> Option<Failure> {
    for entry in &snapshot.spec.bundles {
        let Some(bundle) = caches.bundles.get(&repo.sibling(&entry.name)) else { continue };
        let owner = &bundle.spec.git_repo;
        if *owner != *repo.name {
            let message = format!("the bundle name {} of {} is taken by GitRepo {owner}", entry.name, entry.path);
            return Some(Failure::transient(Reason::NameTaken, message));
        }
    }
    None
}

/// With no targets, Fleet would deploy to the group `default`, and we to `local`. Guessing either way could be costly.
fn ambiguous_targets(repo: &GitRepo, caches: &Caches) -> kube::Result<Option<Failure>> {
    if !repo.spec.targets.is_empty() {
        return Ok(None);
    }
    let key = Key::of(repo).sibling("default");
    caches.groups.require_readable(&key)?;
    let Some(group) = caches.groups.get(&key) else { return Ok(None) };
    let Some(selector) = &group.spec.selector else { return Ok(None) };
    let clusters = caches.clusters.in_namespace(&key.namespace);
    let selects_others =
        clusters.iter().any(|cluster| cluster.name_any() != LOCAL && selector.matches(cluster.labels()));
    let advice = "the ClusterGroup default selects other clusters, which Fleet would deploy to; \
                  set spec.targets to [{clusterGroup: default}] or [{clusterName: local}]";
    Ok(selects_others.then(|| Failure::permanent(Reason::TargetsRequired, advice)))
}
