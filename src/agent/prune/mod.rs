//! Deletes what the inventory lists and nobody wants. An entry leaves only after a confirmed deletion or handover.

mod act;
mod crd;
mod decide;
mod entry;
mod farewell;
pub mod in_the_way;
mod namespace;
mod order;
mod platform;
mod usage;

pub use act::{Pruning, prune};
pub use decide::Blocker;
