//! Files by relative path, none of which can lead outside their directory.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::{Failure, Reason};

/// File contents by relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Writes off the async thread, because a chart can hold thousands of files.
pub async fn write_files(directory: &Path, files: Files) -> Result<(), Failure> {
    let directory = directory.to_owned();
    let write_all = move || {
        for (name, bytes) in files {
            let path = directory.join(join("", &name)?);
            std::fs::create_dir_all(path.parent().unwrap_or(&directory))?;
            std::fs::write(path, bytes)?;
        }
        Ok(())
    };
    tokio::task::spawn_blocking(write_all).await?
}

pub fn escapes(path: &str) -> Failure {
    Failure::permanent(Reason::UnsafePath, format!("{path} leads outside the checkout"))
}

/// Joins and tidies paths without looking at the disk.
pub fn join(base: &str, path: &str) -> Result<String, Failure> {
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')).filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part);
        } else if parts.pop().is_none() {
            return Err(escapes(path));
        }
    }
    if path.starts_with('/') { Err(escapes(path)) } else { Ok(parts.join("/")) }
}

pub fn child(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

pub fn json_file(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("JSON values can be written")
}

pub fn from_json_file<T: DeserializeOwned>(files: &Files, path: &str) -> Result<T, Failure> {
    let parsed = files.get(path).and_then(|bytes| serde_json::from_slice(bytes).ok());
    parsed.ok_or_else(|| Failure::permanent(Reason::UnknownFormat, format!("the Content holds no readable {path}")))
}
