//! Finds the Snapshot that a GitRepo's Bundles should be at, or why they may not move.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::names::LOCAL;
use crate::api::{Failure, GitRepo, Reason, Snapshot};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::choose::{Choice, choose, may_be_outdated};
use crate::controller::shared::in_step::are_at;
use crate::controller::shared::indexes::ByRepo;
use crate::controller::shared::policy::Rules;
use crate::runtime::Key;

pub struct Observed {
    /// The GitRepo's Snapshots, lowest first.
    pub snapshots: Vec<Arc<Snapshot>>,
    pub choice: Choice,
}

impl Observed {
    pub fn highest(&self) -> Option<&Snapshot> {
        self.snapshots.last().map(Arc::as_ref)
    }
}

pub fn observe(repo: &GitRepo, caches: &Caches) -> kube::Result<Observed> {
    let key = Key::of(repo);
    caches.repos.require_current()?;
    let snapshots = caches.snapshots_of(repo)?;
    caches.bundles.require_readable(&key.sibling(""))?;
    let mut choice = choose(repo, &snapshots);
    // The newest commit is unusable then, and the restored Snapshot before it counts only if the Bundles show that it ran.
    if let Choice::Latest(latest) = &choice
        && may_be_outdated(repo, latest)
        && !are_at(latest, &caches.bundles.find(&ByRepo(key.clone())))
    {
        choice = Choice::Stay;
    }
    let violation = Rules::of(caches, &key.namespace)?.check_repo(&repo.spec);
    let ambiguity = ambiguous_targets(repo, caches)?;
    let name_clash = choice.snapshot().and_then(|snapshot| taken_name(&key, snapshot, caches));
    let hold = violation.or(ambiguity).or(name_clash);
    Ok(Observed { snapshots, choice: hold.map_or(choice, Choice::Hold) })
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
