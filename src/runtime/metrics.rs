//! Prometheus metrics. Label values are fixed words, never a user's text.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

type By<M> = Family<[(&'static str, &'static str); 1], M>;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub leader: Gauge,
    pub queue_depth: Gauge,
    pub jobs_running: Gauge,
    pub queue_wait: Histogram,
    pub commit_to_ready: Histogram,
    gitrepos: By<Gauge>,
    polls: By<Counter>,
    webhooks: By<Counter>,
    job_duration: By<Histogram>,
    reconciles: By<Counter>,
    errors: By<Counter>,
    conflicts: By<Counter>,
    registry: Registry,
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.25, 2.0, 14))
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("towline");
        let r = &mut registry;
        Self {
            leader: add(r, "leader", "1 while this process leads", Gauge::default()),
            queue_depth: add(r, "queue_depth", "Jobs that wait for a slot", Gauge::default()),
            jobs_running: add(r, "jobs_running", "Jobs that hold a slot", Gauge::default()),
            queue_wait: add(r, "queue_wait_seconds", "Time from queued to admitted", seconds()),
            commit_to_ready: add(r, "commit_to_ready_seconds", "Time from seeing a commit to Ready", seconds()),
            gitrepos: add(r, "gitrepos", "GitRepos by state", By::default()),
            polls: add(r, "polls", "Polls of git servers by result", By::default()),
            webhooks: add(r, "webhooks", "Webhook requests by result", By::default()),
            job_duration: add(
                r,
                "job_duration_seconds",
                "Time from admitted to ended",
                By::new_with_constructor(seconds),
            ),
            reconciles: add(r, "reconciles", "Passes by controller", By::default()),
            errors: add(r, "reconcile_errors", "Passes that failed, by controller", By::default()),
            conflicts: add(r, "conflicts", "Writes that met a newer object, by controller", By::default()),
            registry,
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

pub(super) fn reconciled<T>(controller: &'static str, result: &kube::Result<T>) {
    let labels = [("controller", controller)];
    METRICS.reconciles.get_or_create(&labels).inc();
    match result {
        Err(error) if super::http_status(error) == 409 => conflict(controller),
        _ => drop(METRICS.errors.get_or_create(&labels).inc_by(result.is_err().into())),
    }
}

pub fn conflict(controller: &'static str) {
    METRICS.conflicts.get_or_create(&[("controller", controller)]).inc();
}

fn result_label(succeeded: bool) -> [(&'static str, &'static str); 1] {
    [("result", if succeeded { "succeeded" } else { "failed" })]
}

pub fn job_ended(succeeded: bool, took: Duration) {
    METRICS.job_duration.get_or_create(&result_label(succeeded)).observe(took.as_secs_f64());
}

pub fn polled(succeeded: bool) {
    METRICS.polls.get_or_create(&result_label(succeeded)).inc();
}

pub fn webhook_answered(result: &'static str) {
    METRICS.webhooks.get_or_create(&[("result", result)]).inc();
}

pub fn count_gitrepos(state: &'static str, change: i64) {
    METRICS.gitrepos.get_or_create(&[("state", state)]).inc_by(change);
}

/// A family of metrics shows its labels only once it has a sample.
#[cfg(test)]
pub fn sample_every_family() {
    reconciled("test", &Ok(()));
    conflict("test");
    job_ended(true, Duration::ZERO);
    polled(true);
    webhook_answered("test");
    count_gitrepos("test", 0);
}
