//! What the reading of a commit depended on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EntryKind {
    File,
    Directory,
    Link,
    Submodule,
}

impl EntryKind {
    pub fn has_entries(self) -> bool {
        matches!(self, Self::Directory | Self::Submodule)
    }
}
