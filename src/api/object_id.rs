//! The identity of an object on a cluster.

use std::fmt;

/// What identifies an object, whatever its API version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn release(namespace: &str, name: &str) -> Self {
        Self::new("helm.sh", "Release", namespace, name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_release(&self) -> bool {
        self.is("helm.sh", "Release")
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_job(&self) -> bool {
        self.is("batch", "Job")
    }

    pub fn is_claim(&self) -> bool {
        self.is("", "PersistentVolumeClaim")
    }

    /// Whether deleting it can lose data that git does not have.
    pub fn holds_data(&self) -> bool {
        self.is_claim() || self.is("", "PersistentVolume") || self.is_holder()
    }

    /// Whether it holds data, or may be the owner of something that does.
    pub fn may_own_data(&self) -> bool {
        let is_custom_resource = !is_built_in_group(&self.group) && !self.is_release();
        let is_snapshot = self.group.ends_with("snapshot.storage.k8s.io");
        self.holds_data() || self.is("apps", "StatefulSet") || is_snapshot || is_custom_resource
    }

    /// Whether other objects go with it when it is deleted.
    pub fn is_holder(&self) -> bool {
        self.is_namespace() || self.is_crd()
    }

    /// Whether this is the other's Namespace, or a CRD of the other's group.
    pub fn holds(&self, other: &Self) -> bool {
        let defines_its_group = self.name.split_once('.').is_some_and(|(_, group)| group == other.group);
        (self.is_namespace() && self.name == other.namespace) || (self.is_crd() && defines_its_group)
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

/// Whether an API group looks like one of Kubernetes' own.
pub fn is_built_in_group(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}
