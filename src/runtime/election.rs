//! Leader election on a Lease. Expiry is judged on the local monotonic clock, so skew does not matter.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Key, describe};

const RELEASE_DEADLINE: Duration = Duration::from_secs(3);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    seen: Option<SeenLease>,
    /// When the last successful write was sent.
    renewed: Instant,
}

/// The Lease as it was last seen.
struct SeenLease {
    lease: Lease,
    /// When it was first seen like that.
    since: Instant,
}

impl SeenLease {
    fn new(lease: Lease) -> Self {
        Self { lease, since: Instant::now() }
    }

    fn is_held_against(&self, identity: &str) -> bool {
        let Some(spec) = &self.lease.spec else { return false };
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let term = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
        !holder.is_empty() && holder != identity && self.since.elapsed() < term
    }
}

/// Who holds the Lease after an attempt to take or renew it.
#[derive(PartialEq, Eq)]
enum Holder {
    ThisProcess,
    Another,
    /// The attempt failed, or took too long.
    Unknown,
}

impl Election {
    pub fn new(client: Client, lease: &Key, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "towline".into());
        Self {
            api: Api::namespaced(client, &lease.namespace),
            name: lease.name.to_string(),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            duration,
            seen: None,
            renewed: Instant::now(),
        }
    }

    /// A leader gives up after this long, a third of the lease before anyone else may start.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    /// Returns once this process leads.
    pub async fn acquire(&mut self) {
        loop {
            let holder = self.attempt(self.renew_deadline() / 2, "cannot read or take the lease").await;
            if holder == Holder::ThisProcess {
                return;
            }
            sleep(self.duration / 15).await;
        }
    }

    /// Keeps renewing the Lease, and returns once this process must stop working.
    pub async fn renew_until_lost(&mut self) {
        loop {
            let deadline = self.renewed + self.renew_deadline();
            let Ok(holder) = timeout_at(deadline, self.pause_and_renew()).await else { return };
            if holder == Holder::Another {
                return;
            }
        }
    }

    async fn pause_and_renew(&mut self) -> Holder {
        let pause = self.duration / 7;
        sleep(pause).await;
        self.attempt(pause * 2, "cannot renew the lease").await
    }

    pub async fn release(&self) {
        let released = timeout(RELEASE_DEADLINE, self.clear_own_identity()).await;
        if !matches!(released, Ok(Ok(()))) {
            tracing::warn!("cannot release the lease; it will expire");
        }
    }

    async fn clear_own_identity(&self) -> kube::Result<()> {
        let mut lease = self.api.get(&self.name).await?;
        if let Some(spec) = &mut lease.spec
            && spec.holder_identity.as_ref() == Some(&self.identity)
        {
            spec.holder_identity = None;
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    /// Tries once to take or renew the Lease. An error is logged with `warning`.
    async fn attempt(&mut self, time_limit: Duration, warning: &str) -> Holder {
        match timeout(time_limit, self.take_or_renew()).await {
            Ok(Ok(holder)) => holder,
            Ok(Err(error)) => {
                tracing::warn!(error = describe(&error), "{warning}");
                Holder::Unknown
            }
            Err(_elapsed) => Holder::Unknown,
        }
    }

    async fn take_or_renew(&mut self) -> kube::Result<Holder> {
        let started = Instant::now();
        let stored = self.api.get_opt(&self.name).await?;
        // A deleted Lease still counts as it was last seen: its holder has not heard of the deletion yet.
        if let Some(lease) = &stored
            && self.seen.as_ref().is_none_or(|seen| seen.lease != *lease)
        {
            self.seen = Some(SeenLease::new(lease.clone()));
        }
        if self.seen.as_ref().is_some_and(|seen| seen.is_held_against(&self.identity)) {
            return Ok(Holder::Another);
        }
        let spec = Some(self.spec_as_holder());
        let written = if let Some(lease) = stored {
            self.api.replace(&self.name, &PostParams::default(), &Lease { spec, ..lease }).await?
        } else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            self.api.create(&PostParams::default(), &Lease { metadata, spec }).await?
        };
        self.seen = Some(SeenLease::new(written));
        self.renewed = started;
        Ok(Holder::ThisProcess)
    }

    fn spec_as_holder(&self) -> LeaseSpec {
        let old = self.seen.as_ref().and_then(|seen| seen.lease.spec.clone()).unwrap_or_default();
        let is_renewal = old.holder_identity.as_ref() == Some(&self.identity);
        let transitions = old.lease_transitions.unwrap_or(0);
        let now = Some(MicroTime(Timestamp::now()));
        LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            acquire_time: if is_renewal { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(if is_renewal { transitions } else { transitions + 1 }),
            ..LeaseSpec::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[tokio::test(start_paused = true)]
    async fn only_another_holder_within_its_term_stands_in_the_way() {
        for (holder, seconds_unchanged, is_held) in [
            (Some("other"), 14, true),
            (Some("other"), 15, false),
            (Some("own"), 0, false),
            (Some(""), 0, false),
            (None, 0, false),
        ] {
            let lease = from_json(json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 15}}));
            let seen = SeenLease::new(lease);
            tokio::time::advance(Duration::from_secs(seconds_unchanged)).await;
            assert_eq!(seen.is_held_against("own"), is_held, "{holder:?} after {seconds_unchanged} s");
        }
    }
}
