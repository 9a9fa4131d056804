//! Deletes what the inventory lists and nobody wants. An entry leaves only after a confirmed deletion or handover.

mod act;
mod decide;
mod namespace;

pub use act::{Pruning, prune};
