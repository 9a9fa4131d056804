//! Peers are the other GitRepos of a namespace that read the same commits.
//!
//! A commit can move an object from the paths of one GitRepo to those of another. It is handed over only if the
//! second has listed it by the time that the first prunes. So the first waits for its peers to take the commit in.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::condition::{self, FETCHED, GIT_POLLING, READY};
use crate::api::{Bundle, BundleDeployment, Failure, GitRepo, Reason};
use crate::controller::shared::caches::Caches;
use crate::controller::shared::choose::{Choice, choose};
use crate::controller::shared::in_step::are_at;
use crate::controller::shared::indexes::ByRepo;
use crate::model::state::{Assessment, verdict_of};
use crate::runtime::Key;

/// A peer that has yet to list what it wants.
#[derive(Clone, Debug, PartialEq)]
pub struct Lag {
    peer: String,
    /// Without one, it lags on every cluster.
    cluster: Option<String>,
    pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pace {
    OnItsWay,
    /// It has failed or is held, which may last.
    Stopped,
}

impl Pace {
    fn of(reason: &Reason) -> Self {
        if reason.is_under_way() { Self::OnItsWay } else { Self::Stopped }
    }
}

/// What a deletion would cost if it turned out to be a move.
#[derive(Clone, Copy, PartialEq)]
pub enum Stake {
    Data,
    /// The peer would create the objects again.
    Downtime,
}

#[derive(Default)]
pub struct Lags(Vec<Lag>);

impl Lags {
    pub fn read(repo: &GitRepo, caches: &Caches) -> kube::Result<Self> {
        let is_deleted = repo.metadata.deletion_timestamp.is_some();
        let own_commit = match choose(repo, &caches.snapshots_of(repo)?) {
            Choice::Pinned(_) | Choice::RolledBack { .. } if !is_deleted => return Ok(Self::default()),
            Choice::Latest(snapshot) => snapshot.spec.commit.clone(),
            _ => polled_commit(repo).to_owned(),
        };
        let mut lags = Vec::new();
        for other in caches.repos.in_namespace(&Key::of(repo).namespace) {
            if !is_peer(repo, &own_commit, &other) {
                continue;
            }
            // A GitRepo that is deleted reads no more commits. It may have just been created again under another name.
            let commit = if is_deleted { polled_commit(&other) } else { &own_commit };
            let peer = Peer {
                choice: caches.snapshots_of(&other).map_or(Choice::Stay, |snapshots| choose(&other, &snapshots)),
                bundles: caches.bundles.find(&ByRepo(Key::of(&*other))),
                deployments: caches.deployments.find(&ByRepo(Key::of(&*other))),
                repo: &other,
            };
            lags.extend(peer.lags(commit));
        }
        // Whoever deletes a GitRepo means its data to go, whatever trouble the others are in.
        lags.retain(|lag| !is_deleted || lag.pace == Pace::OnItsWay);
        Ok(Self(lags))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn may_end_soon(&self) -> bool {
        self.0.iter().any(|lag| lag.pace == Pace::OnItsWay)
    }

    /// Returns why nothing may be deleted on this cluster yet. A peer that has stopped holds back only data.
    pub fn hold(&self, cluster: &str, stake: Stake) -> Option<Failure> {
        let holds = |lag: &&Lag| {
            let is_on_cluster = lag.cluster.as_ref().is_none_or(|lagging| lagging == cluster);
            is_on_cluster && (lag.pace == Pace::OnItsWay || stake == Stake::Data)
        };
        let Lag { peer, pace, .. } = self.0.iter().find(holds)?;
        let message = match pace {
            Pace::OnItsWay => format!("pruning waits for GitRepo {peer}, which reads the same commits"),
            Pace::Stopped => format!(
                "data that has left git may be moving to GitRepo {peer}, which reads the same commits; \
                 it stays until that one is mended, resumed or deleted"
            ),
        };
        Some(Failure::transient(Reason::Deploying, message))
    }
}

fn polled_commit(repo: &GitRepo) -> &str {
    repo.status.as_ref().map_or("", |status| &status.commit)
}

fn is_peer(own: &GitRepo, own_commit: &str, other: &GitRepo) -> bool {
    let is_another = other.metadata.uid != own.metadata.uid && other.metadata.deletion_timestamp.is_none();
    if !is_another || other.spec.repo != own.spec.repo {
        return false;
    }
    let has_same_ref = other.spec.branch == own.spec.branch
        && other.spec.revision == own.spec.revision
        && other.spec.semver == own.spec.semver;
    // Without polling, nothing says that the two will ever be at one commit.
    let will_meet = has_same_ref && !own.spec.disable_polling && !other.spec.disable_polling;
    will_meet || polled_commit(other) == own_commit
}

struct Peer<'a> {
    repo: &'a GitRepo,
    choice: Choice,
    bundles: Vec<Arc<Bundle>>,
    deployments: Vec<Arc<BundleDeployment>>,
}

impl Peer<'_> {
    fn lags(&self, commit: &str) -> Vec<Lag> {
        match &self.choice {
            // It deploys an earlier commit on purpose.
            Choice::Pinned(_) | Choice::RolledBack { .. } => Vec::new(),
            Choice::Latest(snapshot) if snapshot.spec.commit == commit && are_at(snapshot, &self.bundles) => {
                let wanted = self.bundles.iter().filter(|bundle| !bundle.spec.removed);
                let of_bundles = wanted.filter_map(|bundle| self.lag_of_bundle(bundle));
                let of_agents = self.deployments.iter().filter_map(|deployment| self.lag_of_agent(deployment));
                of_bundles.chain(of_agents).collect()
            }
            _ => vec![self.lag(None, self.pace_of_reading())],
        }
    }

    fn lag(&self, cluster: Option<&String>, pace: Pace) -> Lag {
        Lag { peer: self.repo.name_any(), cluster: cluster.cloned(), pace }
    }

    fn pace_of_reading(&self) -> Pace {
        let current = |kind| condition::current(self.repo.conditions(), kind, self.repo.metadata.generation);
        let has_failed =
            [GIT_POLLING, FETCHED].into_iter().filter_map(current).any(|found| found.status == Some(false));
        let is_held =
            matches!(self.choice, Choice::Hold(_)) || current(READY).is_some_and(|ready| ready.reason.ends_a_sync());
        if has_failed || is_held { Pace::Stopped } else { Pace::OnItsWay }
    }

    /// A bundle lags while some cluster has not been given its content.
    fn lag_of_bundle(&self, bundle: &Bundle) -> Option<Lag> {
        if !bundle.spec.error.is_empty() {
            return Some(self.lag(None, Pace::Stopped));
        }
        let Some(verdict) = verdict_of(bundle) else { return Some(self.lag(None, Pace::OnItsWay)) };
        let summary = &bundle.status.as_ref()?.summary;
        // A removal counts as out of sync too, and it may itself be waiting for its peers.
        let name = bundle.name_any();
        let removals =
            self.deployments.iter().filter(|found| found.spec.bundle == name && found.spec.removal.is_some());
        let not_given = (summary.pending + summary.out_of_sync) as usize;
        (not_given > removals.count()).then(|| self.lag(None, Pace::of(&verdict.reason)))
    }

    fn lag_of_agent(&self, deployment: &BundleDeployment) -> Option<Lag> {
        let spec = &deployment.spec;
        let reason = Assessment::of(deployment).verdict.reason;
        // After a conflict, the inventory lists all that the bundle wants of the others.
        if deployment.is_recorded() || reason == Reason::OwnershipConflict || spec.removal.is_some() {
            return None;
        }
        let pace = if spec.paused { Pace::Stopped } else { Pace::of(&reason) };
        Some(self.lag(Some(&spec.cluster), pace))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::from_json;

    fn patched<T: serde::de::DeserializeOwned>(mut base: Value, patch: &Value) -> T {
        json_patch::merge(&mut base, patch);
        from_json(base)
    }

    fn repo(patch: &Value) -> GitRepo {
        patched(json!({"metadata": {"uid": "peer"}, "spec": {"repo": "r"}, "status": {"commit": "old"}}), patch)
    }

    fn conditions(kind: &str, status: &str, reason: &str) -> Value {
        let time = "2026-01-01T00:00:00Z";
        json!([{"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": time}])
    }

    #[test]
    fn a_peer_has_the_same_url_and_will_be_at_the_same_commit() {
        let own = repo(&json!({"metadata": {"uid": "own"}}));
        let cases = [
            (json!({}), true),
            (json!({"metadata": {"uid": "own"}}), false),
            (json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), false),
            (json!({"spec": {"repo": "other"}}), false),
            (json!({"spec": {"branch": "main"}}), false),
            (json!({"spec": {"branch": "main"}, "status": {"commit": "new"}}), true),
            (json!({"spec": {"disablePolling": true}}), false),
            (json!({"spec": {"disablePolling": true}, "status": {"commit": "new"}}), true),
        ];
        for (patch, expected) in cases {
            assert_eq!(is_peer(&own, "new", &repo(&patch)), expected, "{patch}");
        }
    }

    /// The paces of a peer with one bundle on one cluster. Without `patches`, it has recorded the commit `new`.
    fn paces(patches: &Value) -> Vec<Pace> {
        let patch = |part: &str| patches.get(part).cloned().unwrap_or(json!({}));
        let snapshot = json!({"metadata": {}, "spec": {"commit": "new", "bundles": [{"name": "web"}]}});
        let status = json!({"conditions": conditions(READY, "True", "Deployed")});
        let bundle = json!({"metadata": {"name": "web"}, "spec": {"gitRepo": "peer"}, "status": status});
        let deployment = json!({
            "metadata": {},
            "spec": {"route": "Local", "bundle": "web", "digest": "two"},
            "status": {"inventory": {"recordedDigest": "two"}},
        });
        let peer = Peer {
            repo: &repo(&patch("repo")),
            choice: Choice::Latest(Arc::new(patched(snapshot, &patch("snapshot")))),
            bundles: vec![Arc::new(patched(bundle, &patch("bundle")))],
            deployments: vec![Arc::new(patched(deployment, &patch("deployment")))],
        };
        peer.lags("new").iter().map(|lag| lag.pace).collect()
    }

    #[test]
    fn a_peer_lags_until_its_inventories_list_the_commit() {
        let unread = json!({"spec": {"commit": "old"}});
        let failed_job = json!({"status": {"conditions": conditions(FETCHED, "False", "InvalidYAML")}});
        let held =
            |reason| json!({"status": {"summary": {"outOfSync": 1}, "conditions": conditions(READY, "False", reason)}});
        let unrecorded = |reason| {
            let inventory = json!({"recordedDigest": "one"});
            let conditions = conditions(READY, "False", reason);
            json!({"status": {"digest": "two", "state": "ErrApplied", "inventory": inventory, "conditions": conditions}})
        };
        let cases: [(_, &[Pace]); 9] = [
            (json!({}), &[]),
            (json!({"snapshot": unread}), &[Pace::OnItsWay]),
            (json!({"snapshot": unread, "repo": failed_job}), &[Pace::Stopped]),
            (json!({"bundle": {"metadata": {"generation": 2}}}), &[Pace::OnItsWay]),
            (json!({"bundle": held("Paused")}), &[Pace::Stopped]),
            (json!({"bundle": held("Deploying"), "deployment": {"spec": {"removal": "Pending"}}}), &[]),
            (json!({"deployment": {"spec": {"digest": "three"}}}), &[Pace::OnItsWay]),
            (json!({"deployment": unrecorded("Invalid")}), &[Pace::Stopped]),
            (json!({"deployment": unrecorded("OwnershipConflict")}), &[]),
        ];
        for (patches, expected) in cases {
            assert_eq!(paces(&patches), expected, "{patches}");
        }
    }

    #[test]
    fn a_peer_that_has_stopped_holds_back_only_data_on_its_cluster() {
        let lags = Lags(vec![Lag { peer: "other".into(), cluster: Some("edge".into()), pace: Pace::Stopped }]);
        assert!(lags.hold("edge", Stake::Data).is_some());
        assert!(lags.hold("edge", Stake::Downtime).is_none());
        assert!(lags.hold("local", Stake::Data).is_none());
    }
}
