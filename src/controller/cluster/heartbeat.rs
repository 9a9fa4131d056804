//! Whether a cluster answers, from its Lease. Silence is timed on the hub's own clock.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::hub::{lease_key, of_hub_object};
use crate::api::condition::{self, REACHABLE, Verdict};
use crate::api::names::PROBLEM_ANNOTATION;
use crate::api::{Cluster, Reason, Route};
use crate::controller::Context;
use crate::runtime::{Key, Next};

#[derive(Default)]
pub struct Heartbeats(Mutex<HashMap<Key, Beat>>);

#[derive(Clone, Copy)]
struct Beat {
    at: Instant,
    /// This process saw the Lease change. One that it merely found may be long dead.
    witnessed: bool,
}

impl Heartbeats {
    pub fn note(&self, cluster: Key, witnessed: bool) {
        self.0.lock().insert(cluster, Beat { at: Instant::now(), witnessed });
    }

    pub fn forget(&self, cluster: &Key) {
        self.0.lock().remove(cluster);
    }
}

/// An agent can edit its Lease's labels, so they count only if the Lease is where that Cluster's belongs.
pub fn of_heartbeat(context: &Context, lease: &Lease) -> Option<Key> {
    of_hub_object(lease)
        .filter(|key| context.clusters.get(key).is_some_and(|cluster| lease_key(&cluster) == Key::of(lease)))
}

pub fn judge(context: &Context, cluster: &Cluster) -> (Verdict, Next) {
    if cluster.route() == Route::Local {
        return (Verdict::yes(Reason::Local, "Towline runs in this cluster"), Next::Rest);
    }
    let lease = context.leases.get(&lease_key(cluster));
    if let Some(problem) = lease.as_ref().and_then(|lease| lease.annotations().get(PROBLEM_ANNOTATION)) {
        return (Verdict::no(Reason::Unreachable, problem), Next::Rest);
    }
    let spec = lease.and_then(|lease| lease.spec.clone()).unwrap_or_default();
    let (Some(renewed), Some(seconds)) = (spec.renew_time, spec.lease_duration_seconds) else {
        let advice =
            format!("no agent has checked in; `towline cluster add {}` prints how to install one", cluster.name_any());
        let verdict = if cluster.route() == Route::Agent {
            Verdict::no(Reason::WaitingForAgent, advice)
        } else {
            Verdict::new(None, Reason::Connecting, "not tried yet")
        };
        return (verdict, Next::Rest);
    };
    let beat =
        *context.heartbeats.0.lock().entry(Key::of(cluster)).or_insert(Beat { at: Instant::now(), witnessed: false });
    let was_silent = condition::find(cluster.conditions(), REACHABLE)
        .is_some_and(|reachable| reachable.reason == Reason::Unreachable.as_str());
    let left = Duration::from_secs(seconds.unsigned_abs().into()).checked_sub(beat.at.elapsed());
    match left.filter(|_| beat.witnessed || !was_silent) {
        Some(left) => (Verdict::yes(Reason::Heartbeat, "the cluster answers"), Next::After(left)),
        None => (Verdict::no(Reason::Unreachable, format!("no heartbeat since {:.0}", renewed.0)), Next::Rest),
    }
}
