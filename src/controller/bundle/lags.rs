//! What holds pruning back while other GitRepos catch up. `peers.rs` finds that out.

use crate::api::{Failure, Reason};

/// A peer that has yet to list what it wants.
#[derive(Clone, Debug, PartialEq)]
pub struct Lag {
    pub peer: String,
    /// Without one, it lags on every cluster.
    pub cluster: Option<String>,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    OnItsWay,
    /// It has failed or is held, which may last.
    Stopped,
    /// It has a newer commit, which may have moved an object back.
    Ahead,
}

impl Pace {
    pub fn of(reason: &Reason) -> Self {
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
pub struct Lags(pub Vec<Lag>);

impl Lags {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn may_end_soon(&self) -> bool {
        self.0.iter().any(|lag| lag.pace == Pace::OnItsWay)
    }

    /// Returns why nothing may be deleted on this cluster yet. A peer that has stopped or is ahead holds back only data.
    pub fn hold(&self, cluster: &str, stake: Stake) -> Option<Failure> {
        let holds = |lag: &&Lag| {
            let is_on_cluster = lag.cluster.as_ref().is_none_or(|lagging| lagging == cluster);
            is_on_cluster && (lag.pace == Pace::OnItsWay || stake == Stake::Data)
        };
        let Lag { peer, pace, .. } = self.0.iter().find(holds)?;
        let message = match pace {
            Pace::OnItsWay => format!("pruning waits for GitRepo {peer}, which reads the same commits"),
            Pace::Ahead => {
                format!("data that has left git stays until the newer commit of GitRepo {peer} is read here too")
            }
            Pace::Stopped => format!(
                "data that has left git may be moving to GitRepo {peer}, which reads the same commits; \
                 it stays until that one is mended, resumed or deleted"
            ),
        };
        Some(Failure::transient(Reason::Deploying, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_that_has_stopped_holds_back_only_data_on_its_cluster() {
        let lags = Lags(vec![Lag { peer: "other".into(), cluster: Some("edge".into()), pace: Pace::Stopped }]);
        assert!(lags.hold("edge", Stake::Data).is_some());
        assert!(lags.hold("edge", Stake::Downtime).is_none());
        assert!(lags.hold("local", Stake::Data).is_none());
    }
}
