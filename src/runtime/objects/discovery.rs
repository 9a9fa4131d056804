//! Reads the server's list of the kinds of one group version.

use std::sync::Arc;

use serde_json::Value;

use super::address::ServedKind;
use crate::manifest::{list_at, text_at};

#[derive(Clone)]
pub struct DiscoveredKind {
    pub served: Arc<ServedKind>,
    /// Its objects can be listed and deleted, unlike reviews and metrics.
    pub is_stored: bool,
}

pub fn kinds_in(listing: &Value, group: &str, version: &str) -> Vec<DiscoveredKind> {
    let is_subresource = |entry: &Value| text_at(entry, "/name").contains('/');
    let discovered = |entry: &Value| {
        let allows = |verb: &str| list_at(entry, "/verbs").iter().any(|allowed| allowed == verb);
        let served = ServedKind {
            group: group.into(),
            version: version.into(),
            kind: text_at(entry, "/kind").into(),
            plural: text_at(entry, "/name").into(),
            namespaced: entry["namespaced"] == true,
        };
        DiscoveredKind { served: Arc::new(served), is_stored: allows("list") && allows("delete") }
    };
    list_at(listing, "/resources").iter().filter(|entry| !is_subresource(entry)).map(discovered).collect()
}
