//! A commit's files, exactly as stored. Nothing is written to disk, and only what is asked for is fetched.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::gitmodules::{self, GITMODULES};
use super::object::{Entry, parse_tree};
use super::{Commit, Fetcher, Need, Reference};
use crate::api::{EntryKind, Failure, Limits, Reason};

/// Paths are relative to the root and lead through no link. Each must have been listed in its directory first.
pub struct CommitFiles {
    /// The commit itself comes first, and then each submodule that has been entered.
    repositories: Vec<Repository>,
    nodes: HashMap<String, Node>,
    /// The directories that have been fetched with all that is in them.
    complete: BTreeSet<String>,
    /// The files that have been read or lie in those directories. Each counts towards the limit once.
    counted: HashSet<String>,
    listed_entries: u64,
    counted_bytes: u64,
}

struct Repository {
    commit: Commit,
    fetcher: Fetcher,
    /// What the paths of its files start with.
    prefix: String,
}

#[derive(Clone)]
struct Node {
    /// The position of its repository.
    repository: usize,
    kind: EntryKind,
    id: String,
}

impl CommitFiles {
    pub fn new(commit: Commit, fetcher: Fetcher) -> Self {
        let root = Node { repository: 0, kind: EntryKind::Directory, id: commit.object.tree.clone() };
        Self {
            repositories: vec![Repository { commit, fetcher, prefix: String::new() }],
            nodes: HashMap::from([(String::new(), root)]),
            complete: BTreeSet::new(),
            counted: HashSet::new(),
            listed_entries: 0,
            counted_bytes: 0,
        }
    }

    /// Listing a submodule fetches it, at its recorded commit.
    pub async fn list(&mut self, directory: &str) -> Result<Vec<Entry>, Failure> {
        if self.node(directory)?.kind == EntryKind::Submodule {
            let entered = self.enter_submodule(directory).await;
            // One that .gitmodules does not list stays empty, as with git: someone added a nested clone by mistake.
            if !entered.map_err(|failure| failure.at(format_args!("submodule {directory}")))? {
                return Ok(Vec::new());
            }
        }
        let Node { repository, id, .. } = self.node(directory)?;
        let entries = parse_tree(&self.load(repository, &id, directory).await?)?;
        self.listed_entries += entries.len() as u64;
        self.check_limits()?;
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        for Entry { name, kind, id } in entries.iter().filter(|entry| !entry.id.is_empty()) {
            let path = format!("{prefix}{name}");
            if *kind == EntryKind::File && self.is_complete(directory) {
                self.count(&path, self.repositories[repository].commit.size_of(id)?)?;
            }
            self.nodes.insert(path, Node { repository, kind: *kind, id: id.clone() });
        }
        Ok(entries)
    }

    /// Returns a file's content, or a link's target.
    pub async fn read(&mut self, path: &str) -> Result<Vec<u8>, Failure> {
        let Node { repository, id, .. } = self.node(path)?;
        let bytes = self.load(repository, &id, path).await?;
        self.count(path, bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Fetches all files below these directories in one request, where `read` would make one for each.
    pub async fn prefetch(&mut self, directories: &[String]) -> Result<(), Failure> {
        let mut ids = BTreeSet::new();
        for directory in directories {
            let node = self.node(directory)?;
            // A submodule comes whole.
            if node.repository == 0 && node.kind == EntryKind::Directory && !self.is_complete(directory) {
                ids.insert(node.id);
            }
        }
        if ids.is_empty() {
            return Ok(());
        }
        let Repository { commit, fetcher, .. } = &mut self.repositories[0];
        fetcher.fetch_more(commit, &ids.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        self.complete.extend(directories.iter().cloned());
        Ok(())
    }

    /// Ends the conversation with the server, if that is still open.
    pub async fn close(mut self) {
        if let Some(upload_pack) = self.repositories[0].commit.rest.take() {
            upload_pack.close().await;
        }
    }

    fn is_complete(&self, directory: &str) -> bool {
        let parents = directory.match_indices('/').map(|(slash, _)| &directory[..slash]);
        parents.chain(["", directory]).any(|path| self.complete.contains(path))
    }

    fn node(&self, path: &str) -> Result<Node, Failure> {
        self.nodes.get(path).cloned().ok_or_else(|| unreadable_name(path))
    }

    async fn load(&mut self, repository: usize, id: &str, path: &str) -> Result<Vec<u8>, Failure> {
        let Repository { commit, fetcher, .. } = &mut self.repositories[repository];
        if !commit.has(id) {
            fetcher.fetch_more(commit, &[id]).await?;
        }
        Limits::check(&format!("the size of {path}"), commit.size_of(id)?, "fileMiB", fetcher.limits.file_mib)?;
        commit.read(id)
    }

    fn count(&mut self, file: &str, size: u64) -> Result<(), Failure> {
        if self.counted.insert(file.to_owned()) {
            self.counted_bytes = self.counted_bytes.saturating_add(size);
        }
        self.check_limits()
    }

    fn check_limits(&self) -> Result<(), Failure> {
        self.repositories[0].fetcher.limits.check_checkout("the checkout", self.listed_entries, self.counted_bytes)
    }

    /// Returns whether `.gitmodules` lists the submodule.
    async fn enter_submodule(&mut self, path: &str) -> Result<bool, Failure> {
        let Node { repository: parent, id, .. } = self.node(path)?;
        let prefix = self.repositories[parent].prefix.clone();
        let file = format!("{prefix}{GITMODULES}");
        if self.nodes.get(&file).is_none_or(|node| node.kind != EntryKind::File) {
            return Ok(false);
        }
        let gitmodules = String::from_utf8_lossy(&self.read(&file).await?).into_owned();
        let Some(url) = gitmodules::url_of(&gitmodules, &path[prefix.len()..]) else { return Ok(false) };

        tracing::info!(path, "fetching a submodule");
        let of_parent = &self.repositories[parent].fetcher;
        let remote = of_parent.remote.for_submodule(of_parent.remote.url.join(url)?);
        let fetcher = Fetcher { remote, ..of_parent.clone() };
        let commit = fetcher.fetch(&Reference::Commit(id), Need::AllFiles).await?;
        let root =
            Node { repository: self.repositories.len(), kind: EntryKind::Directory, id: commit.object.tree.clone() };
        self.nodes.insert(path.to_owned(), root);
        self.repositories.push(Repository { commit, fetcher, prefix: format!("{path}/") });
        Ok(true)
    }
}

/// A listing shows such a name with a replacement character, and that leads nowhere.
pub fn unreadable_name(path: &str) -> Failure {
    Failure::permanent(Reason::FileNotFound, format!("{path} has a name that is not UTF-8"))
}
