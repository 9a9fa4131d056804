//! Finds out from their pods why workloads are not ready.

use std::collections::HashMap;

use super::manifests::teach_redactor;
use super::observation::Observations;
use crate::agent::health::{Health, Inquiry, cause};
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::Inputs;
use crate::api::{Failure, ObjectId};
use crate::runtime::objects::about;

/// Status lists no more problems than this.
const MAX_INQUIRIES: usize = 10;

pub async fn explain(
    inputs: &Inputs<'_>,
    inventory: &InventoryWriter,
    observations: &mut Observations,
) -> Result<(), Failure> {
    observations.inquiries = open_inquiries(inventory, observations);
    let mut due = Vec::new();
    for (id, inquiry) in &observations.inquiries {
        if let Some(seen) = observations.get(id).filter(|seen| inquiry.is_due(&seen.health)) {
            due.extend(seen.address.clone().map(|address| (address, seen.health.clone())));
        }
    }
    if !due.is_empty() {
        teach_redactor(inputs, inventory).await?;
    }
    for (address, judged) in due {
        let workload = inputs.client.get(&address).await.map_err(about(&address))?.unwrap_or_default();
        if let Some(inquiry) = observations.inquiries.get_mut(&address.id()) {
            inquiry.look(inputs, &workload, &judged).await;
        }
    }
    Ok(())
}

/// Carries on with the inquiries that are still needed, and begins new ones.
fn open_inquiries(inventory: &InventoryWriter, observations: &mut Observations) -> HashMap<ObjectId, Inquiry> {
    let mut earlier = std::mem::take(&mut observations.inquiries);
    let mut open = Vec::new();
    for entry in inventory.followed().filter(|entry| cause::runs_pods(&entry.id())) {
        let id = entry.id();
        let Some(seen) = observations.get(&id).filter(|seen| seen.manifest_hash == entry.hash) else { continue };
        let inquiry = earlier.remove(&id).filter(|inquiry| inquiry.manifest_hash == entry.hash);
        let is_doubted = entry.kind != "Job" && inquiry.as_ref().is_some_and(Inquiry::has_found_a_crash_loop);
        if seen.exists() && (seen.health != Health::Current || is_doubted) {
            open.push((id, inquiry.unwrap_or_else(|| Inquiry::new(&entry.hash))));
        }
    }
    let has_failed = |id: &ObjectId| observations.get(id).is_some_and(|seen| matches!(seen.health, Health::Failed(_)));
    open.sort_by_key(|(id, _)| !has_failed(id));
    open.into_iter().take(MAX_INQUIRIES).collect()
}
