//! Where an object came from. The inventories know; the objects carry no marks.

use kube::{Api, Client};
use serde::Serialize;
use serde_json::Value;

use super::lookup;
use crate::api::{Bundle, BundleDeployment, Entry, GitRepo, ObjectId};
use crate::manifest::{list_at, text_at};
use crate::runtime::objects::ObjectClient;

/// The search covers this many objects at most, the first one included.
const MAX_LINEAGE: usize = 5;

/// One deployment of the object, or of one of its owners.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub object: String,
    pub cluster: String,
    /// The GitRepo, as `namespace/name`.
    pub git_repo: String,
    /// The repository's URL, unless the GitRepo is gone.
    pub repo: Option<String>,
    pub bundle: String,
    /// The bundle's directory, unless the Bundle is gone.
    pub path: Option<String>,
    pub commit: String,
}

/// An object, and the API version to read it at.
struct Reference {
    id: ObjectId,
    version: String,
}

struct GroupVersion<'a> {
    group: &'a str,
    version: &'a str,
}

const CORE: GroupVersion<'static> = GroupVersion { group: "", version: "v1" };

/// Finds an object of the client's namespace in the inventories. The kind may be any name that kubectl takes.
pub async fn trace_object(client: &Client, kind: &str, name: &str) -> kube::Result<Vec<Origin>> {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let as_written = ObjectId::new(group, kind, client.default_namespace(), name);
    let object_client = ObjectClient::new(client.clone(), None);
    let lineage = match resolve(&object_client, &as_written).await? {
        Some(object) => lineage(&object_client, object).await?,
        // The kind may exist only downstream.
        None => vec![as_written],
    };

    let mut origins = Vec::new();
    for deployment in lookup::list_widely::<BundleDeployment>(client, "").await? {
        let entry = deployment.entries().iter().find(|entry| lineage.iter().any(|id| is_entry_for(entry, id)));
        if let Some(entry) = entry {
            origins.push(origin(client, &deployment, entry).await?);
        }
    }
    Ok(origins)
}

/// Asks the cluster which kind the user means. The group may be abbreviated.
async fn resolve(client: &ObjectClient, as_written: &ObjectId) -> kube::Result<Option<Reference>> {
    let discovery = client.read("/apis").await?;
    let mut served = vec![CORE];
    served.extend(list_at(&discovery, "/groups").iter().map(preferred_version));
    for GroupVersion { group, version } in served {
        if !group.starts_with(&as_written.group) {
            continue;
        }
        let path = if group.is_empty() { "/api/v1".into() } else { format!("/apis/{group}/{version}") };
        // A group that is down is of no interest unless it has the kind.
        let listing = client.read(&path).await.unwrap_or_default();
        let resources = list_at(&listing, "/resources");
        if let Some(resource) = resources.iter().find(|resource| is_called(resource, &as_written.kind)) {
            let namespace = if resource["namespaced"] == true { as_written.namespace.as_str() } else { "" };
            let id = ObjectId::new(group, text_at(resource, "/kind"), namespace, &as_written.name);
            return Ok(Some(Reference { id, version: version.to_owned() }));
        }
    }
    Ok(None)
}

fn preferred_version(group: &Value) -> GroupVersion<'_> {
    GroupVersion { group: text_at(group, "/name"), version: text_at(group, "/preferredVersion/version") }
}

fn is_called(resource: &Value, wanted: &str) -> bool {
    let mut names = vec![text_at(resource, "/kind"), text_at(resource, "/name")];
    names.extend(list_at(resource, "/shortNames").iter().map(|name| name.as_str().unwrap_or_default()));
    names.iter().any(|name| name.eq_ignore_ascii_case(wanted))
}

/// Returns the object and its owners, as far as this cluster knows them.
async fn lineage(client: &ObjectClient, mut object: Reference) -> kube::Result<Vec<ObjectId>> {
    let mut lineage = Vec::new();
    while lineage.len() < MAX_LINEAGE {
        let owner = first_owner(client, &object).await?;
        lineage.push(object.id);
        let Some(owner) = owner else { break };
        object = owner;
    }
    Ok(lineage)
}

/// An object that cannot be read counts as having no owner.
async fn first_owner(client: &ObjectClient, object: &Reference) -> kube::Result<Option<Reference>> {
    let Some(address) = client.locate(&object.id, &object.version).await? else { return Ok(None) };
    let Ok(Some(live)) = client.get(&address).await else { return Ok(None) };
    let Some(owner) = list_at(&live, "/metadata/ownerReferences").first() else { return Ok(None) };
    let (group, version) = text_at(owner, "/apiVersion").split_once('/').unwrap_or((CORE.group, CORE.version));
    let id = ObjectId::new(group, text_at(owner, "/kind"), &object.id.namespace, text_at(owner, "/name"));
    Ok(Some(Reference { id, version: version.to_owned() }))
}

/// The comparison is loose, because the id may be just as the user wrote it.
fn is_entry_for(entry: &Entry, id: &ObjectId) -> bool {
    entry.kind.eq_ignore_ascii_case(&id.kind)
        && entry.name == id.name
        && entry.group.starts_with(&id.group)
        && (entry.namespace.is_empty() || entry.namespace == id.namespace)
}

async fn origin(client: &Client, deployment: &BundleDeployment, entry: &Entry) -> kube::Result<Origin> {
    let spec = &deployment.spec;
    let namespace = &spec.source_namespace;
    let bundle = Api::<Bundle>::namespaced(client.clone(), namespace).get_opt(&spec.bundle).await?;
    let repo = Api::<GitRepo>::namespaced(client.clone(), namespace).get_opt(&spec.git_repo).await?;
    Ok(Origin {
        object: entry.id().to_string(),
        cluster: spec.cluster.clone(),
        git_repo: format!("{namespace}/{}", spec.git_repo),
        repo: repo.map(|repo| repo.spec.repo),
        bundle: spec.bundle.clone(),
        path: bundle.map(|bundle| bundle.spec.path),
        commit: spec.commit.clone(),
    })
}
