//! Decodes each object of a list or a watch by itself, so that a bad one spoils no other.

use std::borrow::Cow;
use std::sync::Arc;

use kube::Resource;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Clone, Debug)]
pub struct Guarded<K>(pub Result<K, Box<Undecodable>>);

#[derive(Clone, Debug)]
pub struct Undecodable {
    /// It has only the name, the namespace and the version.
    metadata: ObjectMeta,
    pub why: String,
    /// The whole object, of which a part may still be readable.
    pub json: Arc<str>,
}

/// The rest is skipped, which works at any depth. Even `managedFields` may nest too deeply to be decoded.
#[derive(Deserialize)]
struct Outline {
    metadata: Names,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
    resource_version: Option<String>,
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let error = match serde_json::from_str(raw.get()) {
            Ok(object) => return Ok(Self(Ok(object))),
            Err(error) => error.to_string(),
        };
        let outline: Outline = serde_json::from_str(raw.get()).map_err(D::Error::custom)?;
        let Names { name, namespace, resource_version } = outline.metadata;
        let metadata = ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() };
        // The position moves with every write, and would keep changing the status that quotes it.
        let why = error.rsplit_once(" at line ").map_or(error.as_str(), |(why, _)| why).to_owned();
        Ok(Self(Err(Box::new(Undecodable { metadata, why, json: raw.get().into() }))))
    }
}

impl<K: Resource> Resource for Guarded<K> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        match &self.0 {
            Ok(object) => object.meta(),
            Err(undecodable) => &undecodable.metadata,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match &mut self.0 {
            Ok(object) => object.meta_mut(),
            Err(undecodable) => &mut undecodable.metadata,
        }
    }

    fn metadata_api() -> bool {
        K::metadata_api()
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use kube::api::{ObjectList, WatchEvent};

    use super::*;
    use crate::api::Cluster;

    #[test]
    fn an_object_that_nests_too_deeply_spoils_neither_a_list_nor_a_watch() {
        let nest = format!("{}1{}", r#"{"a":"#.repeat(500), "}".repeat(500));
        let metadata = format!(r#"{{"name":"deep","managedFields":[{{"fieldsV1":{nest}}}]}}"#);
        let deep = format!(r#"{{"metadata":{metadata},"spec":{{"templateValues":{nest}}}}}"#);
        let list = format!(r#"{{"metadata":{{}},"items":[{deep},{{"metadata":{{"name":"fine"}},"spec":{{}}}}]}}"#);

        let list: ObjectList<Guarded<Cluster>> = serde_json::from_str(&list).unwrap();
        assert_eq!(list.iter().map(ResourceExt::name_any).collect::<Vec<_>>(), ["deep", "fine"]);
        assert_eq!(list.items[0].0.as_ref().unwrap_err().why, "recursion limit exceeded");
        assert!(list.items[1].0.is_ok());

        let event = serde_json::from_str(&format!(r#"{{"type":"ADDED","object":{deep}}}"#)).unwrap();
        assert!(matches!(event, WatchEvent::Added(Guarded::<Cluster>(Err(_)))));
    }
}
