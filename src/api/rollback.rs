//! What the Bundles are told of pins and rollbacks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// How pinned Snapshots are deployed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PinOptions {
    /// Moves all clusters at once, whatever the `rolloutStrategy` says.
    pub now: bool,
    /// Runs no hook and no Job, and waits for no wave.
    pub no_hooks: bool,
}

/// Which of a GitRepo's bundles are not at its newest commit, on purpose.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// `autoRollback` has taken all of them back.
    pub automatic: bool,
    /// The GitRepo's `pinnedSnapshot`.
    pub snapshot: String,
    /// The GitRepo's `pinnedBundles`.
    pub bundles: BTreeMap<String, String>,
    /// The GitRepo's `pinOptions`.
    pub options: PinOptions,
}

impl Rollback {
    /// Returns how a bundle is to be taken back, if it is.
    pub fn of_bundle(&self, name: &str) -> Option<PinOptions> {
        if !self.snapshot.is_empty() || self.bundles.contains_key(name) {
            return Some(self.options);
        }
        self.automatic.then(PinOptions::default)
    }
}
