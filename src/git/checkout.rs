//! Writes a commit's files to disk, exactly as stored: no filters, no hooks, no line-end conversion.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Oid, Tree};

use super::Commit;
use super::commit::damaged;
use crate::api::{Failure, Limits, Reason};

const DIRECTORY: i32 = 0o040_000;
const SYMLINK: i32 = 0o120_000;
const GITLINK: i32 = 0o160_000;

/// A submodule, of which only the empty directory has been written.
#[derive(Clone, Debug)]
pub struct Submodule {
    pub path: PathBuf,
    pub commit: String,
    pub url: String,
}

/// What a checkout and its submodules have used of the limits.
pub struct Budget {
    limits: Limits,
    files: u64,
    bytes: u64,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, files: 0, bytes: 0 }
    }

    pub fn spend(&mut self, bytes: u64) -> Result<(), Failure> {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        self.limits.check_checkout("the checkout", self.files, self.bytes)
    }
}

impl Commit {
    /// Writes the files into an empty directory, and returns the submodules with their full paths.
    pub fn check_out(&self, directory: &Path, budget: &mut Budget) -> Result<Vec<Submodule>, Failure> {
        let tree = self.repository.find_commit(self.oid).and_then(|commit| commit.tree()).map_err(damaged)?;
        let mut links = Vec::new();
        self.write_tree(&tree, directory, 0, budget, &mut links)?;
        let listing = tree.get_name(".gitmodules").and_then(|entry| self.repository.find_blob(entry.id()).ok());
        let urls = listing.map(|blob| submodule_urls(&String::from_utf8_lossy(blob.content()))).unwrap_or_default();
        let url_of = |path: &Path| urls.get(path.strip_prefix(directory).ok()?).cloned();
        // One that .gitmodules does not list stays empty, as with git: someone added a nested clone by mistake.
        Ok(links
            .into_iter()
            .filter_map(|(path, id)| Some(Submodule { url: url_of(&path)?, path, commit: id.to_string() }))
            .collect())
    }

    fn write_tree(
        &self,
        tree: &Tree<'_>,
        directory: &Path,
        depth: usize,
        budget: &mut Budget,
        links: &mut Vec<(PathBuf, Oid)>,
    ) -> Result<(), Failure> {
        budget.limits.check_nesting(depth).map_err(|failure| failure.at("directories"))?;
        let objects = self.repository.odb().map_err(damaged)?;
        for entry in tree {
            let name = entry.name_bytes();
            let unsafe_name = |why: &dyn std::fmt::Display| {
                Failure::permanent(
                    Reason::UnsafePath,
                    format!("cannot check out {:?}: {why}", String::from_utf8_lossy(name)),
                )
            };
            if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
                return Err(unsafe_name(&"it would leave its directory"));
            }
            let path = directory.join(OsStr::from_bytes(name));
            let is_blob = !matches!(entry.filemode(), DIRECTORY | GITLINK);
            budget.spend(if is_blob { objects.read_header(entry.id()).map_err(damaged)?.0 as u64 } else { 0 })?;
            let blob = || self.repository.find_blob(entry.id()).map_err(damaged);
            // Each of these fails if the name exists, so nothing is ever written through a link.
            let written = match entry.filemode() {
                DIRECTORY | GITLINK => std::fs::create_dir(&path),
                SYMLINK => std::os::unix::fs::symlink(OsStr::from_bytes(blob()?.content()), &path),
                _ => {
                    let blob = blob()?;
                    std::fs::File::create_new(&path).and_then(|mut file| file.write_all(blob.content()))
                }
            };
            written.map_err(|error| {
                if error.kind() == std::io::ErrorKind::StorageFull { error.into() } else { unsafe_name(&error) }
            })?;
            match entry.filemode() {
                DIRECTORY => self.write_tree(
                    &self.repository.find_tree(entry.id()).map_err(damaged)?,
                    &path,
                    depth + 1,
                    budget,
                    links,
                )?,
                GITLINK => links.push((path, entry.id())),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Reads `.gitmodules`. libgit2's reader would follow an `[include]` out of the checkout.
fn submodule_urls(text: &str) -> HashMap<PathBuf, String> {
    let value = |section: &str, key: &str| {
        let mut pairs = section.lines().filter_map(|line| line.split_once('='));
        pairs
            .find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
            .map(|(_, value)| value.trim().trim_matches('"').to_owned())
    };
    text.split("[submodule")
        .filter_map(|section| Some((value(section, "path")?.into(), value(section, "url")?)))
        .collect()
}
