//! Whether an object is on its way out, so that waiting for it is of use.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::api::Failure;
use crate::manifest::{list_at, text_at};
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// Owner references can form a circle, which the garbage collector never deletes.
const MAX_GENERATIONS: usize = 8;
/// An owner whose finalizers take longer may be stuck for good, and its pods run on until it has gone.
const PATIENCE_WITH_OWNERS: Duration = Duration::from_mins(5);

pub async fn is_ending(agent: &ObjectClient, address: &ObjectAddress) -> Result<bool, Failure> {
    let judge = async {
        let Some(metadata) = metadata_of(agent, address).await? else { return Ok(true) };
        if let Some(deleted_at) = deleted_at(&metadata) {
            let owns_pods = address.id().is("apps", "ReplicaSet");
            return Ok(!owns_pods || may_still_go(deleted_at, Timestamp::now()));
        }
        is_losing_its_owners(agent, &metadata, &address.namespace, MAX_GENERATIONS).await
    };
    match judge.await {
        // A lack of rights does not mend itself, so waiting would never end.
        Err(error) if http_status(&error) == 403 => Ok(false),
        judged => judged.map_err(about(address)),
    }
}

/// The garbage collector deletes what has lost all its owners, but it can lag far behind them.
async fn is_losing_its_owners(
    agent: &ObjectClient,
    metadata: &Value,
    namespace: &str,
    generations: usize,
) -> kube::Result<bool> {
    let references = list_at(metadata, "/ownerReferences");
    if references.is_empty() || generations == 0 {
        return Ok(false);
    }
    for reference in references {
        // Kubernetes leaves an object alone while it does not know an owner's kind.
        let Some(address) = agent.locate_owner(reference, namespace).await? else { return Ok(false) };
        let owner = metadata_of(agent, &address).await?.filter(|owner| owner["uid"] == reference["uid"]);
        let Some(owner) = owner else { continue };
        let is_going = match deleted_at(&owner) {
            Some(deleted_at) => may_still_go(deleted_at, Timestamp::now()),
            None => Box::pin(is_losing_its_owners(agent, &owner, namespace, generations - 1)).await?,
        };
        if !is_going {
            return Ok(false);
        }
    }
    Ok(true)
}

fn may_still_go(owner_deleted_at: Timestamp, now: Timestamp) -> bool {
    now < owner_deleted_at + PATIENCE_WITH_OWNERS
}

fn deleted_at(metadata: &Value) -> Option<Timestamp> {
    text_at(metadata, "/deletionTimestamp").parse().ok()
}

/// This lists, because an agent without `adminNamespaces` may do no more than that.
async fn metadata_of(agent: &ObjectClient, address: &ObjectAddress) -> kube::Result<Option<Value>> {
    Ok(agent.list_metadata(&address.resource, &address.namespace, &address.query()).await?.pop())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_owner_counts_as_stuck_five_minutes_after_its_deletion() {
        let deleted_at = deleted_at(&json!({"deletionTimestamp": "2026-01-01T12:00:00Z"})).unwrap();
        for (now, expected) in [("2026-01-01T12:04:59Z", true), ("2026-01-01T12:05:00Z", false)] {
            assert_eq!(may_still_go(deleted_at, now.parse().unwrap()), expected, "{now}");
        }
    }
}
