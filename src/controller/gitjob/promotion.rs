//! Which commit a follower's Job is to read, and what the follower waits for.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::condition::Verdict;
use crate::api::text::short;
use crate::api::{ChartVersion, Failure, GitRepo, Promoted, Promotion, PromotionStatus, Reason, Snapshot};
use crate::controller::shared::caches::Caches;
use crate::model::promotion::{Soak, Tested, may_follow, source_of};
use crate::runtime::Key;

pub struct Following {
    /// There is none until the first commit has been promoted.
    pub wanted: Option<Wanted>,
    pub verdict: Verdict,
    pub status: PromotionStatus,
    /// When the next soak ends.
    pub recheck: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Wanted {
    pub commit: String,
    pub promoted: Promoted,
    pub charts: Vec<ChartVersion>,
}

impl Wanted {
    /// What a follower has already stays until something else qualifies.
    fn as_before(running: &Snapshot) -> Option<Self> {
        let spec = &running.spec;
        Some(Self { commit: spec.commit.clone(), promoted: spec.promoted.clone()?, charts: spec.charts.clone() })
    }
}

impl Following {
    /// Returns `None` for a GitRepo that follows no other.
    pub fn of(repo: &GitRepo, caches: &Caches, now: Timestamp) -> kube::Result<Option<Self>> {
        let Some(promotion) = &repo.spec.promotion else { return Ok(None) };
        let own = caches.snapshots_of(repo)?;
        // After a restore, status says nothing.
        let is_restored = repo.checkpoint().restored_up_to > 0 && repo.running_snapshot().is_empty();
        let is_unknown = is_restored || repo.status.as_ref().is_none_or(|status| status.snapshot.is_empty());
        let running = own.iter().rfind(|snapshot| is_unknown || snapshot.name_any() == repo.running_snapshot());
        let running = running.map(Arc::as_ref);
        let source = match find_source(repo, &promotion.from, caches) {
            Ok(source) => source,
            Err(verdict) => {
                let status = repo.status.as_ref().and_then(|status| status.promotion.as_ref());
                let soaked_up_to = status.map(|status| status.soaked_up_to.clone()).unwrap_or_default();
                let status = PromotionStatus { soaked_up_to, ..PromotionStatus::default() };
                return Ok(Some(Self { wanted: running.and_then(Wanted::as_before), verdict, status, recheck: None }));
            }
        };
        let snapshots = caches.snapshots_of(&source)?;
        let tested = Tested::of(repo, &source, &snapshots, now);
        let from = Key::of(&*source).to_string();
        Ok(Some(Decider { promotion, from, snapshots: &snapshots, tested, running }.decide(now)))
    }

    /// Why there is nothing for a Job to read.
    pub fn obstacle(&self) -> Option<Failure> {
        let Verdict { reason, message, .. } = &self.verdict;
        let failure = Failure { retry: !reason.ends_a_sync(), ..Failure::permanent(reason.clone(), message) };
        self.wanted.is_none().then_some(failure)
    }
}

/// The answer does not tell whether a GitRepo exists in a namespace that has not consented.
fn find_source(repo: &GitRepo, from: &str, caches: &Caches) -> Result<Arc<GitRepo>, Verdict> {
    let followed_by =
        |follower: &GitRepo| caches.live_repo(&source_of(follower)?).filter(|source| may_follow(follower, source));
    let Some(source) = followed_by(repo) else {
        let consent = if from.contains('/') { ", or lacks this namespace in its spec.followerNamespaces" } else { "" };
        let message = format!("spec.promotion.from names the GitRepo {from}, which does not exist{consent}");
        return Err(Verdict::no(Reason::SourceNotFound, message));
    };
    let own = Key::of(repo);
    let mut chain = vec![own.clone()];
    let mut next = Some(source.clone());
    while let Some(stage) = next {
        let key = Key::of(&*stage);
        if key == own {
            let names: Vec<_> = chain.iter().chain([&own]).map(|key| &*key.name).collect();
            return Err(Verdict::no(Reason::PromotionCycle, format!("it follows itself: {}", names.join(" -> "))));
        }
        next = followed_by(&stage).filter(|_| !chain.contains(&key));
        chain.push(key);
    }
    Ok(source)
}

struct Decider<'a> {
    promotion: &'a Promotion,
    /// The source, with its namespace.
    from: String,
    /// The source's Snapshots.
    snapshots: &'a [Arc<Snapshot>],
    tested: Tested<'a>,
    /// The follower's own Snapshot that has reached its clusters.
    running: Option<&'a Snapshot>,
}

impl Decider<'_> {
    fn decide(&self, now: Timestamp) -> Following {
        let chosen = if self.promotion.approval { self.approved() } else { self.newest() };
        let wanted = chosen.or_else(|| Wanted::as_before(self.running?));
        let commit = wanted.as_ref().map(|wanted| wanted.commit.as_str());
        let position = commit.and_then(|commit| self.position_of(commit));
        let is_newer = |snapshot: &Snapshot| Some(snapshot.sequence()) > position;
        let candidate = self.tested.qualified.last().filter(|newest| self.promotion.approval && is_newer(newest));
        let candidate = candidate.map(|snapshot| snapshot.spec.commit.clone()).unwrap_or_default();
        let next_soak = self.tested.soaking.iter().find(|soak| is_newer(soak.snapshot));
        Following {
            verdict: self.verdict(commit, &candidate, next_soak, now),
            status: PromotionStatus { soaked_up_to: self.tested.soaked_up_to.clone(), candidate },
            recheck: self.tested.soaking.iter().filter_map(|soak| soak.ends_at).filter(|end| *end > now).min(),
            wanted,
        }
    }

    fn approved(&self) -> Option<Wanted> {
        let approved = &self.promotion.approved;
        if approved.is_empty() {
            return None;
        }
        match self.tested.qualified_reading(approved) {
            Some(snapshot) => Some(self.wanted(&snapshot.spec.commit, Some(snapshot), false)),
            None => self.forced().filter(|forced| forced.commit.starts_with(approved)),
        }
    }

    /// A follower never goes back by itself, because that would be a rollback that nobody has asked for.
    fn newest(&self) -> Option<Wanted> {
        let newest =
            self.tested.qualified.last().map(|snapshot| self.wanted(&snapshot.spec.commit, Some(snapshot), false));
        let newest_position = self.tested.qualified.last().map(|snapshot| snapshot.sequence());
        let forced = self.forced().filter(|forced| {
            self.tested.qualified_reading(&forced.commit).is_none()
                && self.position_of(&forced.commit) > newest_position
        });
        let floor = self.running.and_then(|running| self.position_of(&running.spec.commit));
        forced.or(newest).filter(|wanted| self.position_of(&wanted.commit) >= floor)
    }

    fn forced(&self) -> Option<Wanted> {
        let commit = &self.promotion.forced;
        let reading = self.snapshots.iter().rfind(|snapshot| snapshot.spec.commit == *commit);
        (!commit.is_empty()).then(|| self.wanted(commit, reading.map(Arc::as_ref), true))
    }

    fn wanted(&self, commit: &str, reading: Option<&Snapshot>, forced: bool) -> Wanted {
        let charts = reading.map(|snapshot| snapshot.spec.charts.clone()).unwrap_or_default();
        Wanted { commit: commit.to_owned(), promoted: Promoted { from: self.from.clone(), forced }, charts }
    }

    /// Where a commit stands in the source's history. One that is not there compares as older than all.
    fn position_of(&self, commit: &str) -> Option<u64> {
        self.snapshots.iter().rfind(|snapshot| snapshot.spec.commit == commit).map(|snapshot| snapshot.sequence())
    }

    fn verdict(&self, wanted: Option<&str>, candidate: &str, next_soak: Option<&Soak<'_>>, now: Timestamp) -> Verdict {
        let Promotion { from, approval, approved, .. } = self.promotion;
        if *approval && !wanted.unwrap_or_default().starts_with(approved) {
            if let Some(soak) = self.tested.soak_of(approved) {
                return self.soaking(soak, now);
            }
            let message = format!("the approved commit {} is no healthy release of {from}", short(approved));
            return Verdict::no(Reason::NotTested, message);
        }
        if !candidate.is_empty() {
            return Verdict::no(Reason::AwaitingApproval, format!("commit {} waits for approval", short(candidate)));
        }
        match (next_soak, wanted) {
            (Some(soak), _) => self.soaking(soak, now),
            (None, Some(commit)) => {
                Verdict::yes(Reason::Promoted, format!("commit {} came from {from}", short(commit)))
            }
            (None, None) => Verdict::no(Reason::NotTested, format!("it waits for a commit to be healthy in {from}")),
        }
    }

    fn soaking(&self, soak: &Soak<'_>, now: Timestamp) -> Verdict {
        let commit = short(&soak.snapshot.spec.commit);
        let from = &self.promotion.from;
        let message = match soak.ends_at {
            Some(end) if end <= now => format!("commit {commit} soaks until {from} has deployed its newer commit"),
            Some(end) => format!("commit {commit} soaks in {from} until {end:.0}"),
            None => format!("commit {commit} starts its soak again once {from} is healthy"),
        };
        Verdict::no(Reason::Soaking, message)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{from_json, history};

    /// Gives the wanted commit and the reason, for a follower that runs the commit `running` if that is not empty.
    fn decision(words: &str, mut promotion: Value, running: &str) -> String {
        promotion["from"] = "dev".into();
        let follower: GitRepo = from_json(json!({"metadata": {}, "spec": {"repo": "", "promotion": promotion}}));
        let source = from_json(json!({"metadata": {}, "spec": {"repo": ""}}));
        let snapshots = history(words);
        let own: Snapshot = from_json(json!({"metadata": {}, "spec": {"commit": running, "promoted": {}}}));
        let now = Timestamp::default();
        let decider = Decider {
            promotion: follower.spec.promotion.as_ref().unwrap(),
            from: "team/dev".into(),
            snapshots: &snapshots,
            tested: Tested::of(&follower, &source, &snapshots, now),
            running: (!running.is_empty()).then_some(&own),
        };
        let Following { wanted, verdict, .. } = decider.decide(now);
        let describe = |wanted: Wanted| wanted.commit + if wanted.promoted.forced { " forced" } else { "" };
        format!("{} {}", wanted.map_or("none".into(), describe), verdict.reason)
    }

    #[test]
    fn a_follower_takes_the_newest_healthy_commit_and_never_goes_back() {
        for (words, promotion, running, expected) in [
            ("a:Deploying", json!({}), "", "none NotTested"),
            ("a:Healthy b:Healthy c:Deploying", json!({}), "c1", "c2 Promoted"),
            ("a:Healthy b:RolledBack", json!({}), "c2", "c2 Promoted"),
            ("a:Healthy b:Healthy", json!({"soak": "1h"}), "c1", "c1 Soaking"),
            ("a:Healthy b:Deploying", json!({"forced": "c2"}), "c1", "c2 forced Promoted"),
            ("a:Superseded b:Healthy", json!({"forced": "c1"}), "c1", "c2 Promoted"),
        ] {
            assert_eq!(decision(words, promotion.clone(), running), expected, "{words} {promotion}");
        }
    }

    #[test]
    fn an_approval_is_for_one_commit_and_replaces_no_test() {
        for (mut promotion, running, expected) in [
            (json!({}), "", "none AwaitingApproval"),
            (json!({"approved": "c1"}), "c2", "c1 AwaitingApproval"),
            (json!({"approved": "c2"}), "c1", "c2 Promoted"),
            (json!({"approved": "c2", "soak": "1h"}), "c1", "c1 Soaking"),
            (json!({"approved": "c3"}), "c1", "c1 NotTested"),
            (json!({"approved": "c3", "forced": "c3"}), "c1", "c3 forced Promoted"),
            (json!({"approved": "c3", "forced": "c9"}), "c1", "c1 NotTested"),
            (json!({"approved": "c0"}), "c0", "c0 AwaitingApproval"),
        ] {
            promotion["approval"] = true.into();
            assert_eq!(
                decision("a:Healthy b:Healthy c:Deploying", promotion.clone(), running),
                expected,
                "{promotion}"
            );
        }
    }
}
