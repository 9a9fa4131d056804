//! One resource of another tool's.

use std::fmt;

use serde_json::Value;

use super::request::Request;
use crate::api::text::shell_word;
use crate::manifest::text_at;

#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub manifest: &'a Value,
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Resource<'a> {
    pub fn of(manifest: &'a Value, default_namespace: &'a str) -> Self {
        Self {
            manifest,
            group: text_at(manifest, "/apiVersion").rsplit_once('/').unwrap_or_default().0,
            kind: text_at(manifest, "/kind"),
            namespace: manifest["metadata"]["namespace"].as_str().unwrap_or(default_namespace),
            name: text_at(manifest, "/metadata/name"),
        }
    }

    pub fn all_of(request: &Request<'a>) -> Vec<Self> {
        request.objects.iter().map(|manifest| Self::of(manifest, request.default_namespace)).collect()
    }

    pub fn is(&self, kind: &str, namespace: &str, name: &str) -> bool {
        self.kind == kind && self.namespace == namespace && self.name == name
    }

    pub fn is_same_as(&self, other: &Resource<'_>) -> bool {
        self.is(other.kind, other.namespace, other.name)
    }

    pub fn is_in_scope(&self, request: &Request<'_>) -> bool {
        request.scope.is_none_or(|namespace| namespace == self.namespace)
    }

    pub fn label(&self, key: &str) -> &'a str {
        self.manifest["metadata"]["labels"][key].as_str().unwrap_or_default()
    }

    /// Names it to kubectl.
    pub fn arguments(&self) -> String {
        let plural = shell_word(&format!("{}s.{}", self.kind.to_lowercase(), self.group));
        format!("{plural} -n {} {}", shell_word(self.namespace), shell_word(self.name))
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// Sorts resources so that each comes after the one that made it, which would otherwise undo a change to it.
pub fn parents_first<'a>(resources: &mut [Resource<'a>], parent_of: impl Fn(&Resource<'a>) -> Option<Resource<'a>>) {
    resources.sort_by_cached_key(|resource| lineage(*resource, &parent_of).count());
}

/// The resource, the one that made it, and so on.
pub fn lineage<'a>(
    resource: Resource<'a>,
    parent_of: impl Fn(&Resource<'a>) -> Option<Resource<'a>>,
) -> impl Iterator<Item = Resource<'a>> {
    // Two may have made each other.
    const MAX_DEPTH: usize = 20;
    std::iter::successors(Some(resource), parent_of).take(MAX_DEPTH)
}
