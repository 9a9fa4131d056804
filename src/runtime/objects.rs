//! Requests to a cluster, as one account, for objects of any kind.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use kube::Client;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Key, describe, http_status};
use crate::api::{Failure, ObjectId, Reason};
use crate::manifest::{list_at, text_at};

const REQUEST_DEADLINE: Duration = Duration::from_secs(65);
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub const MANAGER: &str = "towline";

/// A kind, as the server serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServedKind {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

/// Where an object is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectAddress {
    pub resource: Arc<ServedKind>,
    pub namespace: String,
    pub name: String,
}

fn root(group: &str, version: &str) -> String {
    let [group, version] = [group, version].map(|part| utf8_percent_encode(part, SEGMENT).to_string());
    if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") }
}

impl ServedKind {
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').to_owned()
    }

    pub fn collection(&self, namespace: &str) -> String {
        let within = if self.namespaced {
            format!("/namespaces/{}", utf8_percent_encode(namespace, SEGMENT))
        } else {
            String::new()
        };
        format!("{}{within}/{}", root(&self.group, &self.version), utf8_percent_encode(&self.plural, SEGMENT))
    }
}

impl ObjectAddress {
    /// An object of the core group.
    pub fn core(kind: &str, namespace: &str, name: &str) -> Self {
        let plural = format!("{}s", kind.to_lowercase());
        let resource = ServedKind {
            group: String::new(),
            version: "v1".into(),
            kind: kind.into(),
            plural,
            namespaced: !namespace.is_empty(),
        };
        Self { resource: Arc::new(resource), namespace: namespace.into(), name: name.into() }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(&self.resource.group, &self.resource.kind, &self.namespace, &self.name)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.resource.collection(&self.namespace), utf8_percent_encode(&self.name, SEGMENT))
    }

    /// A manifest that sets nothing but this metadata.
    pub fn manifest(&self, mut metadata: Value) -> Value {
        metadata["name"] = self.name.as_str().into();
        json!({"apiVersion": self.resource.api_version(), "kind": self.resource.kind, "metadata": metadata})
    }
}

/// The API server's Forbidden message already says which account lacked which right.
pub fn failure(error: &kube::Error) -> Failure {
    let message = describe(error);
    match http_status(error) {
        401 | 403 => Failure::transient(Reason::Forbidden, message),
        400 if message.contains("admission webhook") => Failure::permanent(Reason::AdmissionDenied, message),
        400 | 413 | 415 | 422 => Failure::permanent(Reason::Invalid, message),
        500 if message.contains("failed to create typed patch object") => Failure::permanent(Reason::Invalid, message),
        _ => Failure::transient(Reason::APIError, message),
    }
}

/// For `map_err`: names the object that a request was about.
pub fn about(place: &ObjectAddress) -> impl Fn(kube::Error) -> Failure + use<> {
    let id = place.id();
    move |error| failure(&error).at(&id)
}

/// A 404 for the path itself, such as a version that is no longer served, says nothing about the object.
fn unless_absent(result: kube::Result<Value>) -> kube::Result<Option<Value>> {
    match result {
        Err(kube::Error::Api(status))
            if status.code == 404 && status.details.as_ref().is_some_and(|d| !d.name.is_empty()) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// An apply goes through the server's YAML parser, which refuses or folds some characters that JSON allows.
fn to_json_for_yaml(value: &Value) -> Vec<u8> {
    let is_awkward =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let json = value.to_string();
    if !json.contains(is_awkward) {
        return json.into_bytes();
    }
    json.chars()
        .map(|c| if is_awkward(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
        .collect::<String>()
        .into_bytes()
}

/// Kinds, and whether each can be listed and deleted.
type Kinds = Vec<(Arc<ServedKind>, bool)>;

pub struct ObjectClient {
    client: Client,
    /// The user to impersonate.
    pub user: Option<String>,
    /// By group and version. It lasts one pass, so it is never stale for long.
    served: tokio::sync::Mutex<HashMap<String, Kinds>>,
}

impl ObjectClient {
    pub fn new(client: Client, account: Option<&Key>) -> Self {
        let user = account.map(|account| format!("system:serviceaccount:{}:{}", account.namespace, account.name));
        Self { client, user, served: tokio::sync::Mutex::default() }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        header: (&str, &str),
        body: Option<&Value>,
    ) -> kube::Result<Value> {
        let mut request = http::Request::builder().method(method).uri(path).header(header.0, header.1);
        if let Some(user) = &self.user {
            request = request.header("impersonate-user", user);
        }
        let request = request.body(body.map(to_json_for_yaml).unwrap_or_default()).map_err(kube::Error::HttpError)?;
        let late = |_| Err(super::error("the cluster did not answer in time"));
        let text =
            tokio::time::timeout(REQUEST_DEADLINE, self.client.request_text(request)).await.unwrap_or_else(late)?;
        serde_json::from_str(&text).map_err(kube::Error::SerdeError)
    }

    pub async fn read(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::GET, path, ("accept", "application/json"), None).await
    }

    pub async fn get(&self, place: &ObjectAddress) -> kube::Result<Option<Value>> {
        unless_absent(self.read(&place.path()).await)
    }

    /// The metadata of a namespace's objects of one kind.
    pub async fn list_metadata(&self, resource: &ServedKind, namespace: &str, query: &str) -> kube::Result<Vec<Value>> {
        let list = self
            .send(Method::GET, &format!("{}?{query}", resource.collection(namespace)), ("accept", METADATA_LIST), None)
            .await?;
        Ok(list_at(&list, "/items").iter().map(|item| item["metadata"].clone()).collect())
    }

    /// Server-side apply.
    pub async fn apply(
        &self,
        place: &ObjectAddress,
        object: &Value,
        manager: &str,
        dry_run: bool,
    ) -> kube::Result<Value> {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = format!("{}?fieldManager={manager}&force=true&fieldValidation=Strict{dry_run}", place.path());
        self.send(Method::PATCH, &path, ("content-type", "application/apply-patch+yaml"), Some(object)).await
    }

    pub async fn merge(&self, place: &ObjectAddress, patch: &Value) -> kube::Result<Value> {
        let path = format!("{}?fieldManager={MANAGER}", place.path());
        self.send(Method::PATCH, &path, ("content-type", "application/merge-patch+json"), Some(patch)).await
    }

    pub async fn create(&self, place: &ObjectAddress, object: &Value, dry_run: bool) -> kube::Result<Value> {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = format!(
            "{}?fieldManager={MANAGER}&fieldValidation=Strict{dry_run}",
            place.resource.collection(&place.namespace)
        );
        self.send(Method::POST, &path, ("content-type", "application/json"), Some(object)).await
    }

    /// Deletes the object with this UID and no other. Returns whether it is gone, and not just going.
    pub async fn delete(&self, place: &ObjectAddress, uid: &str) -> kube::Result<bool> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        let reply = unless_absent(
            self.send(Method::DELETE, &place.path(), ("content-type", "application/json"), Some(&options)).await,
        )?;
        Ok(reply.is_none_or(|reply| reply["metadata"]["deletionTimestamp"].is_null()))
    }

    /// The kinds of one group version.
    /// Only the groups in use are asked for, so one that is broken gets in nobody's way.
    pub async fn kinds(&self, group: &str, version: &str) -> kube::Result<Kinds> {
        let (path, mut served) = (root(group, version), self.served.lock().await);
        if !served.contains_key(&path) {
            let listing = super::ignore_not_found(self.read(&path).await)?.unwrap_or_default();
            let kinds = list_at(&listing, "/resources")
                .iter()
                .filter(|entry| !text_at(entry, "/name").contains('/'))
                .map(|entry| {
                    let (kind, plural) = (text_at(entry, "/kind").into(), text_at(entry, "/name").into());
                    let resource = ServedKind {
                        group: group.into(),
                        version: version.into(),
                        kind,
                        plural,
                        namespaced: entry["namespaced"] == true,
                    };
                    (
                        Arc::new(resource),
                        ["list", "delete"].iter().all(|verb| list_at(entry, "/verbs").iter().any(|own| own == verb)),
                    )
                });
            served.insert(path.clone(), kinds.collect());
        }
        Ok(served[&path].clone())
    }

    pub async fn resource(&self, group: &str, version: &str, kind: &str) -> kube::Result<Option<Arc<ServedKind>>> {
        Ok(self
            .kinds(group, version)
            .await?
            .into_iter()
            .map(|(resource, _)| resource)
            .find(|resource| resource.kind == kind))
    }

    /// For after a CRD has been applied.
    pub async fn forget_kinds(&self) {
        self.served.lock().await.clear();
    }

    /// Finds an object's kind at this version or any other. `None` means that the kind is gone.
    pub async fn locate(&self, id: &ObjectId, version: &str) -> kube::Result<Option<ObjectAddress>> {
        let mut found = self.resource(&id.group, version, &id.kind).await?;
        if found.is_none() && !id.group.is_empty() {
            let group = super::ignore_not_found(self.read(root(&id.group, "").trim_end_matches('/')).await)?
                .unwrap_or_default();
            for other in list_at(&group, "/versions") {
                found = found.or(self.resource(&id.group, text_at(other, "/version"), &id.kind).await?);
            }
        }
        Ok(found.map(|resource| ObjectAddress { resource, namespace: id.namespace.clone(), name: id.name.clone() }))
    }
}
