//! Inventories: what this bundle has on the cluster, and what the others have.

mod active_passes;
pub mod handover;
pub mod owners;
mod writer;

pub use active_passes::ActivePasses;
pub use owners::{OtherOwner, OtherOwners};
pub use writer::InventoryWriter;
