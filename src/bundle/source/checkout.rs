//! The only way to a repository's files. Nothing outside the checkout can be reached through it.

use std::cell::RefCell;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

use crate::api::{Failure, Limits, Reason};
use crate::content::{child, escapes, join};

const MAX_LINKS: usize = 40;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// Fetches a submodule, and returns those that are still unfetched.
type Fetcher = Box<dyn FnMut(&str) -> Result<Vec<String>, Failure>>;

/// Paths are relative to the root, which is the empty path.
pub struct Checkout {
    root: PathBuf,
    pub limits: Limits,
    /// The submodules that no path has led into yet.
    unfetched: RefCell<Vec<String>>,
    fetcher: RefCell<Fetcher>,
}

/// An entry of a directory.
pub struct Entry {
    pub name: String,
    pub kind: EntryKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    Link,
}

impl EntryKind {
    fn of(file_type: FileType) -> Self {
        if file_type.is_symlink() {
            Self::Link
        } else if file_type.is_dir() {
            Self::Directory
        } else {
            Self::File
        }
    }
}

/// A path as messages show it.
pub fn shown(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

impl Checkout {
    pub fn new(root: &Path, limits: Limits) -> Self {
        Self::with_submodules(root, limits, Vec::new(), Box::new(|_| Ok(Vec::new())))
    }

    pub fn with_submodules(root: &Path, limits: Limits, unfetched: Vec<String>, fetcher: Fetcher) -> Self {
        Self { root: root.to_owned(), limits, unfetched: unfetched.into(), fetcher: fetcher.into() }
    }

    pub fn is_unfetched(&self, path: &str) -> bool {
        self.unfetched.borrow().iter().any(|submodule| submodule == path)
    }

    /// The path with every link followed, or `None` if nothing is there.
    pub fn resolve(&self, path: &str) -> Result<Option<String>, Failure> {
        // The next part to follow is the last in this list.
        let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut resolved = String::new();
        let mut links_followed = 0;
        while let Some(part) = pending.pop() {
            let next = join(&resolved, &part).map_err(|_| escapes(path))?;
            let on_disk = self.root.join(&next);
            let Ok(metadata) = on_disk.symlink_metadata() else { return Ok(None) };
            if metadata.is_symlink() && !next.is_empty() {
                let target = on_disk.read_link()?;
                links_followed += 1;
                if links_followed > MAX_LINKS {
                    return Err(Failure::permanent(Reason::UnsafePath, format!("{path} is a loop of symbolic links")));
                }
                if target.is_absolute() {
                    return Err(escapes(path));
                }
                pending.extend(target.to_string_lossy().rsplit('/').map(str::to_owned));
                continue;
            }
            if self.is_unfetched(&next) {
                self.fetch_submodule(&next)?;
            }
            resolved = next;
        }
        Ok(Some(resolved))
    }

    fn fetch_submodule(&self, path: &str) -> Result<(), Failure> {
        let mut fetch = self.fetcher.borrow_mut();
        let still_unfetched = fetch(path)?;
        self.unfetched.replace(still_unfetched);
        Ok(())
    }

    pub fn is_directory(&self, path: &str) -> Result<bool, Failure> {
        Ok(self.resolve(path)?.is_some_and(|resolved| self.root.join(resolved).is_dir()))
    }

    pub fn is_file(&self, path: &str) -> Result<bool, Failure> {
        Ok(self.resolve(path)?.is_some_and(|resolved| self.root.join(resolved).is_file()))
    }

    /// The first of these names that is a file in the directory.
    pub fn first_file<'a>(&self, directory: &str, names: &[&'a str]) -> Result<Option<&'a str>, Failure> {
        for name in names {
            if self.is_file(&child(directory, name))? {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// A directory's entries in order of name, without `.git`.
    pub fn list(&self, directory: &str) -> Result<Vec<Entry>, Failure> {
        self.limits.check_nesting(directory.split('/').count()).map_err(|failure| failure.at("directories"))?;
        let mut entries = Vec::new();
        for entry in self.path_on_disk(directory)?.read_dir()? {
            let entry = entry?;
            let kind = EntryKind::of(entry.file_type()?);
            let name = entry.file_name().to_string_lossy().into_owned();
            if name != ".git" {
                entries.push(Entry { name, kind });
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Fails if nothing is at the path.
    fn path_on_disk(&self, path: &str) -> Result<PathBuf, Failure> {
        if let Some(resolved) = self.resolve(path)? {
            return Ok(self.root.join(resolved));
        }
        // `list` puts this character where a name is not UTF-8, and such a name leads nowhere.
        let is_mangled = path.contains(char::REPLACEMENT_CHARACTER);
        let problem = if is_mangled { "has a name that is not UTF-8" } else { "does not exist" };
        Err(Failure::permanent(Reason::FileNotFound, format!("{path} {problem}")))
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, Failure> {
        let file = self.path_on_disk(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Failure::permanent(Reason::FileNotFound, format!("{} is not a file", shown(path))));
        }
        Limits::check(&format!("the size of {path}"), metadata.len(), "fileMiB", self.limits.file_mib)?;
        let bytes = fs::read(file)?;
        if bytes.starts_with(LFS_POINTER) {
            let problem =
                format!("{path} is a Git LFS pointer, and Towline does not fetch from LFS; commit the file itself");
            return Err(Failure::permanent(Reason::LFSPointer, problem));
        }
        Ok(bytes)
    }
}
