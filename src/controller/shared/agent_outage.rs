//! Whether the agent of this cluster is at work. Without it, what BundleDeployments say of health is out of date.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::api::{Api, ListParams};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

/// The name of the Lease that the leading agent renews.
const LEASE: &str = "towline-agent";
const LOOK_AGAIN: Duration = Duration::from_secs(10);
/// Once its Lease has run out, an agent gets this long to be replaced.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct AgentOutage {
    last_renewal: Mutex<Option<Renewal>>,
    outage: Mutex<Option<String>>,
}

impl AgentOutage {
    pub fn get(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    /// Reads the agent's Lease, and returns whether the answer has changed.
    pub async fn look(&self, leases: &Api<Lease>) -> bool {
        let only_the_agents = ListParams::default().fields(&format!("metadata.name={LEASE}"));
        // While the Lease cannot be read, nothing is learned of the agent.
        let Ok(Ok(list)) = timeout(LOOK_AGAIN, leases.list(&only_the_agents)).await else { return false };
        let spec = list.items.into_iter().find_map(|lease| lease.spec);
        let mut last = self.last_renewal.lock();
        *last = Renewal::after(last.take(), spec.as_ref(), Timestamp::now());
        let outage = last.as_ref().and_then(Renewal::outage);
        std::mem::replace(&mut *self.outage.lock(), outage.clone()) != outage
    }

    /// Follows the agent's Lease for ever, and calls back when the answer changes.
    pub async fn follow(&self, leases: Api<Lease>, on_change: impl Fn()) {
        loop {
            sleep(LOOK_AGAIN).await;
            if self.look(&leases).await {
                on_change();
            }
        }
    }
}

struct Renewal {
    /// The time on the agent's clock.
    at: Timestamp,
    runs_out: Instant,
}

impl Renewal {
    /// A renewal that this process has seen happen is timed on its own clock, since the agent's may differ.
    fn after(last: Option<Self>, spec: Option<&LeaseSpec>, now: Timestamp) -> Option<Self> {
        let Some(at) = spec.and_then(|spec| spec.renew_time.as_ref()).map(|time| time.0) else { return last };
        let age = match last {
            Some(last) if last.at == at => return Some(last),
            Some(_) => Duration::ZERO,
            None => now.duration_since(at).try_into().unwrap_or_default(),
        };
        let term = Duration::from_secs(spec?.lease_duration_seconds?.unsigned_abs().into());
        Some(Self { at, runs_out: Instant::now() + (term + GRACE).saturating_sub(age) })
    }

    fn outage(&self) -> Option<String> {
        let has_run_out = self.runs_out <= Instant::now();
        has_run_out.then(|| format!("Towline's agent has been silent since {:.0}; run `towline check`", self.at))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn renewed(second: i64) -> LeaseSpec {
        from_json(json!({"renewTime": format!("{:.6}", at(second)), "leaseDurationSeconds": 15}))
    }

    #[tokio::test(start_paused = true)]
    async fn an_agent_is_out_once_its_lease_has_not_moved_for_a_while() {
        let found_old = Renewal::after(None, Some(&renewed(0)), at(100));
        assert!(found_old.as_ref().unwrap().outage().is_some());

        // It moves, so the agent's clock is only behind.
        let moved = Renewal::after(found_old, Some(&renewed(2)), at(110));
        assert!(moved.as_ref().unwrap().outage().is_none());

        sleep(Duration::from_secs(35)).await;
        let deleted = Renewal::after(moved, None, at(145));
        assert!(deleted.unwrap().outage().is_some());
    }
}
