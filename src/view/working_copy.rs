//! The bundles in a directory on the user's disk.

use std::path::{Path, PathBuf};

use anyhow::bail;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use tokio::task::spawn_blocking;

use crate::api::{ChartVersion, GitRepo, Limits, Source};
use crate::bundle::{self, ChartAccess, Checkout, ReadCommit, Request};
use crate::manifest::{SecretData, secret_data};

/// A directory, with all that a Job would know of its GitRepo.
pub struct WorkingCopy {
    pub directory: PathBuf,
    pub repo_name: String,
    pub source: Source,
    pub chart_access: ChartAccess,
    pub tested_charts: Vec<ChartVersion>,
}

impl WorkingCopy {
    /// Takes the settings and the Helm credentials from a GitRepo on the cluster.
    pub async fn of_repo(client: &Client, repo: &GitRepo, directory: &Path) -> anyhow::Result<Self> {
        let source = repo.spec.source();
        let chart_access = ChartAccess::new(&source, &helm_secret(client, repo).await?)?;
        Ok(Self {
            directory: directory.to_owned(),
            repo_name: repo.name_any(),
            source,
            chart_access,
            tested_charts: Vec::new(),
        })
    }

    /// Reads the directory as a Job reads a commit. Faults in its files are part of the answer.
    pub async fn read(self) -> anyhow::Result<ReadCommit> {
        let root = match self.directory.canonicalize() {
            Ok(root) if root.is_dir() => root,
            _ => bail!("{} is not a directory", self.directory.display()),
        };
        Ok(spawn_blocking(move || self.read_blocking(&root)).await?)
    }

    fn read_blocking(&self, root: &Path) -> ReadCommit {
        let request = Request {
            name: &self.repo_name,
            salt: "",
            source: &self.source,
            access: &self.chart_access,
            tested_charts: &self.tested_charts,
            remote_resources: true,
        };
        bundle::read(&Checkout::new(root, Limits::default()), &request)
    }
}

async fn helm_secret(client: &Client, repo: &GitRepo) -> kube::Result<SecretData> {
    let names = [&repo.spec.helm_secret_name_for_paths, &repo.spec.helm_secret_name];
    let Some(name) = names.into_iter().find(|name| !name.is_empty()) else { return Ok(SecretData::new()) };
    let secret = Api::<Secret>::default_namespaced(client.clone()).get(name).await?;
    Ok(secret_data(secret))
}
