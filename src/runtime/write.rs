//! Calls to the API server whose replies go into the cache. Errors are the API's own.

use kube::ResourceExt;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use serde_json::{Value, json};

use super::cache::Origin;
use super::{Cache, Key, Kind, ignore_not_found, version_of};
use crate::api::names::FINALIZER;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl<K: Kind> Cache<K> {
    fn request(key: &Key) -> Request {
        Request::new(K::url_path(&(), Some(&*key.namespace).filter(|namespace| !namespace.is_empty())))
    }

    async fn send(&self, request: Built) -> kube::Result<K> {
        let object: K = self.client().request(request.map_err(kube::Error::BuildRequest)?).await?;
        self.remember(object.clone());
        Ok(object)
    }

    /// Reads an object from the server.
    pub async fn fetch(&self, key: &Key) -> kube::Result<Option<K>> {
        ignore_not_found(self.send(Self::request(key).get(&key.name, &GetParams::default())).await)
    }

    pub async fn create(&self, object: &(impl kube::Resource + serde::Serialize)) -> kube::Result<K> {
        let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
        self.send(Self::request(&Key::of(object)).create(&PostParams::default(), body)).await
    }

    /// Creates an object, unless one of that name is there.
    pub async fn ensure(&self, object: &(impl kube::Resource + serde::Serialize)) -> kube::Result<()> {
        if self.get(&Key::of(object)).is_some() {
            return Ok(());
        }
        match self.create(object).await {
            Err(error) if super::http_status(&error) != 409 => Err(error),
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
        let guards = [("/metadata/uid", json!(read.uid())), ("/metadata/generation", json!(read.meta().generation))];
        let tests = guards.iter().map(|(path, value)| json!({"op": "test", "path": path, "value": value}));
        let sets = fields.iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value}));
        let patch = serde_json::from_value(tests.chain(sets).collect()).map_err(kube::Error::SerdeError)?;
        let result =
            self.send(Self::request(&key).patch(&key.name, &PatchParams::default(), &Patch::<()>::Json(patch))).await;
        match result {
            // A failed test comes back as Invalid, with no causes. It is a conflict by another name.
            Err(kube::Error::Api(status))
                if status.code == 422 && status.details.as_ref().is_none_or(|d| d.causes.is_empty()) =>
            {
                self.fetch(&key).await?;
                Err(kube::Error::Api(status.with_code(409).boxed()))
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
        match reply.filter(|reply| reply["metadata"]["deletionTimestamp"].is_string()) {
            Some(lingering) => self.remember(serde_json::from_value(lingering).map_err(kube::Error::SerdeError)?),
            None => self.put(key, None, Origin::Reply(version_of(read))),
        }
        Ok(())
    }

    /// Adds or removes Towline's finalizer.
    pub async fn set_finalizer(&self, read: &K, wanted: bool) -> kube::Result<()> {
        let mut finalizers: Vec<_> = read.finalizers().iter().map(String::as_str).filter(|f| *f != FINALIZER).collect();
        finalizers.extend(wanted.then_some(FINALIZER));
        if finalizers.len() != read.finalizers().len() {
            ignore_not_found(self.patch(read, json!({"metadata": {"finalizers": finalizers}})).await)?;
            if finalizers.is_empty() && read.meta().deletion_timestamp.is_some() {
                self.put(Key::of(read), None, Origin::Reply(version_of(read)));
            }
        }
        Ok(())
    }
}
