//! `towline import fleet`: prints Towline's resources for Fleet's. It changes nothing.

use std::path::PathBuf;

use anyhow::bail;
use kube::Client;
use serde_json::Value;

use super::connection::Connection;
use super::input::read_file;
use super::output::{Format, as_list, note, print, print_warning};
use crate::api::Limits;
use crate::import::fleet::{FLEET, Import};
use crate::manifest::{documents, list_at, to_yaml_stream};
use crate::runtime::ignore_not_found;
use crate::runtime::objects::ObjectClient;

const KINDS: [&str; 9] = [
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
    async fn read_cluster(&self, client: &Client) -> anyhow::Result<Vec<Value>> {
        let (session, mut objects) = (ObjectClient::new(client.clone(), None), Vec::new());
        let within =
            if self.all_namespaces { String::new() } else { format!("/namespaces/{}", client.default_namespace()) };
        for kind in KINDS {
            let list = ignore_not_found(session.read(&format!("/apis/{FLEET}/v1alpha1{within}/{kind}")).await)?
                .unwrap_or_default();
            objects.extend_from_slice(list_at(&list, "/items"));
        }
        Ok(objects)
    }

    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let mut objects =
            if self.files.is_empty() { self.read_cluster(&connection.client().await?).await? } else { Vec::new() };
        for file in &self.files {
            for document in documents(&file.to_string_lossy(), &read_file(file)?, &Limits::default())? {
                let is_list = crate::manifest::text_at(&document.value, "/kind").ends_with("List");
                objects.extend(if is_list {
                    list_at(&document.value, "/items").to_vec()
                } else {
                    vec![document.value]
                });
            }
        }
        let import = Import::of(&objects, connection.namespace.as_deref());
        import.warnings.iter().for_each(|warning| print_warning(warning));
        if !import.errors.is_empty() {
            bail!(import.errors.join("\n"));
        }
        if import.converted == 0 {
            bail!("found no GitRepo, Cluster or ClusterGroup of Fleet's; try -A, or -n fleet-default");
        }
        import.steps().iter().for_each(|step| note(step));
        Ok(if self.output == Format::Json {
            Format::Json.print(&as_list(&import.objects))
        } else {
            print(&to_yaml_stream(&import.objects))
        }?)
    }
}
