//! The only way to a repository's files. Nothing outside the checkout can be reached through it.

use std::cell::RefCell;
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
    unfetched: RefCell<Vec<String>>,
    fetcher: RefCell<Fetcher>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    File,
    Directory,
    Link,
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
        let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let (mut real, mut links) = (String::new(), 0);
        while let Some(part) = pending.pop() {
            let next = join(&real, &part).map_err(|_| escapes(path))?;
            let Ok(metadata) = self.root.join(&next).symlink_metadata() else { return Ok(None) };
            if metadata.is_symlink() && !next.is_empty() {
                let target = self.root.join(&next).read_link()?;
                links += 1;
                if links > MAX_LINKS {
                    return Err(Failure::permanent(Reason::UnsafePath, format!("{path} is a loop of symbolic links")));
                }
                if target.is_absolute() {
                    return Err(escapes(path));
                }
                pending.extend(target.to_string_lossy().rsplit('/').map(str::to_owned));
                continue;
            }
            if self.is_unfetched(&next) {
                self.unfetched.replace(self.fetcher.borrow_mut()(&next)?);
            }
            real = next;
        }
        Ok(Some(real))
    }

    pub fn is_directory(&self, path: &str) -> Result<bool, Failure> {
        Ok(self.resolve(path)?.is_some_and(|real| self.root.join(real).is_dir()))
    }

    pub fn is_file(&self, path: &str) -> Result<bool, Failure> {
        Ok(self.resolve(path)?.is_some_and(|real| self.root.join(real).is_file()))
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

    /// A directory's entries by name, without `.git`.
    pub fn list(&self, directory: &str) -> Result<Vec<(String, Node)>, Failure> {
        self.limits.check_nesting(directory.split('/').count()).map_err(|failure| failure.at("directories"))?;
        let mut entries = Vec::new();
        for entry in self.existing(directory)?.read_dir()? {
            let entry = entry?;
            let kind = entry.file_type()?;
            let node = if kind.is_symlink() {
                Node::Link
            } else if kind.is_dir() {
                Node::Directory
            } else {
                Node::File
            };
            entries.push((entry.file_name().to_string_lossy().into_owned(), node));
        }
        entries.retain(|(name, _)| name != ".git");
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    fn existing(&self, path: &str) -> Result<PathBuf, Failure> {
        let why = if path.contains('\u{fffd}') { "has a name that is not UTF-8" } else { "does not exist" };
        let real =
            self.resolve(path)?.ok_or_else(|| Failure::permanent(Reason::FileNotFound, format!("{path} {why}")))?;
        Ok(self.root.join(real))
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, Failure> {
        let file = self.existing(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Failure::permanent(Reason::FileNotFound, format!("{} is not a file", shown(path))));
        }
        Limits::check(&format!("the size of {path}"), metadata.len(), "fileMiB", self.limits.file_mib)?;
        let bytes = std::fs::read(file)?;
        if bytes.starts_with(LFS_POINTER) {
            let problem =
                format!("{path} is a Git LFS pointer, and Towline does not fetch from LFS; commit the file itself");
            return Err(Failure::permanent(Reason::LFSPointer, problem));
        }
        Ok(bytes)
    }
}
