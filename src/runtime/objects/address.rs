//! Where objects are on an API server.

use std::fmt::Display;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::api::ObjectId;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// Names come from users' files, so each is made into exactly one segment of a path.
fn segment(name: &str) -> impl Display {
    utf8_percent_encode(name, SEGMENT)
}

pub fn group_path(group: &str) -> String {
    if group.is_empty() { "/api".into() } else { format!("/apis/{}", segment(group)) }
}

pub fn version_path(group: &str, version: &str) -> String {
    format!("{}/{}", group_path(group), segment(version))
}

/// A kind, as the server serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServedKind {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl ServedKind {
    pub fn replica_sets() -> Self {
        let kind = "ReplicaSet".into();
        Self { group: "apps".into(), version: "v1".into(), kind, plural: "replicasets".into(), namespaced: true }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn collection(&self, namespace: &str) -> String {
        let root = version_path(&self.group, &self.version);
        let plural = segment(&self.plural);
        if self.namespaced {
            format!("{root}/namespaces/{}/{plural}", segment(namespace))
        } else {
            format!("{root}/{plural}")
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectAddress {
    pub resource: Arc<ServedKind>,
    pub namespace: String,
    pub name: String,
}

impl ObjectAddress {
    /// The address of an object of the core group.
    pub fn core(kind: &str, namespace: &str, name: &str) -> Self {
        let resource = ServedKind {
            group: String::new(),
            version: "v1".into(),
            kind: kind.into(),
            plural: format!("{}s", kind.to_lowercase()),
            namespaced: !namespace.is_empty(),
        };
        Self { resource: Arc::new(resource), namespace: namespace.into(), name: name.into() }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(&self.resource.group, &self.resource.kind, &self.namespace, &self.name)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.resource.collection(&self.namespace), segment(&self.name))
    }

    /// A manifest that sets nothing but this metadata.
    pub fn manifest(&self, mut metadata: Value) -> Value {
        metadata["name"] = self.name.as_str().into();
        json!({"apiVersion": self.resource.api_version(), "kind": self.resource.kind, "metadata": metadata})
    }
}
