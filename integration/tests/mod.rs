//! Tests against the local cluster. `integration/test` starts it, installs the chart and runs them in its network.
//!
//! They are part of the crate's test binary so that they can call a reconciler directly.

#![expect(clippy::needless_pass_by_value, reason = "helpers take `json!` literals")]

mod alone;
mod applying;
mod bad_input;
#[cfg(feature = "bench")]
mod bench;
mod charts;
mod cli;
mod clusters;
mod dashboard;
mod failures;
mod fewer_jobs;
mod from_fleet;
mod git_access;
mod git_refs;
mod health;
mod heirs;
mod helm;
mod judging;
mod leading;
mod lifecycle;
mod losing_towline;
mod moving;
mod moving_in;
mod neighbours;
mod notifying;
mod operating;
mod platforms;
mod previews;
mod pruning;
mod queue;
mod recipes;
mod released;
mod releases;
mod restoring;
mod secrets;
mod soak;
mod status_rules;
mod support;
mod tenants;
mod webhooks;
mod workloads;
