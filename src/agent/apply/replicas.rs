//! Leaves `replicas` to an autoscaler.

use serde_json::Value;

use crate::api::Failure;
use crate::manifest::list_at;
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// Puts the live count into a manifest whose object is an autoscaler's target. Without `live`, the object is read.
pub async fn yield_replicas(
    client: &ObjectClient,
    address: &ObjectAddress,
    manifest: &mut Value,
    live: Option<&Value>,
) -> Result<(), Failure> {
    if manifest["spec"]["replicas"].is_null() || address.namespace.is_empty() {
        return Ok(());
    }
    let live_replicas = match live {
        Some(live) => live["spec"]["replicas"].clone(),
        None => client.get(address).await.map_err(about(address))?.unwrap_or_default()["spec"]["replicas"].clone(),
    };
    let differs = live_replicas.is_number() && live_replicas != manifest["spec"]["replicas"];
    if differs && has_autoscaler(client, address).await? {
        // Leaving the field out would reset it to 1 while we are its only owner.
        manifest["spec"]["replicas"] = live_replicas;
    }
    Ok(())
}

async fn has_autoscaler(client: &ObjectClient, address: &ObjectAddress) -> Result<bool, Failure> {
    let path = format!("/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers", address.namespace);
    let autoscalers = match client.read(&path).await {
        Ok(list) => list,
        Err(error) if http_status(&error) == 403 => return Ok(false),
        Err(error) => return Err(about(address)(error)),
    };
    let mut targets = list_at(&autoscalers, "/items").iter().map(|autoscaler| &autoscaler["spec"]["scaleTargetRef"]);
    Ok(targets.any(|target| target["kind"] == *address.resource.kind && target["name"] == *address.name))
}
