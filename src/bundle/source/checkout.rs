//! The only way to a repository's files. Nothing outside the checkout can be reached through it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::store::Store;
use super::uses::{Use, Uses};
use crate::api::{EntryKind, Failure, Input, Limits, Reason};
use crate::content::{child, escapes, join};
use crate::git::{Entry, GITMODULES};

const MAX_LINKS: usize = 40;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// A directory's entries, by name.
type Listing = Rc<BTreeMap<String, Entry>>;

/// Paths are relative to the root, which is the empty path.
pub struct Checkout {
    pub limits: Limits,
    store: RefCell<Box<dyn Store>>,
    listings: RefCell<HashMap<String, Listing>>,
    uses: RefCell<Uses>,
}

/// What a path leads to, once every link is followed.
struct Found {
    path: String,
    kind: EntryKind,
}

/// A path as messages show it.
pub fn shown(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

impl Checkout {
    pub fn new(store: Box<dyn Store>, limits: Limits) -> Self {
        let mut uses = Uses::default();
        uses.note("", Use::Found);
        Self { limits, store: store.into(), listings: RefCell::default(), uses: uses.into() }
    }

    /// Returns all that has been asked so far, unless more than the commit has decided. `tree` is the root's id.
    pub fn inputs(&self, tree: &str) -> Option<Vec<Input>> {
        let uses = self.uses.borrow();
        let listings = self.listings.borrow();
        (!uses.has_moving_source).then(|| uses.inputs(tree, |directory| listings.get(directory).map(Rc::as_ref)))
    }

    /// Says that something outside the commit has been read, which may give another answer next time.
    pub fn note_moving_source(&self) {
        self.uses.borrow_mut().has_moving_source = true;
    }

    /// Whether this entry of a listing is a submodule that no path has led into yet.
    pub fn is_unfetched(&self, path: &str, kind: EntryKind) -> bool {
        kind == EntryKind::Submodule && !self.listings.borrow().contains_key(path)
    }

    /// The path with every link followed, or `None` if nothing is there.
    pub fn resolve(&self, path: &str) -> Result<Option<String>, Failure> {
        Ok(self.find(path)?.map(|found| found.path))
    }

    pub fn is_directory(&self, path: &str) -> Result<bool, Failure> {
        Ok(self.find(path)?.is_some_and(|found| found.kind.has_entries()))
    }

    pub fn is_file(&self, path: &str) -> Result<bool, Failure> {
        Ok(self.find(path)?.is_some_and(|found| found.kind == EntryKind::File))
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

    /// Says that most of what is below these directories will be read, so that it is fetched together and counts whole.
    pub fn take_whole(&self, directories: &[impl AsRef<str>]) -> Result<(), Failure> {
        let mut paths = Vec::new();
        for directory in directories {
            paths.extend(
                self.find(directory.as_ref())?.filter(|found| found.kind.has_entries()).map(|found| found.path),
            );
        }
        for path in &paths {
            self.uses.borrow_mut().note(path, Use::Whole);
        }
        self.store.borrow_mut().prefetch(&paths)
    }

    /// A directory's entries in order of name, without `.git`.
    pub fn list(&self, directory: &str) -> Result<Vec<Entry>, Failure> {
        self.limits.check_nesting(directory.split('/').count()).map_err(|failure| failure.at("directories"))?;
        let found = self.require(directory)?;
        if !found.kind.has_entries() {
            return Err(Failure::permanent(Reason::FileNotFound, format!("{directory} is not a directory")));
        }
        self.uses.borrow_mut().note(&found.path, Use::Listed);
        Ok(self.listing(&found.path)?.values().filter(|entry| entry.name != ".git").cloned().collect())
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, Failure> {
        let found = self.require(path)?;
        if found.kind != EntryKind::File {
            return Err(Failure::permanent(Reason::FileNotFound, format!("{} is not a file", shown(path))));
        }
        let bytes = self.store.borrow_mut().read(&found.path)?;
        if bytes.starts_with(LFS_POINTER) {
            let problem =
                format!("{path} is a Git LFS pointer, and Towline does not fetch from LFS; commit the file itself");
            return Err(Failure::permanent(Reason::LFSPointer, problem));
        }
        Ok(bytes)
    }

    fn require(&self, path: &str) -> Result<Found, Failure> {
        self.find(path)?.ok_or_else(|| Failure::permanent(Reason::FileNotFound, format!("{path} does not exist")))
    }

    fn find(&self, path: &str) -> Result<Option<Found>, Failure> {
        // The next part to follow is the last in this list.
        let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut found = Found { path: String::new(), kind: EntryKind::Directory };
        let mut links_followed = 0;
        while let Some(part) = pending.pop() {
            let next = join(&found.path, &part).map_err(|_| escapes(path))?;
            if next == found.path {
                continue;
            }
            if part == ".." {
                found = Found { path: next, kind: EntryKind::Directory };
                continue;
            }
            let Some(kind) = self.look_up(&found, &part)? else { return Ok(None) };
            if kind == EntryKind::Submodule {
                self.uses.borrow_mut().note(GITMODULES, Use::Whole);
                self.listing(&next)?;
            }
            if kind != EntryKind::Link {
                found = Found { path: next, kind };
                continue;
            }
            links_followed += 1;
            if links_followed > MAX_LINKS {
                return Err(Failure::permanent(Reason::UnsafePath, format!("{path} is a loop of symbolic links")));
            }
            let target = self.store.borrow_mut().read(&next)?;
            if target.starts_with(b"/") {
                return Err(escapes(path));
            }
            pending.extend(String::from_utf8_lossy(&target).rsplit('/').map(str::to_owned));
        }
        Ok(Some(found))
    }

    fn look_up(&self, directory: &Found, name: &str) -> Result<Option<EntryKind>, Failure> {
        if !directory.kind.has_entries() {
            return Ok(None);
        }
        self.uses.borrow_mut().note(&child(&directory.path, name), Use::Found);
        Ok(self.listing(&directory.path)?.get(name).map(|entry| entry.kind))
    }

    fn listing(&self, directory: &str) -> Result<Listing, Failure> {
        if let Some(known) = self.listings.borrow().get(directory) {
            return Ok(known.clone());
        }
        let entries = self.store.borrow_mut().list(directory)?;
        let listing: Listing = Rc::new(entries.into_iter().map(|entry| (entry.name.clone(), entry)).collect());
        self.listings.borrow_mut().insert(directory.to_owned(), listing.clone());
        Ok(listing)
    }
}
