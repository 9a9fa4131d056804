//! Prometheus metrics. Label values are fixed words, never a user's text.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::errors::is_conflict;

/// A family of metrics with one label.
type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub leader: Gauge,
    pub queue_depth: Gauge,
    pub jobs_running: Gauge,
    pub queue_wait: Histogram,
    pub commit_to_ready: Histogram,
    gitrepos: Labelled<Gauge>,
    polls: Labelled<Counter>,
    webhooks: Labelled<Counter>,
    notifications: Labelled<Counter>,
    job_duration: Labelled<Histogram>,
    reconciles: Labelled<Counter>,
    errors: Labelled<Counter>,
    conflicts: Labelled<Counter>,
    registry: Registry,
}

fn seconds_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.25, 2.0, 14))
}

/// Registers a metric and hands it back, so that a field is described where it is made.
struct Registrar(Registry);

impl Registrar {
    fn add<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.0.register(name, help, metric.clone());
        metric
    }
}

impl Metrics {
    fn new() -> Self {
        let mut registrar = Registrar(Registry::with_prefix("towline"));
        Self {
            leader: registrar.add("leader", "1 while this process leads", Gauge::default()),
            queue_depth: registrar.add("queue_depth", "Jobs that wait for a slot", Gauge::default()),
            jobs_running: registrar.add("jobs_running", "Jobs that hold a slot", Gauge::default()),
            queue_wait: registrar.add("queue_wait_seconds", "Time from queued to admitted", seconds_histogram()),
            commit_to_ready: registrar.add(
                "commit_to_ready_seconds",
                "Time from seeing a commit to Ready",
                seconds_histogram(),
            ),
            gitrepos: registrar.add("gitrepos", "GitRepos by state", Labelled::default()),
            polls: registrar.add("polls", "Polls of git servers by result", Labelled::default()),
            webhooks: registrar.add("webhooks", "Webhook requests by result", Labelled::default()),
            notifications: registrar.add("notifications", "Attempts to notify by result", Labelled::default()),
            job_duration: registrar.add(
                "job_duration_seconds",
                "Time from admitted to ended",
                Labelled::new_with_constructor(seconds_histogram),
            ),
            reconciles: registrar.add("reconciles", "Passes by controller", Labelled::default()),
            errors: registrar.add("reconcile_errors", "Passes that failed, by controller", Labelled::default()),
            conflicts: registrar.add("conflicts", "Writes that met a newer object, by controller", Labelled::default()),
            registry: registrar.0,
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        let _ = encode(&mut text, &self.registry);
        text
    }
}

pub(super) fn reconciled<T>(controller: &'static str, result: &kube::Result<T>) {
    let labels = [("controller", controller)];
    METRICS.reconciles.get_or_create(&labels).inc();
    if result.as_ref().is_err_and(is_conflict) {
        conflict(controller);
        return;
    }
    // A pass that succeeds makes the counters too, so that they show zero at first.
    METRICS.conflicts.get_or_create(&labels).inc_by(0);
    let errors = METRICS.errors.get_or_create(&labels);
    if result.is_err() {
        errors.inc();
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

pub fn notified(result: &'static str) {
    METRICS.notifications.get_or_create(&[("result", result)]).inc();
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
    notified("test");
    count_gitrepos("test", 0);
}
