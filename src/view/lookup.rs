//! Finding a GitRepo and what belongs to it.

use anyhow::Context;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use crate::api::names::{GITREPO_LABEL, run_prefix, split_run_name};
use crate::api::{GitRepo, Snapshot};
use crate::runtime::{Kind, http_status};

pub trait Namespaced: Kind<Scope = kube::core::NamespaceResourceScope> {}
impl<K: Kind<Scope = kube::core::NamespaceResourceScope>> Namespaced for K {}

pub async fn repo(client: &Client, name: &str) -> anyhow::Result<GitRepo> {
    let repos = Api::<GitRepo>::default_namespaced(client.clone());
    let found = repos.get_opt(name).await?;
    if found.is_none() {
        // It fails in its own way when Towline is not installed.
        repos.list(&ListParams::default().limit(1)).await?;
    }
    found.with_context(|| {
        format!(
            "there is no GitRepo {name} in the namespace {}; `towline status -A` lists them all",
            client.default_namespace()
        )
    })
}

pub async fn list<K: Namespaced>(client: &Client, labels: &str) -> kube::Result<Vec<K>> {
    Ok(Api::<K>::default_namespaced(client.clone()).list(&ListParams::default().labels(labels)).await?.items)
}

/// From all namespaces, or from this one for a user who may see no more.
pub async fn list_widely<K: Namespaced>(client: &Client, labels: &str) -> kube::Result<Vec<K>> {
    match Api::<K>::all(client.clone()).list(&ListParams::default().labels(labels)).await {
        Err(error) if http_status(&error) == 403 => list(client, labels).await,
        all => Ok(all?.items),
    }
}

pub async fn owned<K: Namespaced>(client: &Client, repo: &GitRepo) -> kube::Result<Vec<K>> {
    list(client, &format!("{GITREPO_LABEL}={}", repo.name_any())).await
}

/// A GitRepo's Jobs or Snapshots, lowest first.
pub async fn runs<K: Namespaced>(client: &Client, repo: &GitRepo) -> kube::Result<Vec<K>> {
    let sequence = |run: &K| {
        split_run_name(&run.name_any()).filter(|(prefix, _)| *prefix == run_prefix(repo)).map(|(_, sequence)| sequence)
    };
    let mut runs: Vec<K> = owned(client, repo).await?;
    runs.retain(|run| sequence(run).is_some());
    runs.sort_by_key(sequence);
    Ok(runs)
}

pub fn is_in_force(repo: &GitRepo, snapshot: &Snapshot) -> bool {
    repo.status.as_ref().is_some_and(|status| status.snapshot == snapshot.name_any())
}
