//! Calls to the API server whose replies go into the cache. Errors are the API's own.

use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{Request, Status};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::cache::Origin;
use super::errors::is_conflict;
use super::{Cache, Key, Kind, ignore_not_found, version_of};
use crate::api::names::FINALIZER;

type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl<K: Kind> Cache<K> {
    fn request(key: &Key) -> Request {
        let namespace = if key.namespace.is_empty() { None } else { Some(&*key.namespace) };
        Request::new(K::url_path(&(), namespace))
    }

    async fn send(&self, request: BuiltRequest) -> kube::Result<K> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let object: K = self.client().request(request).await?;
        self.remember(object.clone());
        Ok(object)
    }

    /// Reads an object from the server.
    pub async fn fetch(&self, key: &Key) -> kube::Result<Option<K>> {
        let request = Self::request(key).get(&key.name, &GetParams::default());
        ignore_not_found(self.send(request).await)
    }

    pub async fn create(&self, object: &(impl Resource + Serialize)) -> kube::Result<K> {
        let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
        self.send(Self::request(&Key::of(object)).create(&PostParams::default(), body)).await
    }

    /// Creates an object, unless one of that name is there.
    pub async fn ensure(&self, object: &(impl Resource + Serialize)) -> kube::Result<()> {
        if self.get(&Key::of(object)).is_some() {
            return Ok(());
        }
        match self.create(object).await {
            Err(error) if !is_conflict(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// A merge patch that fails if the object has changed since it was read.
    pub async fn patch(&self, read: &K, mut patch: Value) -> kube::Result<K> {
        patch["metadata"]["resourceVersion"] = json!(read.resource_version());
        self.patch_any(&Key::of(read), patch).await
    }

    /// A merge patch of whatever is there.
    pub async fn patch_any(&self, key: &Key, patch: Value) -> kube::Result<K> {
        self.send(Self::request(key).patch(&key.name, &PatchParams::default(), &Patch::Merge(patch))).await
    }

    /// A merge patch of the status that fails if the object has changed since it was read.
    pub async fn patch_status(&self, read: &K, status: Value) -> kube::Result<K> {
        let key = Key::of(read);
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": read.resource_version()}, "status": status}));
        self.send(Self::request(&key).patch_subresource("status", &key.name, &PatchParams::default(), &patch)).await
    }

    /// Sets whole fields, unless the spec has changed since it was read. A status write does not get in its way.
    pub async fn replace(&self, read: &K, fields: &[(&str, Value)]) -> kube::Result<K> {
        let key = Key::of(read);
        let mut operations = vec![
            json!({"op": "test", "path": "/metadata/uid", "value": read.uid()}),
            json!({"op": "test", "path": "/metadata/generation", "value": read.meta().generation}),
        ];
        for (path, value) in fields {
            operations.push(json!({"op": "add", "path": path, "value": value}));
        }
        let patch = serde_json::from_value(operations.into()).map_err(kube::Error::SerdeError)?;
        let request = Self::request(&key).patch(&key.name, &PatchParams::default(), &Patch::<()>::Json(patch));
        match self.send(request).await {
            // A failed test is a conflict by another name.
            Err(kube::Error::Api(status)) if is_failed_test(&status) => {
                let version = |object: &K| (object.uid(), object.meta().generation);
                // An admission webhook may refuse in the same form.
                let has_changed = self.fetch(&key).await?.is_none_or(|fresh| version(&fresh) != version(read));
                Err(kube::Error::Api(if has_changed { status.with_code(409).boxed() } else { status }))
            }
            other => other,
        }
    }

    /// Deletes this very object, and not a later one of the same name.
    pub async fn delete(&self, read: &K, params: DeleteParams) -> kube::Result<()> {
        let key = Key::of(read);
        let params = params.preconditions(Preconditions { uid: read.uid(), resource_version: None });
        let request = Self::request(&key).delete(&key.name, &params).map_err(kube::Error::BuildRequest)?;
        let reply: Option<Value> = ignore_not_found(self.client().request(request).await)?;
        if let Some(object) = reply
            && object["metadata"]["deletionTimestamp"].is_string()
        {
            // A finalizer or a grace period keeps the object for now.
            self.remember(serde_json::from_value(object).map_err(kube::Error::SerdeError)?);
        } else {
            self.remember_deletion(read);
        }
        Ok(())
    }

    /// Adds or removes Towline's finalizer.
    pub async fn set_finalizer(&self, read: &K, wanted: bool) -> kube::Result<()> {
        let mut finalizers = read.finalizers().to_vec();
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        if wanted {
            finalizers.push(FINALIZER.to_owned());
        }
        if finalizers.len() == read.finalizers().len() {
            return Ok(());
        }
        ignore_not_found(self.patch(read, json!({"metadata": {"finalizers": finalizers}})).await)?;
        // The server deletes a terminating object along with its last finalizer.
        if finalizers.is_empty() && read.meta().deletion_timestamp.is_some() {
            self.remember_deletion(read);
        }
        Ok(())
    }

    pub fn remember_deletion(&self, read: &K) {
        self.put(Key::of(read), None, Origin::Reply(version_of(read)));
    }
}

/// A JSON patch whose test fails comes back as Invalid, with no causes.
fn is_failed_test(status: &Status) -> bool {
    status.code == 422 && status.details.as_ref().is_none_or(|details| details.causes.is_empty())
}
