//! Leader election on a Lease. Expiry is judged on the local monotonic clock, so skew does not matter.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The Lease as last seen, and when it was first seen like that.
    seen: Option<(Lease, Instant)>,
    /// When the last successful write was sent.
    renewed: Instant,
}

impl Election {
    pub fn new(client: Client, namespace: &str, name: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "towline".into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let api = Api::namespaced(client, namespace);
        Self { api, name: name.to_owned(), identity, duration, seen: None, renewed: Instant::now() }
    }

    /// A leader gives up after this long, a third of the lease before anyone else may start.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    /// Returns once this process leads.
    pub async fn acquire(&mut self) {
        loop {
            match timeout(self.renew_deadline() / 2, self.try_hold()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) => tracing::warn!(error = super::describe(&error), "cannot read or take the lease"),
                _ => {}
            }
            sleep(self.duration / 15).await;
        }
    }

    /// Returns once this process must stop working.
    pub async fn lost(&mut self) {
        loop {
            let (deadline, pause) = (self.renewed + self.renew_deadline(), self.duration / 7);
            let attempt = async {
                sleep(pause).await;
                timeout(pause * 2, self.try_hold()).await
            };
            match timeout_at(deadline, attempt).await {
                Err(_) | Ok(Ok(Ok(false))) => return,
                Ok(Ok(Err(error))) => tracing::warn!(error = super::describe(&error), "cannot renew the lease"),
                Ok(_) => {}
            }
        }
    }

    pub async fn release(&mut self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.identity) {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(Duration::from_secs(3), release).await, Ok(Ok(()))) {
            tracing::warn!("cannot release the lease; it will expire");
        }
    }

    async fn try_hold(&mut self) -> kube::Result<bool> {
        let started = Instant::now();
        let stored = self.api.get_opt(&self.name).await?;
        if let Some(lease) = stored.as_ref().filter(|lease| self.seen.as_ref().is_none_or(|(seen, _)| seen != *lease)) {
            self.seen = Some((lease.clone(), Instant::now()));
        }
        // A deleted Lease still counts as held: its holder has not heard of that yet.
        let old = self.seen.as_ref().and_then(|(lease, _)| lease.spec.clone()).unwrap_or_default();
        let holder = old.holder_identity.unwrap_or_default();
        let term = Duration::from_secs(old.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
        let is_ours = holder == self.identity;
        if !is_ours && !holder.is_empty() && self.seen.as_ref().is_some_and(|(_, since)| since.elapsed() < term) {
            return Ok(false);
        }
        let now = Some(MicroTime(jiff::Timestamp::now()));
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            acquire_time: if is_ours { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(old.lease_transitions.unwrap_or(0) + i32::from(!is_ours)),
            ..LeaseSpec::default()
        };
        let written = if let Some(lease) = stored {
            self.api.replace(&self.name, &PostParams::default(), &Lease { spec: Some(spec), ..lease }).await?
        } else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            self.api.create(&PostParams::default(), &Lease { metadata, spec: Some(spec) }).await?
        };
        self.seen = Some((written, Instant::now()));
        self.renewed = started;
        Ok(true)
    }
}
