//! What the reading of a commit depended on.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{digest, is_default};

/// All that decided a Snapshot's bundles. A commit that leaves it alone needs no Job.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// A digest of the image and the settings that the commit was read with.
    pub reader: String,
    /// The paths that were read or looked for. A directory comes before what is in it.
    pub paths: Vec<Input>,
}

/// One path of a commit.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// The path from the top directory, which is the empty path.
    pub path: String,
    /// `File`, `Directory`, `Link` or `Submodule`. Without this, nothing was there.
    pub kind: Option<EntryKind>,
    /// Its id in git.
    pub id: String,
    /// Of this directory, only the paths that are listed too count, and its `names`.
    pub in_part: bool,
    /// A digest of the names and kinds of its entries, if a wildcard was matched against them.
    pub names: String,
}

impl Inputs {
    /// Whether a commit can change some file and leave the inputs alone.
    pub fn leave_something_out(&self) -> bool {
        self.paths.first().is_some_and(|top| top.in_part)
    }
}

pub fn digest_of_names<'a>(entries: impl Iterator<Item = (&'a str, EntryKind)>) -> String {
    digest(&entries.collect::<BTreeMap<_, _>>())
}

/// Splits a path into its directory and its name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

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
