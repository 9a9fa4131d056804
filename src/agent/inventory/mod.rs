//! Inventories.

pub mod active_passes;
pub mod owners;
pub mod writer;
