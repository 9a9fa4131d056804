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
    /// Each with the remote of the repository that names it.
    unfetched: Vec<(Submodule, Remote)>,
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
        let (root, scratch) = (root.to_owned(), scratch.to_owned());
        let mut worktree =
            Self { root: root.clone(), scratch, limits, budget: Budget::new(limits), unfetched: Vec::new() };
        worktree.add(commit, remote, &root)?;
        Ok(worktree)
    }

    fn add(&mut self, commit: &Commit, remote: &Remote, directory: &Path) -> Result<(), Failure> {
        let found = commit.check_out(directory, &mut self.budget)?;
        self.unfetched.extend(found.into_iter().map(|submodule| (submodule, remote.clone())));
        Ok(())
    }

    /// The submodules that are still empty, as paths from the root.
    pub fn unfetched(&self) -> Vec<String> {
        let paths = self.unfetched.iter().filter_map(|(submodule, _)| submodule.path.strip_prefix(&self.root).ok());
        paths.map(|path| path.to_string_lossy().into_owned()).collect()
    }

    /// Fetches a submodule at its recorded commit.
    pub async fn fetch_submodule(&mut self, path: &str) -> Result<(), Failure> {
        let Some(place) = self.unfetched.iter().position(|(submodule, _)| submodule.path == self.root.join(path))
        else {
            return Ok(());
        };
        let (submodule, parent) = self.unfetched[place].clone();
        let fill = async {
            let remote = parent.for_submodule(parent.url.join(&submodule.url)?);
            let commit = fetch(&remote, &Reference::Commit(submodule.commit), &self.scratch, &self.limits).await?;
            self.add(&commit, &remote, &submodule.path)
        };
        fill.await.map_err(|failure| failure.at(format_args!("submodule {path}")))?;
        self.unfetched.remove(place);
        Ok(())
    }
}
