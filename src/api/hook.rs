//! How far the hooks and waves of a revision have got.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ObjectId, is_default};

/// How far the hooks and waves of one revision have got.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sequence {
    /// A digest of the deployment's digest and of its `valuesFrom` data.
    pub revision: String,
    /// The revision has been applied in full once, so applying it again runs no hook and waits for no wave.
    pub was_applied: bool,
    /// The highest wave that has been applied.
    pub applied_wave: Option<i32>,
    /// The highest wave that has been seen to be healthy.
    pub healthy_wave: Option<i32>,
    /// It has hooks that depend on whether its objects turn healthy.
    pub awaits_health: bool,
    /// It has hooks that run when the bundle is removed.
    pub has_delete_hooks: bool,
}

/// One hook at one event. It is stored before the hook is created.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookRun {
    /// `PreApply`, `Apply`, `PostApply`, `OnFailure`, `PreDelete` or `PostDelete`.
    #[serde_with(skip_apply)]
    pub event: HookEvent,
    /// The hook's API group.
    pub group: String,
    /// Its API version.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The object of this attempt has this value in its annotation `towline.dev/hook-attempt`.
    pub attempt: String,
    /// The UID of that object, once it has been seen.
    pub uid: String,
    /// `Pending`, `Succeeded` or `Failed`.
    #[serde_with(skip_apply)]
    pub state: HookState,
    /// How often it may still be run again without being asked.
    pub repeats_left: u32,
    /// The BundleDeployment's `spec.retry` when the attempt began or failed.
    pub retry: String,
    /// Its object is to be deleted after a success.
    pub delete_on_success: bool,
    /// Its object is to be deleted after a failure.
    pub delete_on_failure: bool,
    /// Why it failed, with the end of its log.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HookEvent {
    #[default]
    PreApply,
    Apply,
    PostApply,
    OnFailure,
    PreDelete,
    PostDelete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HookState {
    #[default]
    Pending,
    Succeeded,
    Failed,
}

impl HookEvent {
    pub fn is_deletion(self) -> bool {
        matches!(self, Self::PreDelete | Self::PostDelete)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::PreApply => "pre-apply",
            Self::Apply => "apply",
            Self::PostApply => "post-apply",
            Self::OnFailure => "on-failure",
            Self::PreDelete => "pre-delete",
            Self::PostDelete => "post-delete",
        })
    }
}

impl HookRun {
    pub fn id(&self) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

impl fmt::Display for HookRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the {} hook {}", self.event, self.id())
    }
}
