//! The inventory as a write-ahead log. It is exempt from S2 and S4: an entry must never be lost.

use std::sync::Arc;

use serde_json::json;

use crate::api::{BundleDeployment, Failure, Inventory, Reason, to_json};
use crate::runtime::objects::failure;
use crate::runtime::status::merge_patch;
use crate::runtime::{Cache, Key, http_status, metrics, retry};

pub struct InventoryWriter {
    deployments: Cache<BundleDeployment>,
    /// The object as last read or written.
    pub latest: Arc<BundleDeployment>,
    /// Edit this, and then `store` it.
    pub inventory: Inventory,
}

fn inventory_of(deployment: &BundleDeployment) -> Inventory {
    deployment.status.as_ref().map(|status| status.inventory.clone()).unwrap_or_default()
}

impl InventoryWriter {
    pub fn new(deployments: Cache<BundleDeployment>, deployment: Arc<BundleDeployment>) -> Self {
        Self { deployments, inventory: inventory_of(&deployment), latest: deployment }
    }

    /// Reads the object again. A write whose reply was lost may have added entries.
    pub async fn refresh(&mut self) -> Result<(), Failure> {
        let fresh = self
            .deployments
            .fetch(&Key::of(&*self.latest))
            .await
            .map_err(|error| failure(&error).at("reading the inventory"))?;
        let fresh = fresh.filter(|fresh| fresh.metadata.uid == self.latest.metadata.uid);
        let fresh =
            fresh.ok_or_else(|| Failure::transient(Reason::APIError, "the BundleDeployment has been deleted"))?;
        let is_news = |id: &_| !self.latest.entries().iter().chain(&self.inventory.entries).any(|known| known.is(id));
        if fresh.entries() != self.latest.entries() {
            let added: Vec<_> = fresh.entries().iter().filter(|entry| is_news(&entry.id())).cloned().collect();
            self.inventory.entries.extend(added.into_iter().map(|entry| crate::api::Entry { stale: true, ..entry }));
        }
        self.latest = Arc::new(fresh);
        Ok(())
    }

    pub async fn store(&mut self) -> Result<(), Failure> {
        let mut pauses = retry::after_conflicts();
        loop {
            let stored = inventory_of(&self.latest);
            if stored == self.inventory {
                return Ok(());
            }
            let patch = json!({"inventory": merge_patch(&to_json(&stored), &to_json(&self.inventory))});
            match (self.deployments.patch_status(&self.latest, patch).await, pauses.next()) {
                (Ok(written), _) => self.latest = Arc::new(written),
                (Err(error), Some(pause)) if http_status(&error) == 409 => {
                    metrics::conflict("agent");
                    tokio::time::sleep(pause).await;
                    self.refresh().await?;
                }
                (Err(error), _) => return Err(Failure { retry: true, ..failure(&error).at("storing the inventory") }),
            }
        }
    }
}
