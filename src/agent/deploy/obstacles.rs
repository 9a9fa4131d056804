//! Clears what keeps a bundle's objects off the cluster, where that is the GitRepo's own to clear.

use crate::agent::apply::{Applier, PreparedObject};
use crate::agent::inventory::InventoryWriter;
use crate::agent::prune::in_the_way::{self, Refused, holds_allocation};
use crate::api::Failure;
use crate::runtime::objects::about;

/// Each refusal is an object, with the failure that the server gave for it.
pub async fn clear(
    applier: &Applier<'_>,
    inventory: &InventoryWriter,
    refusals: &[(&PreparedObject, &Failure)],
) -> Result<(), Failure> {
    let refused: Vec<_> = refusals
        .iter()
        .map(|(object, failure)| Refused { id: object.id.clone(), message: failure.message.clone() })
        .collect();
    in_the_way::clear(applier.inputs, inventory, &refused).await?;

    // Services that swap their node ports would each wait for the other.
    for (service, _) in refusals.iter().filter(|(object, _)| object.id.is("", "Service")) {
        let live = applier.inputs.client.get(&service.address).await.map_err(about(&service.address))?;
        let Some(live) = live else { continue };
        let is_wanted = |other: &Refused| {
            other.id != service.id
                && holds_allocation(&live, &other.message)
                && !holds_allocation(&service.manifest, &other.message)
        };
        if refused.iter().any(is_wanted) {
            applier.release_node_ports(service, &live).await?;
        }
    }
    Ok(())
}
