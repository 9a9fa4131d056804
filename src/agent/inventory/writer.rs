//! The inventory as a write-ahead log. It is exempt from S2 and S4: an entry must never be lost.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::Value;

use crate::api::{BundleDeployment, Entry, Failure, Inventory, Reason, to_json};
use crate::runtime::objects::failure;
use crate::runtime::retry::{self, Attempt};
use crate::runtime::status::merge_patch;
use crate::runtime::{self, Cache, Key, http_status, metrics};

const DELETED: &str = "the BundleDeployment has been deleted";

/// A working copy of an inventory. Edit it like the `Inventory` itself, and then `store` it.
pub struct InventoryWriter {
    deployments: Cache<BundleDeployment>,
    stored: Arc<BundleDeployment>,
    inventory: Inventory,
}

impl Deref for InventoryWriter {
    type Target = Inventory;

    fn deref(&self) -> &Inventory {
        &self.inventory
    }
}

impl DerefMut for InventoryWriter {
    fn deref_mut(&mut self) -> &mut Inventory {
        &mut self.inventory
    }
}

fn inventory_of(deployment: &BundleDeployment) -> Inventory {
    deployment.status.as_ref().map(|status| status.inventory.clone()).unwrap_or_default()
}

impl InventoryWriter {
    pub fn new(deployments: Cache<BundleDeployment>, deployment: Arc<BundleDeployment>) -> Self {
        Self { deployments, inventory: inventory_of(&deployment), stored: deployment }
    }

    /// The BundleDeployment as it was last read or written.
    pub fn stored(&self) -> &BundleDeployment {
        &self.stored
    }

    /// The entries that have not left the bundle.
    pub fn wanted(&self) -> impl Iterator<Item = &Entry> {
        self.inventory.entries.iter().filter(|entry| !entry.stale)
    }

    pub fn followed(&self) -> impl Iterator<Item = &Entry> {
        self.inventory.entries.iter().filter(|entry| entry.is_followed())
    }

    /// Reads the BundleDeployment again.
    pub async fn refresh(&mut self) -> Result<(), Failure> {
        let fresh = self.fetch().await.map_err(|error| failure(&error).at("reading the inventory"))?;
        let fresh = fresh.ok_or_else(|| Failure::transient(Reason::APIError, DELETED))?;
        self.inventory = self.merged_with(&fresh);
        self.stored = Arc::new(fresh);
        Ok(())
    }

    /// Afterwards the working copy is what the server has, with any entries that a retry merged in.
    pub async fn store(&mut self) -> Result<(), Failure> {
        self.store_with(None).await
    }

    /// The BundleDeployment as storing would leave it, unless there is nothing to store.
    pub fn preview(&self) -> Option<BundleDeployment> {
        (self.inventory != inventory_of(&self.stored)).then(|| {
            let mut deployment = self.stored().clone();
            deployment.status.get_or_insert_default().inventory = self.inventory.clone();
            deployment
        })
    }

    /// `report` is a patch of other status fields. It goes only with the first attempt, since a conflict may outdate it.
    pub async fn store_with(&mut self, report: Option<Value>) -> Result<(), Failure> {
        // An inventory that does not grow is never refused, so that what is there can always be pruned.
        if self.inventory.entries.len() > self.stored.entries().len() {
            self.inventory.check_size()?;
        }
        let written = retry::on_conflict(|attempt| self.try_store(attempt, report.clone())).await;
        self.stored =
            written.map_err(|error| Failure { retry: true, ..failure(&error).at("storing the inventory") })?;
        self.inventory = inventory_of(&self.stored);
        Ok(())
    }

    async fn try_store(&self, attempt: Attempt, report: Option<Value>) -> kube::Result<Arc<BundleDeployment>> {
        if attempt == Attempt::First {
            return self.write_over(self.stored.clone(), &self.inventory, report).await;
        }
        let fresh = self.fetch().await?.ok_or_else(|| runtime::error(DELETED))?;
        let merged = self.merged_with(&fresh);
        self.write_over(Arc::new(fresh), &merged, None).await
    }

    async fn write_over(
        &self,
        stored: Arc<BundleDeployment>,
        inventory: &Inventory,
        report: Option<Value>,
    ) -> kube::Result<Arc<BundleDeployment>> {
        let before = inventory_of(&stored);
        if before == *inventory {
            return Ok(stored);
        }
        let after = to_json(inventory);
        let mut patch = report.unwrap_or_default();
        patch["inventory"] = merge_patch(&to_json(&before), &after);
        // What was read does not tell which form the server has, so one is written and the other is nulled.
        for form in ["entries", "packedEntries"] {
            patch["inventory"][form] = after[form].clone();
        }
        let written = self.deployments.patch_status(&stored, patch).await;
        if written.as_ref().is_err_and(|error| http_status(error) == 409) {
            metrics::conflict("agent");
        }
        written.map(Arc::new)
    }

    /// A later BundleDeployment of the same name does not count.
    async fn fetch(&self) -> kube::Result<Option<BundleDeployment>> {
        let fresh = self.deployments.fetch(&Key::of(&*self.stored)).await?;
        Ok(fresh.filter(|fresh| fresh.metadata.uid == self.stored.metadata.uid))
    }

    /// A write whose reply was lost may have added entries. They are kept as stale ones, so that they get pruned.
    fn merged_with(&self, fresh: &BundleDeployment) -> Inventory {
        let mut merged = self.inventory.clone();
        if fresh.entries() != self.stored.entries() {
            let known: HashSet<_> =
                self.stored.entries().iter().chain(&self.inventory.entries).map(Entry::id).collect();
            let added = fresh.entries().iter().filter(|entry| !known.contains(&entry.id()));
            merged.entries.extend(added.map(|entry| Entry { stale: true, ..entry.clone() }));
        }
        merged
    }
}
