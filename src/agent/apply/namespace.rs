//! A bundle's own namespace: making it, labelling it, and knowing when it may go.

use serde_json::{Value, json};

use super::applier::concurrently;
use super::prepare::check_namespace;
use crate::agent::reconcile::Pass;
use crate::api::{Failure, Reason, digest};
use crate::manifest::{list_at, text_at};
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// Never deleted, whoever asks.
pub fn is_protected(name: &str, agent_namespace: &str) -> bool {
    let fleet = ["fleet-local", "fleet-default", "cattle-fleet-system", "cattle-fleet-clusters-system"];
    name == "default" || name.starts_with("kube-") || name == agent_namespace || fleet.contains(&name)
}

/// Each bundle has a field manager of its own, so that it removes the labels that it once set and no one else's.
fn label_manager(source_namespace: &str, bundle: &str) -> String {
    format!("towline-{}", digest(&(source_namespace, bundle)))
}

impl Pass<'_> {
    /// The namespace is not in the inventory: others may come to keep things in it.
    pub async fn ensure_namespace(&self, is_needed: bool) -> Result<(), Failure> {
        let options = &self.spec().options;
        let place = ObjectAddress::core("Namespace", "", options.effective_namespace());
        let has_metadata = !options.namespace_labels.is_empty() || !options.namespace_annotations.is_empty();
        if !is_needed && !has_metadata {
            return Ok(());
        }
        check_namespace(&place.name, self.spec())?;
        let live = match self.session.get(&place).await {
            // An account that is confined to a namespace often may not read it.
            Err(error) if http_status(&error) == 403 && !has_metadata => return Ok(()),
            other => other.map_err(about(&place))?,
        };
        if live.is_none() && options.create_namespace == Some(false) {
            return Err(Failure::transient(
                Reason::NamespaceNotFound,
                format!("the namespace {} does not exist, and createNamespace is false", place.name),
            ));
        }
        if live.is_none() {
            let created = self.session.create(&place, &place.manifest(json!({})), false).await;
            created
                .map(drop)
                .or_else(|error| if http_status(&error) == 409 { Ok(()) } else { Err(about(&place)(error)) })?;
        }
        let manager = label_manager(&self.spec().source_namespace, &self.spec().bundle);
        let was_labelled = live.is_some_and(|live| {
            list_at(&live, "/metadata/managedFields").iter().any(|entry| entry["manager"] == *manager)
        });
        if has_metadata || was_labelled {
            let manifest = place
                .manifest(json!({"labels": options.namespace_labels, "annotations": options.namespace_annotations}));
            self.session.apply(&place, &manifest, &manager, false).await.map_err(about(&place))?;
        }
        Ok(())
    }
}

/// What Kubernetes itself puts into a namespace, or clears away along with something else.
fn is_system_object(kind: &str, metadata: &Value) -> bool {
    let name = text_at(metadata, "/name");
    matches!(kind, "Event" | "Endpoints" | "Lease" | "PodMetrics")
        || matches!((kind, name), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
        || !metadata["deletionTimestamp"].is_null()
        || !list_at(metadata, "/ownerReferences").is_empty()
}

/// Something that would be lost with the namespace.
pub async fn occupant(session: &ObjectClient, namespace: &str) -> kube::Result<Option<String>> {
    let groups = session.read("/apis").await?;
    let mut kinds = session.kinds("", "v1").await?;
    for group in list_at(&groups, "/groups") {
        for version in list_at(group, "/versions") {
            let mut more = session.kinds(text_at(group, "/name"), text_at(version, "/version")).await?;
            more.retain(|(new, _)| {
                !kinds.iter().any(|(known, _)| (&known.group, &known.kind) == (&new.group, &new.kind))
            });
            kinds.extend(more);
        }
    }
    kinds.retain(|(resource, is_stored)| *is_stored && resource.namespaced && resource.kind != "Event");
    let lists =
        concurrently(kinds.iter().map(|(resource, _)| session.list_metadata(resource, namespace, "")).collect()).await;
    for ((resource, _), list) in kinds.iter().zip(lists) {
        if let Some(found) = list?.iter().find(|metadata| !is_system_object(&resource.kind, metadata)) {
            return Ok(Some(format!("{} {}", resource.kind, text_at(found, "/name"))));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    /// Under another name, a bundle could never remove the labels that it set before an upgrade.
    #[test]
    fn the_label_manager_is_the_released_one() {
        assert_eq!(super::label_manager("team", "app"), "towline-26b91c40fddef15379cd");
    }
}
