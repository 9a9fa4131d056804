//! Which objects a cache holds, and how much of each.

use super::{Indexer, Kind, Scope};
use crate::api::names::NAMESPACE_LABEL;

/// What to watch, and how to keep it.
pub struct Watch<K> {
    pub namespace: Option<String>,
    pub labels: &'static str,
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

    pub(super) fn admit(&self, mut object: K) -> Option<K> {
        let meta = object.meta_mut();
        // What lies in a hub namespace is served along with its Cluster.
        let hub_of = meta.labels.as_ref().and_then(|labels| labels.get(NAMESPACE_LABEL));
        let is_hub = meta.namespace.as_ref().is_some_and(|name| name.starts_with("towline-cluster-"));
        if hub_of.filter(|_| is_hub).or(meta.namespace.as_ref()).is_some_and(|home| !self.scope.contains(home)) {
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
