//! What an import of Flux's or Argo CD's resources is given, and what comes of it.

use std::collections::BTreeMap;

use serde_json::Value;

pub struct Request<'a> {
    /// The tool's resources, and any others.
    pub objects: &'a [Value],
    /// For manifests that name none.
    pub default_namespace: &'a str,
    /// Only the applications of this namespace are converted. What they refer to may be anywhere.
    pub scope: Option<&'a str>,
    pub new_files: Option<NewFiles>,
}

/// The directory that the user has named for what must be added to git.
pub struct NewFiles {
    /// Its path from the repository's root.
    pub path: String,
    /// The URL that its clone came from.
    pub origin: Option<String>,
}

#[derive(Default)]
pub struct Conversion {
    pub objects: Vec<Value>,
    /// The text of each new file, by its path in the user's directory.
    pub files: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// These say where the objects and the files may hold secrets.
    pub possible_secrets: Vec<String>,
    /// What is left to do, in order.
    pub steps: Vec<String>,
}
