//! `towline import fleet`: prints Towline's resources for Fleet's. It changes nothing.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::Value;

use super::connection::Connection;
use super::input::read_file;
use super::output::{Format, note, print_warning};
use crate::api::Limits;
use crate::import::fleet::{FLEET_GROUP, Import};
use crate::manifest::{documents, list_at, text_at};
use crate::runtime::ignore_not_found;
use crate::runtime::objects::ObjectClient;

const FLEET_RESOURCES: [&str; 9] = [
    "clusters",
    "clustergroups",
    "gitrepos",
    "bundles",
    "gitreporestrictions",
    "policies",
    "bundlenamespacemappings",
    "helmops",
    "schedules",
];

#[derive(clap::Subcommand)]
pub enum ImportCommand {
    /// Convert Fleet's GitRepos, Clusters and ClusterGroups
    Fleet(Fleet),
}

#[derive(clap::Args)]
pub struct Fleet {
    /// A file to convert; - is standard input. Other objects in it pass through [default: read the cluster]
    #[arg(long = "filename", short, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read all namespaces of the cluster
    #[arg(long, short = 'A', conflicts_with = "files")]
    all_namespaces: bool,
    /// JSON is one List
    #[arg(long, short, default_value = "yaml")]
    output: Format,
}

impl Fleet {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let objects = if self.files.is_empty() { self.read_cluster(connection).await? } else { self.read_files()? };
        let import = Import::of(&objects, connection.namespace.as_deref());
        for warning in &import.guidance.warnings {
            print_warning(warning);
        }
        if !import.errors.is_empty() {
            bail!(import.errors.join("\n"));
        }
        if import.converted == 0 {
            bail!("found no GitRepo, Cluster or ClusterGroup of Fleet's; try -A, or -n fleet-default");
        }
        for (index, step) in import.guidance.steps().iter().enumerate() {
            note(&format!("{}. {step}", index + 1));
        }
        self.output.print_manifests(&import.objects)?;
        Ok(())
    }

    async fn read_cluster(&self, connection: &Connection) -> anyhow::Result<Vec<Value>> {
        let client = connection.client().await?;
        let scope =
            if self.all_namespaces { String::new() } else { format!("/namespaces/{}", client.default_namespace()) };
        let object_client = ObjectClient::new(client, None);
        let mut objects = Vec::new();
        for resource in FLEET_RESOURCES {
            let path = format!("/apis/{FLEET_GROUP}/v1alpha1{scope}/{resource}");
            if let Some(list) = ignore_not_found(object_client.read(&path).await)? {
                objects.extend_from_slice(list_at(&list, "/items"));
            }
        }
        Ok(objects)
    }

    fn read_files(&self) -> anyhow::Result<Vec<Value>> {
        let mut objects = Vec::new();
        for file in &self.files {
            objects.extend(objects_in_file(file)?);
        }
        Ok(objects)
    }
}

/// Returns a file's objects, with each List replaced by its items.
fn objects_in_file(path: &Path) -> anyhow::Result<Vec<Value>> {
    let bytes = read_file(path)?;
    let mut objects = Vec::new();
    for document in documents(&path.to_string_lossy(), &bytes, &Limits::default())? {
        if text_at(&document.value, "/kind").ends_with("List") {
            objects.extend_from_slice(list_at(&document.value, "/items"));
        } else {
            objects.push(document.value);
        }
    }
    Ok(objects)
}
