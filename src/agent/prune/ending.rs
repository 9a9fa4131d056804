//! Whether an object is on its way out, so that waiting for it is of use.

use serde_json::Value;

use crate::api::Failure;
use crate::manifest::list_at;
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// Owner references can form a circle, which the garbage collector never deletes.
const MAX_GENERATIONS: usize = 8;

pub async fn is_ending(agent: &ObjectClient, address: &ObjectAddress) -> Result<bool, Failure> {
    let judge = async {
        let Some(metadata) = metadata_of(agent, address).await? else { return Ok(true) };
        is_doomed(agent, &metadata, &address.namespace, MAX_GENERATIONS).await
    };
    match judge.await {
        // A lack of rights does not mend itself, so waiting would never end.
        Err(error) if http_status(&error) == 403 => Ok(false),
        judged => judged.map_err(about(address)),
    }
}

/// The garbage collector deletes what has lost all its owners, but it can lag far behind them.
async fn is_doomed(agent: &ObjectClient, metadata: &Value, namespace: &str, generations: usize) -> kube::Result<bool> {
    if !metadata["deletionTimestamp"].is_null() {
        return Ok(true);
    }
    let references = list_at(metadata, "/ownerReferences");
    if references.is_empty() || generations == 0 {
        return Ok(false);
    }
    for reference in references {
        // Kubernetes leaves an object alone while it does not know an owner's kind.
        let Some(address) = agent.locate_owner(reference, namespace).await? else { return Ok(false) };
        let owner = metadata_of(agent, &address).await?.filter(|owner| owner["uid"] == reference["uid"]);
        let Some(owner) = owner else { continue };
        if !Box::pin(is_doomed(agent, &owner, namespace, generations - 1)).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// This lists, because an agent without `adminNamespaces` may do no more than that.
async fn metadata_of(agent: &ObjectClient, address: &ObjectAddress) -> kube::Result<Option<Value>> {
    Ok(agent.list_metadata(&address.resource, &address.namespace, &address.query()).await?.pop())
}
