//! `towline trace`: where an object came from. The inventories know; the objects carry no marks.

use anyhow::{Context, bail};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::connection::Connection;
use super::output::{Format, plain, print, table};
use crate::api::{Bundle, BundleDeployment, GitRepo, ObjectId};
use crate::manifest::{list_at, text_at};
use crate::runtime::objects::ObjectClient;
use crate::view::lookup;

const MAX_OWNERS: usize = 5;

#[derive(clap::Args)]
pub struct Trace {
    /// Such as deploy/web. A pod is traced through its owners
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Print it for a program
    #[arg(long, short)]
    output: Option<Format>,
}

/// The object and its owners, as far as this cluster knows them. The kind may be any name that kubectl takes.
async fn lineage(client: &Client, written: &str, name: &str) -> anyhow::Result<Vec<ObjectId>> {
    let (session, (kind, group)) =
        (ObjectClient::new(client.clone(), None), written.split_once('.').unwrap_or((written, "")));
    let groups = session.read("/apis").await?;
    let versions = list_at(&groups, "/groups")
        .iter()
        .map(|entry| (text_at(entry, "/name"), text_at(entry, "/preferredVersion/version")));
    let mut next = None;
    for (own, version) in [("", "v1")].into_iter().chain(versions).filter(|(own, _)| own.starts_with(group)) {
        // A group that is down is of no interest unless it has the kind.
        let listing = session
            .read(&if own.is_empty() { "/api/v1".into() } else { format!("/apis/{own}/{version}") })
            .await
            .unwrap_or_default();
        let is_called = |entry: &&Value| {
            [&entry["kind"], &entry["name"]]
                .into_iter()
                .chain(list_at(entry, "/shortNames"))
                .any(|n| text_at(n, "").eq_ignore_ascii_case(kind))
        };
        if let Some(entry) = list_at(&listing, "/resources").iter().find(is_called) {
            let namespace = if entry["namespaced"] == true { client.default_namespace() } else { "" };
            next = Some((ObjectId::new(own, text_at(entry, "/kind"), namespace, name), version.to_owned()));
            break;
        }
    }
    // The kind may exist only downstream.
    let mut found =
        if next.is_none() { vec![ObjectId::new(group, kind, client.default_namespace(), name)] } else { Vec::new() };
    while let Some((id, version)) = next.take().filter(|_| found.len() < MAX_OWNERS) {
        let live = match session.locate(&id, &version).await? {
            Some(place) => session.get(&place).await.ok().flatten().unwrap_or_default(),
            None => Value::Null,
        };
        next = list_at(&live, "/metadata/ownerReferences").first().map(|owner| {
            let (group, version) = text_at(owner, "/apiVersion").split_once('/').unwrap_or(("", "v1"));
            (ObjectId::new(group, text_at(owner, "/kind"), &id.namespace, text_at(owner, "/name")), version.to_owned())
        });
        found.push(id);
    }
    Ok(found)
}

impl Trace {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let (kind, name) = self.object.split_once('/').context("write the object as KIND/NAME, such as deploy/web")?;
        let client = connection.client().await?;
        let (lineage, mut origins) = (lineage(&client, kind, name).await?, Vec::new());
        for deployment in lookup::list_widely::<BundleDeployment>(&client, "").await? {
            let is_it = |id: &ObjectId, entry: &crate::api::Entry| {
                entry.kind.eq_ignore_ascii_case(&id.kind)
                    && entry.name == id.name
                    && entry.group.starts_with(&id.group)
                    && (entry.namespace.is_empty() || entry.namespace == id.namespace)
            };
            let Some(entry) = deployment.entries().iter().find(|entry| lineage.iter().any(|id| is_it(id, entry)))
            else {
                continue;
            };
            let spec = &deployment.spec;
            let bundle =
                Api::<Bundle>::namespaced(client.clone(), &spec.source_namespace).get_opt(&spec.bundle).await?;
            let repo =
                Api::<GitRepo>::namespaced(client.clone(), &spec.source_namespace).get_opt(&spec.git_repo).await?;
            origins.push(json!({
                "object": entry.id().to_string(), "cluster": spec.cluster, "gitRepo": format!("{}/{}", spec.source_namespace, spec.git_repo),
                "repo": repo.map(|repo| repo.spec.repo), "bundle": spec.bundle, "path": bundle.map(|bundle| bundle.spec.path), "commit": spec.commit,
            }));
        }
        if origins.is_empty() {
            bail!(
                "no inventory that you may see lists {} in the namespace {}; is -n right?",
                self.object,
                client.default_namespace()
            );
        }
        if let Some(format) = self.output {
            return Ok(format.print(&origins.into())?);
        }
        let row = |origin: &Value| {
            ["/object", "/cluster", "/gitRepo", "/repo", "/path", "/commit"]
                .map(|field| plain(text_at(origin, field)))
                .into()
        };
        Ok(print(&table(
            &["OBJECT", "CLUSTER", "GITREPO", "REPO", "PATH", "COMMIT"],
            origins.iter().map(row).collect(),
        ))?)
    }
}
