//! How a GitRepo follows another, and what is recorded of that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::constraints::DURATION;
use super::is_default;

/// Which commits a follower takes from the GitRepo before it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Promotion {
    /// The GitRepo to follow: `name`, or `namespace/name` if its `followerNamespaces` has this namespace.
    #[serde_with(skip_apply)]
    #[schemars(length(max = 127), regex(pattern = "^([a-z0-9][-a-z0-9]*/)?[a-z0-9][-a-z0-9.]*$"))]
    pub from: String,
    /// How long that GitRepo must stay healthy from when it was first healthy on a commit. Default: no time.
    #[schemars(length(max = 32), regex(pattern = DURATION))]
    pub soak: Option<String>,
    /// Deploys only the commit in `approved`.
    pub approval: bool,
    /// The commit to deploy with `approval`, or at least its first seven digits. `towline promote` sets it.
    #[schemars(length(max = 40), regex(pattern = "^([0-9a-f]{7,40})?$"))]
    pub approved: String,
    /// A full commit id that counts as tested although it is not. `towline promote --force` sets it.
    #[schemars(length(max = 40), regex(pattern = "^([0-9a-f]{40})?$"))]
    pub forced: String,
}

/// How far the source's commits have come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PromotionStatus {
    /// The source's newest Snapshot that has finished its soak. Later trouble there does not undo that.
    pub soaked_up_to: String,
    /// The newest commit that waits for approval.
    pub candidate: String,
}

/// How a follower came by a commit.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Promoted {
    /// The source, as `namespace/name`.
    pub from: String,
    /// The commit had not been healthy there, or not for long enough.
    pub forced: bool,
}

/// A version of a chart that was fetched from a repository or a registry.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartVersion {
    /// A digest of the chart's address, which could hold a credential.
    pub address: String,
    /// The chart's name.
    pub name: String,
    /// Its version.
    pub version: String,
}
