//! Makes and labels a bundle's own namespace. It is not in the inventory, because others may come to keep things in it.

use serde_json::json;

use super::prepare::check_namespace;
use crate::agent::pass::Inputs;
use crate::api::{Failure, Options, Reason, digest};
use crate::manifest::list_at;
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, about};

/// Each bundle has a field manager of its own, so that it removes the labels that it once set and no one else's.
fn label_manager(source_namespace: &str, bundle: &str) -> String {
    format!("towline-{}", digest(&(source_namespace, bundle)))
}

pub fn has_namespace_metadata(options: &Options) -> bool {
    !options.namespace_labels.is_empty() || !options.namespace_annotations.is_empty()
}

pub async fn ensure_namespace(inputs: &Inputs<'_>) -> Result<(), Failure> {
    let Inputs { spec, client, .. } = inputs;
    let options = &spec.options;
    let address = ObjectAddress::core("Namespace", "", options.effective_namespace());
    check_namespace(&address.name, spec)?;
    let live = match client.get(&address).await {
        Ok(live) => live,
        // An account that is confined to a namespace often may not read it.
        Err(error) if http_status(&error) == 403 && !has_namespace_metadata(options) => return Ok(()),
        Err(error) => return Err(about(&address)(error)),
    };
    if live.is_none() {
        create(inputs, &address).await?;
    }
    let manager = label_manager(&spec.source_namespace, &spec.bundle);
    let live = live.unwrap_or_default();
    let was_labelled = list_at(&live, "/metadata/managedFields").iter().any(|entry| entry["manager"] == *manager);
    if has_namespace_metadata(options) || was_labelled {
        let metadata = json!({"labels": options.namespace_labels, "annotations": options.namespace_annotations});
        client.apply(&address, &address.manifest(metadata), &manager).await.map_err(about(&address))?;
    }
    Ok(())
}

async fn create(inputs: &Inputs<'_>, address: &ObjectAddress) -> Result<(), Failure> {
    if inputs.spec.options.create_namespace == Some(false) {
        let problem = format!("the namespace {} does not exist, and createNamespace is false", address.name);
        return Err(Failure::transient(Reason::NamespaceNotFound, problem));
    }
    match inputs.client.create(address, &address.manifest(json!({}))).await {
        Err(error) if http_status(&error) != 409 => Err(about(address)(error)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    /// Under another name, a bundle could never remove the labels that it set before an upgrade.
    #[test]
    fn the_label_manager_is_the_released_one() {
        assert_eq!(super::label_manager("team", "app"), "towline-26b91c40fddef15379cd");
    }
}
