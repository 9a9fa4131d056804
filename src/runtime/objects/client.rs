//! The client itself. It speaks plain JSON, since it must take objects of any kind.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::address::{ObjectAddress, ServedKind, group_path, version_path};
use super::discovery::{DiscoveredKind, kinds_in};
use crate::api::ObjectId;
use crate::manifest::{list_at, text_at};
use crate::runtime::{self, Key, ignore_not_found};

/// Towline's field manager.
pub const MANAGER: &str = "towline";
const REQUEST_DEADLINE: Duration = Duration::from_secs(65);
const THROTTLED_REPEATS: u32 = 8;
const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const DRY_RUN: &str = "&dryRun=All";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Gone,
    Terminating,
}

/// An object, as it has just been read.
pub struct Found {
    pub address: ObjectAddress,
    pub live: Value,
}

pub struct ObjectClient {
    client: Client,
    user: Option<String>,
    /// The kinds at each path that has been asked for. A client lasts one pass, so this is never stale for long.
    discovered: Mutex<HashMap<String, Vec<DiscoveredKind>>>,
}

impl ObjectClient {
    /// With an account, every request impersonates it.
    pub fn new(client: Client, account: Option<&Key>) -> Self {
        let user = account.map(|account| format!("system:serviceaccount:{}:{}", account.namespace, account.name));
        Self { client, user, discovered: Mutex::default() }
    }

    /// The user that is impersonated.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    pub async fn read(&self, path: &str) -> kube::Result<Value> {
        self.read_as(path, JSON).await
    }

    pub async fn read_text(&self, path: &str) -> kube::Result<String> {
        self.send_for_text(http::Request::get(path), Vec::new()).await
    }

    pub async fn get(&self, address: &ObjectAddress) -> kube::Result<Option<Value>> {
        unless_absent(self.read(&address.path()).await)
    }

    /// The metadata of a namespace's objects of one kind.
    pub async fn list_metadata(&self, kind: &ServedKind, namespace: &str, query: &str) -> kube::Result<Vec<Value>> {
        let list = self.read_as(&format!("{}?{query}", kind.collection(namespace)), METADATA_LIST).await?;
        Ok(list_at(&list, "/items").iter().map(|item| item["metadata"].clone()).collect())
    }

    /// Applies on the server's side, and takes over whatever fields others own.
    pub async fn apply(&self, address: &ObjectAddress, manifest: &Value, manager: &str) -> kube::Result<Value> {
        self.write(Method::PATCH, &apply_path(address, manager), APPLY_PATCH, manifest).await
    }

    pub async fn dry_run_apply(&self, address: &ObjectAddress, manifest: &Value, manager: &str) -> kube::Result<Value> {
        self.write(Method::PATCH, &(apply_path(address, manager) + DRY_RUN), APPLY_PATCH, manifest).await
    }

    pub async fn create(&self, address: &ObjectAddress, manifest: &Value) -> kube::Result<Value> {
        self.write(Method::POST, &create_path(address), JSON, manifest).await
    }

    pub async fn dry_run_create(&self, address: &ObjectAddress, manifest: &Value) -> kube::Result<Value> {
        self.write(Method::POST, &(create_path(address) + DRY_RUN), JSON, manifest).await
    }

    pub async fn merge(&self, address: &ObjectAddress, patch: &Value) -> kube::Result<Value> {
        self.merge_as(address, patch, MANAGER).await
    }

    /// Writes a merge patch under another manager's name. Unlike an apply, it replaces each list whole.
    pub async fn merge_as(&self, address: &ObjectAddress, patch: &Value, manager: &str) -> kube::Result<Value> {
        self.write(Method::PATCH, &format!("{}?fieldManager={manager}", address.path()), MERGE_PATCH, patch).await
    }

    pub async fn dry_run_merge(&self, address: &ObjectAddress, patch: &Value) -> kube::Result<Value> {
        self.write(Method::PATCH, &format!("{}?fieldManager={MANAGER}{DRY_RUN}", address.path()), MERGE_PATCH, patch)
            .await
    }

    /// The whole objects of one kind in a namespace.
    pub async fn list(&self, kind: &ServedKind, namespace: &str, query: &str) -> kube::Result<Vec<Value>> {
        let mut list = self.read(&format!("{}?{query}", kind.collection(namespace))).await?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    /// Deletes the object with this UID and no other.
    pub async fn delete(&self, address: &ObjectAddress, uid: &str) -> kube::Result<Deletion> {
        self.delete_by(address, uid, "Background").await
    }

    /// Deletes an object as it was read. A workload that runs pods stays, terminating, until they have gone.
    pub async fn delete_with_pods(&self, address: &ObjectAddress, live: &Value) -> kube::Result<Deletion> {
        let counts = ["replicas", "active", "currentNumberScheduled"].map(|count| &live["status"][count]);
        let is_some =
            |count: &&Value| count.as_u64() > Some(0) || count.as_array().is_some_and(|jobs| !jobs.is_empty());
        let runs_pods = matches!(address.resource.group.as_str(), "apps" | "batch") && counts.iter().any(is_some);
        let policy = if runs_pods { "Foreground" } else { "Background" };
        self.delete_by(address, text_at(live, "/metadata/uid"), policy).await
    }

    async fn delete_by(&self, address: &ObjectAddress, uid: &str, policy: &str) -> kube::Result<Deletion> {
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": uid}});
        let reply = unless_absent(self.write(Method::DELETE, &address.path(), JSON, &options).await)?;
        let lingers = reply.is_some_and(|reply| !reply["metadata"]["deletionTimestamp"].is_null());
        Ok(if lingers { Deletion::Terminating } else { Deletion::Gone })
    }

    /// The kinds of one group version. Only the groups in use are asked for, so a broken one gets in nobody's way.
    pub async fn kinds(&self, group: &str, version: &str) -> kube::Result<Vec<DiscoveredKind>> {
        let path = version_path(group, version);
        let mut discovered = self.discovered.lock().await;
        if !discovered.contains_key(&path) {
            let listing = ignore_not_found(self.read(&path).await)?.unwrap_or_default();
            discovered.insert(path.clone(), kinds_in(&listing, group, version));
        }
        Ok(discovered[&path].clone())
    }

    /// An object's kind, if the server has it at this version.
    pub async fn served_kind(&self, id: &ObjectId, version: &str) -> kube::Result<Option<Arc<ServedKind>>> {
        let kinds = self.kinds(&id.group, version).await?;
        Ok(kinds.into_iter().map(|kind| kind.served).find(|served| served.kind == id.kind))
    }

    /// Makes the next question go to the server again, as it must after a CRD has been applied.
    pub async fn forget_kinds(&self) {
        self.discovered.lock().await.clear();
    }

    /// Finds an object's kind at this version or any other. `None` means that the kind is gone.
    pub async fn locate(&self, id: &ObjectId, version: &str) -> kube::Result<Option<ObjectAddress>> {
        let mut found = self.served_kind(id, version).await?;
        if found.is_none() && !id.group.is_empty() {
            let group = ignore_not_found(self.read(&group_path(&id.group)).await)?.unwrap_or_default();
            for other in list_at(&group, "/versions") {
                found = found.or(self.served_kind(id, text_at(other, "/version")).await?);
            }
        }
        Ok(found.map(|resource| ObjectAddress { resource, namespace: id.namespace.clone(), name: id.name.clone() }))
    }

    /// Returns `None` if the object, or its whole kind, is gone.
    pub async fn find(&self, id: &ObjectId, version: &str) -> kube::Result<Option<Found>> {
        let Some(address) = self.locate(id, version).await? else { return Ok(None) };
        let live = self.get(&address).await?;
        Ok(live.map(|live| Found { address, live }))
    }

    /// The object that an owner reference of something in this namespace names, if it is still there.
    pub async fn owner(&self, reference: &Value, namespace: &str) -> kube::Result<Option<Value>> {
        let api_version = text_at(reference, "/apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let id = ObjectId::new(group, text_at(reference, "/kind"), namespace, text_at(reference, "/name"));
        let owner = self.find(&id, version).await?.map(|found| found.live);
        Ok(owner.filter(|owner| owner["metadata"]["uid"] == reference["uid"]))
    }

    async fn read_as(&self, path: &str, media_type: &str) -> kube::Result<Value> {
        self.send(http::Request::get(path).header("accept", media_type), Vec::new()).await
    }

    async fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> kube::Result<Value> {
        let request = http::Request::builder().method(method).uri(path).header("content-type", media_type);
        self.send(request, to_json_for_yaml(body).into_bytes()).await
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> kube::Result<Value> {
        serde_json::from_str(&self.send_for_text(request, body).await?).map_err(kube::Error::SerdeError)
    }

    async fn send_for_text(&self, mut request: http::request::Builder, body: Vec<u8>) -> kube::Result<String> {
        if let Some(user) = &self.user {
            request = request.header("impersonate-user", user);
        }
        let request = request.body(body).map_err(kube::Error::HttpError)?;
        let reply = tokio::time::timeout(REQUEST_DEADLINE, self.send_until_admitted(request)).await;
        reply.map_err(|_| runtime::error("the cluster did not answer in time"))?
    }

    /// A server that throttles has not looked at the request, and says when to send it again.
    async fn send_until_admitted(&self, request: http::Request<Vec<u8>>) -> kube::Result<String> {
        let mut result = self.client.request_text(request.clone()).await;
        for _ in 0..THROTTLED_REPEATS {
            let Some(wait) = result.as_ref().err().and_then(throttled_for) else { break };
            tokio::time::sleep(wait).await;
            result = self.client.request_text(request.clone()).await;
        }
        result
    }
}

fn throttled_for(error: &kube::Error) -> Option<Duration> {
    let kube::Error::Api(status) = error else { return None };
    let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
    (status.code == 429).then(|| Duration::from_secs(seconds.max(1).into()))
}

fn apply_path(address: &ObjectAddress, manager: &str) -> String {
    format!("{}?fieldManager={manager}&force=true&fieldValidation=Strict", address.path())
}

fn create_path(address: &ObjectAddress) -> String {
    format!("{}?fieldManager={MANAGER}&fieldValidation=Strict", address.resource.collection(&address.namespace))
}

/// A 404 for the path itself, such as a version that is no longer served, says nothing about the object.
fn unless_absent(result: kube::Result<Value>) -> kube::Result<Option<Value>> {
    if let Err(kube::Error::Api(status)) = &result {
        let names_an_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        if status.code == 404 && names_an_object {
            return Ok(None);
        }
    }
    result.map(Some)
}

/// An apply goes through the server's YAML parser, which refuses or folds some characters that JSON allows.
fn to_json_for_yaml(value: &Value) -> String {
    let is_awkward = |character| {
        matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    let json = value.to_string();
    if !json.contains(is_awkward) {
        return json;
    }
    let mut escaped = String::new();
    for character in json.chars() {
        if is_awkward(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
