//! Writes a commit's files to disk, exactly as stored: no filters, no hooks, no line-end conversion.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use git2::{Odb, Oid, Repository, Tree, TreeEntry};

use super::Commit;
use super::commit::damaged;
use crate::api::{Failure, Limits, Reason};

// These are the modes of a tree's entries. Any other mode is a file.
const DIRECTORY: i32 = 0o040_000;
const SYMLINK: i32 = 0o120_000;
const SUBMODULE: i32 = 0o160_000;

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
        let objects = self.repository.odb().map_err(damaged)?;
        let mut writer = TreeWriter { repository: &self.repository, objects, budget, gitlinks: Vec::new() };
        writer.write_tree(&tree, directory, 0)?;
        let urls = submodule_urls(&self.read_gitmodules(&tree).unwrap_or_default());
        let mut submodules = Vec::new();
        for Gitlink { path, commit } in writer.gitlinks {
            // One that .gitmodules does not list stays empty, as with git: someone added a nested clone by mistake.
            if let Ok(relative_path) = path.strip_prefix(directory)
                && let Some(url) = urls.get(relative_path)
            {
                submodules.push(Submodule { url: url.clone(), path, commit: commit.to_string() });
            }
        }
        Ok(submodules)
    }

    fn read_gitmodules(&self, tree: &Tree<'_>) -> Option<String> {
        let entry = tree.get_name(".gitmodules")?;
        let blob = self.repository.find_blob(entry.id()).ok()?;
        Some(String::from_utf8_lossy(blob.content()).into_owned())
    }
}

/// An entry of a tree that stands for a commit of another repository.
struct Gitlink {
    path: PathBuf,
    commit: Oid,
}

struct TreeWriter<'a> {
    repository: &'a Repository,
    objects: Odb<'a>,
    budget: &'a mut Budget,
    gitlinks: Vec<Gitlink>,
}

impl TreeWriter<'_> {
    fn write_tree(&mut self, tree: &Tree<'_>, directory: &Path, depth: usize) -> Result<(), Failure> {
        self.budget.limits.check_nesting(depth).map_err(|failure| failure.at("directories"))?;
        for entry in tree {
            let name = entry.name_bytes();
            if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
                return Err(unsafe_path(&entry, "it would leave its directory"));
            }
            let size = self.size_of(&entry)?;
            self.budget.spend(size)?;
            let path = directory.join(OsStr::from_bytes(name));
            self.create(&entry, &path)?;
            match entry.filemode() {
                DIRECTORY => {
                    let subtree = self.repository.find_tree(entry.id()).map_err(damaged)?;
                    self.write_tree(&subtree, &path, depth + 1)?;
                }
                SUBMODULE => self.gitlinks.push(Gitlink { path, commit: entry.id() }),
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads only the object's header, so that a file past the limit is never loaded.
    fn size_of(&self, entry: &TreeEntry<'_>) -> Result<u64, Failure> {
        if matches!(entry.filemode(), DIRECTORY | SUBMODULE) {
            return Ok(0);
        }
        let (size, _kind) = self.objects.read_header(entry.id()).map_err(damaged)?;
        Ok(size as u64)
    }

    /// Creates a file, a link or an empty directory.
    fn create(&self, entry: &TreeEntry<'_>, path: &Path) -> Result<(), Failure> {
        let read_blob = || self.repository.find_blob(entry.id()).map_err(damaged);
        // Each of these fails if the name exists, so nothing is ever written through a link.
        let created = match entry.filemode() {
            DIRECTORY | SUBMODULE => std::fs::create_dir(path),
            SYMLINK => symlink(OsStr::from_bytes(read_blob()?.content()), path),
            _ => write_new_file(path, read_blob()?.content()),
        };
        match created {
            Ok(()) => Ok(()),
            Err(error) if error.kind() == ErrorKind::StorageFull => Err(error.into()),
            Err(error) => Err(unsafe_path(entry, error)),
        }
    }
}

fn write_new_file(path: &Path, content: &[u8]) -> std::io::Result<()> {
    File::create_new(path)?.write_all(content)
}

fn unsafe_path(entry: &TreeEntry<'_>, why: impl Display) -> Failure {
    let name = String::from_utf8_lossy(entry.name_bytes());
    Failure::permanent(Reason::UnsafePath, format!("cannot check out {name:?}: {why}"))
}

/// Reads the URL of each path from `.gitmodules`. libgit2's reader would follow an `[include]` out of the checkout.
fn submodule_urls(gitmodules: &str) -> HashMap<PathBuf, String> {
    let mut urls = HashMap::new();
    for section in gitmodules.split("[submodule") {
        if let Some(path) = setting(section, "path")
            && let Some(url) = setting(section, "url")
        {
            urls.insert(path.into(), url.to_owned());
        }
    }
    urls
}

fn setting<'a>(section: &'a str, wanted: &str) -> Option<&'a str> {
    let mut settings = section.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"'))
}
