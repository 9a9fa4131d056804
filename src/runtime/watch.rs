//! Which objects a cache holds, and how much of each.

use kube::api::ObjectMeta;

use super::{Indexer, Key, Kind, Scope};
use crate::api::names::{HUB_NAMESPACE_PREFIX, NAMESPACE_LABEL};

/// What to watch, and how to keep it.
pub struct Watch<K> {
    pub namespace: Option<String>,
    /// A label selector.
    pub labels: &'static str,
    /// A field selector.
    pub fields: &'static str,
    /// Cuts an object down to what the process reads.
    pub slim: fn(&mut K),
    pub indexes: Vec<Indexer<K>>,
    pub scope: Scope,
}

impl<K> Default for Watch<K> {
    fn default() -> Self {
        Self { namespace: None, labels: "", fields: "", slim: |_| {}, indexes: Vec::new(), scope: Scope::default() }
    }
}

impl<K: Kind> Watch<K> {
    pub(super) fn terms(&self, object: &K) -> Vec<u64> {
        self.indexes.iter().flat_map(|indexer| (indexer.terms)(object)).collect()
    }

    /// Whether an object whose labels are not known may belong to a namespace that the process serves.
    pub(super) fn may_serve(&self, object: &Key) -> bool {
        let namespace = &*object.namespace;
        namespace.is_empty() || namespace.starts_with(HUB_NAMESPACE_PREFIX) || self.scope.contains(namespace)
    }

    /// The part of an object that is cached, or `None` if the process does not serve its namespace.
    pub(super) fn admit(&self, mut object: K) -> Option<K> {
        let meta = object.meta_mut();
        if home_namespace(meta).is_some_and(|namespace| !self.scope.contains(namespace)) {
            return None;
        }
        meta.managed_fields = None;
        if let Some(annotations) = &mut meta.annotations {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        (self.slim)(&mut object);
        Some(object)
    }
}

/// The namespace that decides whether an object is served.
/// What lies in a hub namespace is served along with its Cluster.
fn home_namespace(meta: &ObjectMeta) -> Option<&str> {
    let namespace = meta.namespace.as_deref()?;
    if namespace.starts_with(HUB_NAMESPACE_PREFIX)
        && let Some(labels) = &meta.labels
        && let Some(cluster_namespace) = labels.get(NAMESPACE_LABEL)
    {
        return Some(cluster_namespace);
    }
    Some(namespace)
}
