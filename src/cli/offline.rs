//! What `render` and `validate` are told in place of a cluster.

use std::path::{Path, PathBuf};

use kube::ResourceExt;

use super::chart_flags::ChartFlags;
use super::declared::Declared;
use super::input::{parse_key_value, read_values};
use crate::api::names::LOCAL;
use crate::api::{BundlePath, GitRepo, GitRepoSpec, is_variable_name};
use crate::bundle::{ChartAccess, Keys};
use crate::render::customize::ClusterFacts;
use crate::render::preview::Surroundings;
use crate::view::{WorkingCopy, files_in, users_keys};

#[derive(clap::Args)]
pub struct Offline {
    /// The root of the repository
    pub directory: PathBuf,
    /// A file with GitRepos, and any Clusters, ClusterGroups, ConfigMaps and Secrets beside them; - is standard input
    #[arg(long = "filename", short, value_name = "FILE", conflicts_with_all = ["paths", "bundles"])]
    files: Vec<PathBuf>,
    /// The GitRepo's name, which bundle and release names start with [default: the directory's]
    #[arg(long)]
    name: Option<String>,
    /// As an entry of the GitRepo's paths
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// As an entry of the GitRepo's bundles
    #[arg(long = "bundle", value_name = "BASE[=OPTIONS]", conflicts_with = "paths")]
    bundles: Vec<String>,
    /// As the GitRepo's targetNamespace
    #[arg(long)]
    target_namespace: Option<String>,
    /// The cluster's name
    #[arg(long, default_value = LOCAL)]
    cluster_name: String,
    /// A label of the cluster
    #[arg(long = "cluster-label", value_name = "KEY=VALUE", value_parser = parse_key_value)]
    cluster_labels: Vec<(String, String)>,
    /// A ClusterGroup that the cluster is in
    #[arg(long = "cluster-group", value_name = "NAME")]
    cluster_groups: Vec<String>,
    /// A YAML file with the cluster's templateValues
    #[arg(long, value_name = "FILE")]
    cluster_values: Option<PathBuf>,
    /// As an entry of the GitRepo's variables
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, String)>,
    #[command(flatten)]
    charts: ChartFlags,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
}

impl Offline {
    pub fn declared(&self) -> anyhow::Result<Declared> {
        Declared::in_files(&self.files)
    }

    pub fn declared_with_mistakes(&self) -> anyhow::Result<Declared> {
        Declared::with_mistakes(&self.files)
    }

    /// Returns the GitRepos of the files, or else the one that the flags describe.
    pub fn repos(&self, declared: &Declared, namespace: Option<&str>) -> anyhow::Result<Vec<GitRepo>> {
        let mut repos = if self.files.is_empty() {
            vec![self.repo_of_flags()]
        } else {
            declared.repos(self.name.as_deref(), namespace)?
        };
        for repo in &mut repos {
            repo.metadata.namespace.get_or_insert_with(|| namespace.unwrap_or("default").into());
            repo.spec.variables.extend(self.variables.iter().cloned());
            if let Some(target_namespace) = &self.target_namespace {
                repo.spec.target_namespace.clone_from(target_namespace);
            }
        }
        Ok(repos)
    }

    fn repo_of_flags(&self) -> GitRepo {
        let name = self.name.clone().or_else(|| directory_name(&self.directory)).unwrap_or_default();
        let bundles = self.bundles.iter().map(|flag| bundle_path(flag)).collect();
        GitRepo::new(&name, GitRepoSpec { paths: self.paths.clone(), bundles, ..GitRepoSpec::default() })
    }

    pub fn working_copy(&self, repo: &GitRepo, declared: &Declared) -> anyhow::Result<WorkingCopy> {
        let source = repo.spec.source();
        let helm_secret = declared.secret(repo.spec.helm_secret());
        let chart_access =
            if helm_secret.is_empty() { ChartAccess::default() } else { ChartAccess::new(&source, &helm_secret)? };
        let may_decrypt = self.files.is_empty() || repo.spec.decryption.is_some();
        Ok(WorkingCopy {
            files: files_in(&self.directory)?,
            repo_name: repo.name_any(),
            source,
            chart_access,
            keys: if may_decrypt { users_keys()? } else { Keys::None },
            tested_charts: Vec::new(),
        })
    }

    pub fn describes_a_cluster(&self) -> bool {
        let has_facts =
            !self.cluster_labels.is_empty() || !self.cluster_groups.is_empty() || self.cluster_values.is_some();
        has_facts || self.cluster_name != LOCAL
    }

    /// The flags are laid over the Cluster of that name, if the files have one.
    pub fn cluster(&self, repo: &GitRepo, declared: &Declared) -> anyhow::Result<ClusterFacts> {
        let known = declared.clusters_beside(repo)?.into_iter().find(|cluster| cluster.name == self.cluster_name);
        let mut cluster = ClusterFacts {
            name: self.cluster_name.clone(),
            namespace: repo.namespace().unwrap_or_default(),
            ..known.unwrap_or_default()
        };
        cluster.labels.extend(self.cluster_labels.iter().cloned());
        for group in &self.cluster_groups {
            cluster.groups.entry(group.clone()).or_default();
        }
        if let Some(path) = &self.cluster_values {
            cluster.values = read_values(path)?;
        }
        Ok(cluster)
    }

    pub fn surroundings(&self, declared: &Declared) -> anyhow::Result<Surroundings> {
        Ok(Surroundings { sources: declared.sources(), ..self.charts.surroundings()? })
    }
}

fn parse_variable(flag: &str) -> Result<(String, String), String> {
    match flag.split_once('=') {
        Some((name, value)) if is_variable_name(name) => Ok((name.to_owned(), value.to_owned())),
        _ => Err("it must be NAME=VALUE, with a name of letters, digits and underscores".into()),
    }
}

/// Parses `BASE[=OPTIONS]`.
fn bundle_path(flag: &str) -> BundlePath {
    let (base, options) = flag.split_once('=').unwrap_or((flag, ""));
    BundlePath { base: base.to_owned(), options: options.to_owned(), ..BundlePath::default() }
}

fn directory_name(directory: &Path) -> Option<String> {
    let absolute = directory.canonicalize().ok()?;
    Some(absolute.file_name()?.to_string_lossy().into_owned())
}
