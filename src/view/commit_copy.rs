//! Fetches a GitRepo's commit to the user's disk, as its Job would.

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tempfile::TempDir;

use crate::api::names::DEFAULT_GIT_SECRET;
use crate::api::{GitRepo, Limits};
use crate::git::{self, Credentials, Reference, Remote, Worktree};
use crate::manifest::secret_data;
use crate::runtime::http_status;

/// Returns a directory that holds the commit's files until it is dropped.
pub async fn fetch_commit(client: &Client, repo: &GitRepo, commit: &str) -> anyhow::Result<TempDir> {
    let remote = Remote::new(&repo.spec.source(), credentials(client, repo).await?)?;
    let scratch = tempfile::tempdir()?;
    let root = tempfile::tempdir()?;
    let limits = Limits::default();
    let commit = git::fetch(&remote, &Reference::Commit(commit.to_owned()), scratch.path(), &limits).await?;
    let mut worktree = Worktree::create(&commit, &remote, root.path(), scratch.path(), limits)?;
    while let Some(submodule) = worktree.unfetched().pop() {
        worktree.fetch_submodule(&submodule).await?;
    }
    Ok(root)
}

async fn credentials(client: &Client, repo: &GitRepo) -> anyhow::Result<Credentials> {
    let named = &repo.spec.client_secret_name;
    let name = if named.is_empty() { DEFAULT_GIT_SECRET } else { named };
    match Api::<Secret>::default_namespaced(client.clone()).get(name).await {
        Ok(secret) => Ok(Credentials::from_secret(&secret_data(secret))?),
        // The repository may be public.
        Err(error) if named.is_empty() && matches!(http_status(&error), 403 | 404) => Ok(Credentials::default()),
        Err(error) => Err(error).context("fetching the commit needs the GitRepo's git Secret"),
    }
}
