//! Keeps in the inventory how each Job ended, because its time to live may remove the Job itself.

use super::drift::Drift;
use super::observation::Observations;
use crate::agent::apply::time_to_live;
use crate::agent::health::Health;
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::Inputs;
use crate::api::Failure;

/// A Job gets its time to live only once its end has been stored.
pub async fn note_ends(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    observations: &Observations,
) -> Result<(), Failure> {
    let mut ended = Vec::new();
    for entry in inventory.entries.iter_mut().filter(|entry| entry.id().is_job()) {
        let Some(seen) = observations.get(&entry.id()).filter(|seen| seen.manifest_hash == entry.hash) else {
            continue;
        };
        entry.succeeded = match seen.health {
            _ if seen.drift == Some(Drift::Missing) => None,
            Health::Current => Some(true),
            Health::Failed(_) => Some(false),
            Health::InProgress(_) | Health::Degraded(_) => entry.succeeded,
        };
        if entry.succeeded.is_some() && !inputs.spec.paused {
            ended.extend(seen.address.as_ref().zip(seen.withheld_time_to_live));
        }
    }
    for (address, seconds) in ended {
        inventory.store().await?;
        time_to_live::start(&inputs.client, address, seconds).await?;
    }
    Ok(())
}
