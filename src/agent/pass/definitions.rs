//! Reads what says how a kind or a class behaves.

use serde_json::Value;

use super::inputs::Inputs;
use crate::api::{Failure, ObjectId};
use crate::runtime::http_status;
use crate::runtime::objects::{ServedKind, failure};

pub async fn read_crd(inputs: &Inputs<'_>, kind: &ServedKind) -> Result<Option<Value>, Failure> {
    let name = format!("{}.{}", kind.plural, kind.group);
    read_as_agent(inputs, &ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name)).await
}

/// Tenants may not read classes and CRDs, and a verdict tells them no more than `kubectl describe` does.
/// This lists, because an agent without `adminNamespaces` may do no more than that.
pub async fn read_as_agent(inputs: &Inputs<'_>, id: &ObjectId) -> Result<Option<Value>, Failure> {
    let Some(address) = inputs.client.locate(id, "v1").await.map_err(|error| failure(&error))? else { return Ok(None) };
    let query = format!("fieldSelector=metadata.name%3D{}", id.name);
    match inputs.cluster.as_agent().list(&address.resource, "", &query).await {
        // The kubeconfig of a remote cluster may be good for one namespace only.
        Err(error) if http_status(&error) == 403 => Ok(None),
        listed => Ok(listed.map_err(|error| failure(&error).at(id))?.pop()),
    }
}
