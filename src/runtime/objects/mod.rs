//! Requests to a cluster, as one account, for objects of any kind.

mod address;
mod client;
mod discovery;
mod errors;
mod replicas;

pub use address::{ObjectAddress, ServedKind};
pub use client::{Deletion, Found, MANAGER, ObjectClient};
pub use discovery::DiscoveredKind;
pub use errors::{about, failure};
pub use replicas::{scales, yield_replicas};
