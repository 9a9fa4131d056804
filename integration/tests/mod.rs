//! Tests against the local cluster. `integration/test` starts it, installs the chart and runs them in its network.
//!
//! They are part of the crate's test binary so that they can call a reconciler directly.

#![expect(clippy::needless_pass_by_value, reason = "helpers take `json!` literals")]

mod bad_input;
mod failures;
mod lifecycle;
mod operating;
mod queue;
mod status_rules;
mod support;
