//! A checked-out commit whose submodules are fetched only when someone needs them.

use std::path::{Path, PathBuf};

use super::checkout::{Budget, Submodule};
use super::{Commit, Reference, Remote, fetch};
use crate::api::{Failure, Limits};

pub struct Worktree {
    root: PathBuf,
    scratch: PathBuf,
    limits: Limits,
    budget: Budget,
    unfetched: Vec<Unfetched>,
}

#[derive(Clone)]
struct Unfetched {
    submodule: Submodule,
    /// The remote of the repository that names the submodule.
    parent: Remote,
}

impl Worktree {
    /// Writes a commit into the empty directory `root`.
    pub fn create(
        commit: &Commit,
        remote: &Remote,
        root: &Path,
        scratch: &Path,
        limits: Limits,
    ) -> Result<Self, Failure> {
        let mut worktree = Self {
            root: root.to_owned(),
            scratch: scratch.to_owned(),
            limits,
            budget: Budget::new(limits),
            unfetched: Vec::new(),
        };
        worktree.check_out(commit, remote, root)?;
        Ok(worktree)
    }

    fn check_out(&mut self, commit: &Commit, remote: &Remote, directory: &Path) -> Result<(), Failure> {
        for submodule in commit.check_out(directory, &mut self.budget)? {
            self.unfetched.push(Unfetched { submodule, parent: remote.clone() });
        }
        Ok(())
    }

    /// The submodules that are still empty, as paths from the root.
    pub fn unfetched(&self) -> Vec<String> {
        let paths = self.unfetched.iter().filter_map(|entry| entry.submodule.path.strip_prefix(&self.root).ok());
        paths.map(|path| path.to_string_lossy().into_owned()).collect()
    }

    /// Fetches a submodule at its recorded commit.
    pub async fn fetch_submodule(&mut self, path: &str) -> Result<(), Failure> {
        let full_path = self.root.join(path);
        let Some(position) = self.unfetched.iter().position(|entry| entry.submodule.path == full_path) else {
            return Ok(());
        };
        let entry = self.unfetched[position].clone();
        self.fill(entry).await.map_err(|failure| failure.at(format_args!("submodule {path}")))?;
        self.unfetched.remove(position);
        Ok(())
    }

    async fn fill(&mut self, Unfetched { submodule, parent }: Unfetched) -> Result<(), Failure> {
        let url = parent.url.join(&submodule.url)?;
        let remote = parent.for_submodule(url);
        let commit = fetch(&remote, &Reference::Commit(submodule.commit), &self.scratch, &self.limits).await?;
        self.check_out(&commit, &remote, &submodule.path)
    }
}
