//! Deploys a new digest: try everything, record it, and only then apply.

mod chart;
mod objects;
mod prepare_release;

use super::cluster::account;
use super::helm::values::ValuesFrom;
use super::inventory::InventoryWriter;
use super::observe::Observations;
use super::pass::Inputs;
use crate::api::Failure;

pub async fn deploy(
    inputs: &Inputs<'_>,
    inventory: &mut InventoryWriter,
    observations: &mut Observations,
    values_from: &mut ValuesFrom,
) -> Result<(), Failure> {
    let spec = inputs.spec;
    if let Some(account) = &inputs.account {
        account::require_to_exist(inputs.cluster, account).await?;
    }
    let payload = inputs.contents.payload(&spec.content).await?;
    if payload.chart.is_empty() {
        objects::deploy(inputs, payload.objects, inventory, observations).await?;
    } else {
        chart::deploy(inputs, &payload, inventory, values_from).await?;
        // Helm did the applying, so the agent has seen none of the objects.
        observations.clear();
    }
    inventory.applied_digest.clone_from(&spec.digest);
    values_from.digest().clone_into(&mut inventory.values_from_digest);
    inventory.store().await?;
    tracing::info!(bundle = spec.bundle, cluster = spec.cluster, "applied");
    Ok(())
}
