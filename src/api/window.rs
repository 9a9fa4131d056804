//! When deploys may start.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::constraints::DURATION;
use super::is_default;

/// A time that comes round on a schedule, in which deploys may or may not start.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// `allow` or `deny`. Default: `allow`. A deny wins; if there is any allow, one of those must be open.
    pub kind: WindowKind,
    /// When it opens: minute, hour, day of the month, month and day of the week, as in cron. Sunday is 0 or 7.
    #[serde_with(skip_apply)]
    #[schemars(length(max = 128))]
    #[x_kube(validation = Rule::new(r"self.matches(r'^\s*(@[a-z]+|\S+(\s+\S+){4})\s*$')")
        .message("must have five fields, such as 0 22 * * 1-5"))]
    #[x_kube(validation = Rule::new(
        r"!self.matches(r'(?i)^\s*\S+\s+\S+\s+(3[01]\s+(0?2|feb)|31\s+(0?[469]|11|apr|jun|sep|nov))\s+[*?]\s*$')"
    ).message("names a day that no year has, so the window would never open"))]
    pub schedule: String,
    /// How long it stays open, such as `2h`. This is real time, also when the clocks change.
    #[serde_with(skip_apply)]
    #[schemars(length(max = 32), regex(pattern = DURATION))]
    #[x_kube(validation = Rule::new("self.matches('[1-9]')").message("is zero, so the window would never open"))]
    pub duration: String,
    /// The zone of the schedule, such as `Europe/Berlin`. Default: UTC.
    #[schemars(length(max = 64))]
    #[x_kube(validation = Rule::new("self == '' || timestamp('2026-01-01T00:00:00Z').getHours(self) >= 0")
        .message("must be the name of a time zone, such as Europe/Berlin"))]
    pub time_zone: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindowKind {
    #[default]
    Allow,
    Deny,
}

/// A change that a Cluster's windows let through. The rest of it may follow after they have closed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WindowPass {
    /// Of a GitRepo's passes on one cluster, only that with the highest number holds.
    pub number: u64,
    /// A digest of all that the GitRepo wanted on the cluster.
    pub wanted: String,
}
