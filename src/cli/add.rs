//! `towline add`: creates a GitRepo.

use std::path::{Path, PathBuf};

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};

use super::connection::Connection;
use super::output::{note, print};
use crate::api::{GitRepo, GitRepoSpec, Target, to_json};
use crate::manifest::{decode, to_yaml_stream};
use crate::net::Url;

#[derive(clap::Args)]
pub struct Add {
    name: String,
    url: String,
    /// The branch to follow [default: the remote's HEAD]
    #[arg(long, group = "ref")]
    branch: Option<String>,
    /// A tag or a full commit id
    #[arg(long, group = "ref")]
    revision: Option<String>,
    /// A range of version tags
    #[arg(long, group = "ref")]
    semver: Option<String>,
    /// A directory to deploy [default: the root]
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// A ClusterGroup to deploy to [default: the local cluster]
    #[arg(long = "cluster-group", value_name = "NAME")]
    groups: Vec<String>,
    /// Put every object into this namespace
    #[arg(long)]
    target_namespace: Option<String>,
    /// The account to deploy as
    #[arg(long)]
    service_account: Option<String>,
    /// The user for HTTPS; leave it out for a bare token
    #[arg(long, requires = "password_file")]
    username: Option<String>,
    /// A file with the password or token; - is standard input
    #[arg(long, value_name = "FILE", group = "credential")]
    password_file: Option<PathBuf>,
    /// A file with an SSH private key; - is standard input
    #[arg(long, value_name = "FILE", group = "credential")]
    ssh_key_file: Option<PathBuf>,
    /// A known_hosts file, for a host whose keys the chart does not carry
    #[arg(long, value_name = "FILE", requires = "ssh_key_file")]
    known_hosts_file: Option<PathBuf>,
    /// Print the YAML, and create nothing
    #[arg(long)]
    export: bool,
}

/// A file's bytes; `-` is standard input.
pub fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if path == "-" {
        std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    read.with_context(|| format!("cannot read {}", path.display()))
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = decode(&path.to_string_lossy(), &read_file(path)?)?.replace("\r\n", "\n");
    Some(text).filter(|text| !text.trim().is_empty()).with_context(|| format!("{} is empty", path.display()))
}

impl Add {
    fn secret(&self) -> anyhow::Result<Option<Value>> {
        let (kind, mut data) = match (&self.password_file, &self.ssh_key_file) {
            (Some(file), _) => (
                "basic-auth",
                json!({"username": self.username.as_deref().unwrap_or(""), "password": read_text(file)?.trim_end_matches('\n')}),
            ),
            (_, Some(file)) => ("ssh-auth", json!({"ssh-privatekey": read_text(file)?})),
            _ => return Ok(None),
        };
        if let Some(file) = &self.known_hosts_file {
            data["known_hosts"] = read_text(file)?.into();
        }
        let metadata = json!({"name": format!("{}-git", self.name)});
        Ok(Some(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": format!("kubernetes.io/{kind}"), "stringData": data}),
        ))
    }

    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        Url::parse(&self.url)?;
        let secret = self.secret()?;
        let spec = GitRepoSpec {
            repo: self.url,
            branch: self.branch.unwrap_or_default(),
            revision: self.revision.unwrap_or_default(),
            semver: self.semver.unwrap_or_default(),
            paths: self.paths,
            targets: self
                .groups
                .into_iter()
                .map(|cluster_group| Target { cluster_group, ..Target::default() })
                .collect(),
            target_namespace: self.target_namespace.unwrap_or_default(),
            service_account: self.service_account.unwrap_or_default(),
            client_secret_name: secret.as_ref().map(|_| format!("{}-git", self.name)).unwrap_or_default(),
            ..GitRepoSpec::default()
        };
        let repo = GitRepo::new(&self.name, spec);
        if self.export {
            let mut all: Vec<_> = secret.into_iter().chain([to_json(&repo)]).collect();
            for object in &mut all {
                json_patch::merge(object, &json!({"metadata": {"namespace": connection.namespace}}));
            }
            return Ok(print(&to_yaml_stream(&all))?);
        }
        let client = connection.client().await?;
        let repos = Api::<GitRepo>::default_namespaced(client.clone());
        if let Some(secret) = secret {
            // First, so that a GitRepo that is refused leaves no Secret behind.
            repos.create(&PostParams { dry_run: true, ..PostParams::default() }, &repo).await?;
            Api::<Secret>::default_namespaced(client.clone())
                .create(&PostParams::default(), &serde_json::from_value(secret)?)
                .await?;
        }
        repos.create(&PostParams::default(), &repo).await?;
        note(&format!(
            "Created GitRepo {0}. Follow it with: towline sync {0} -n {1}",
            self.name,
            client.default_namespace()
        ));
        Ok(())
    }
}
