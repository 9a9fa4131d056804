//! Fetches a GitRepo's commit to the user's machine, as its Job would.

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};

use crate::api::names::DEFAULT_GIT_SECRET;
use crate::api::{GitRepo, Limits};
use crate::bundle::Store;
use crate::git::{CommitFiles, Credentials, Fetcher, Need, Reference, Remote};
use crate::manifest::secret_data;
use crate::runtime::http_status;

pub async fn fetch_commit(client: &Client, repo: &GitRepo, commit: &str) -> anyhow::Result<Box<dyn Store>> {
    let source = repo.spec.source();
    let remote = Remote::new(&source, credentials(client, repo).await?)?;
    let fetcher = Fetcher::new(remote, std::env::temp_dir(), Limits::default());
    let commit = fetcher.fetch(&Reference::Commit(commit.to_owned()), Need::of(&source)).await?;
    Ok(Box::new(CommitFiles::new(commit, fetcher)))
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
