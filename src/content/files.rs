//! Files by relative path, none of which can lead outside their directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::api::{Failure, Reason};

/// File contents by relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Writes off the async thread, because a chart can hold thousands of files.
pub async fn write_files(directory: &Path, files: Files) -> Result<(), Failure> {
    let directory = directory.to_owned();
    spawn_blocking(move || write_all(&directory, files)).await?
}

fn write_all(directory: &Path, files: Files) -> Result<(), Failure> {
    for (name, bytes) in files {
        let path = directory.join(join("", &name)?);
        fs::create_dir_all(path.parent().unwrap_or(directory))?;
        fs::write(path, bytes)?;
    }
    Ok(())
}

/// The failure for a path that leads outside the checkout.
pub fn escapes(path: &str) -> Failure {
    Failure::permanent(Reason::UnsafePath, format!("{path} leads outside the checkout"))
}

/// Joins and tidies paths without looking at the disk. It refuses a path that is absolute or climbs above the root.
pub fn join(base: &str, path: &str) -> Result<String, Failure> {
    if path.starts_with('/') {
        return Err(escapes(path));
    }
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop().ok_or_else(|| escapes(path))?;
            }
            name => parts.push(name),
        }
    }
    Ok(parts.join("/"))
}

/// The path of an entry of a directory. Unlike `join`, this checks and tidies nothing.
pub fn child(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

/// Puts files into a directory of a larger tree.
pub fn insert_under(tree: &mut Files, directory: &str, files: Files) {
    for (path, bytes) in files {
        tree.insert(child(directory, &path), bytes);
    }
}

pub fn json_file(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("JSON values can be written")
}

pub fn from_json_file<T: DeserializeOwned>(files: &Files, path: &str) -> Result<T, Failure> {
    let parsed = files.get(path).and_then(|bytes| serde_json::from_slice(bytes).ok());
    parsed.ok_or_else(|| Failure::permanent(Reason::UnknownFormat, format!("the Content holds no readable {path}")))
}
