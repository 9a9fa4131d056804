//! What every controller stands on: caches, work queues, the status writer, retries, leadership, metrics.

mod cache;
pub mod contents;
mod election;
mod errors;
pub mod events;
mod guarded;
mod index;
mod key;
mod kind;
pub mod kubeconfig;
pub mod leader;
pub mod metrics;
pub mod objects;
pub mod process;
mod queue;
pub mod retry;
mod scope;
pub mod sources;
pub mod status;
mod status_locks;
mod turns;
pub mod vitals;
mod watch;
mod watches;
mod write;

pub use cache::Cache;
pub use errors::{describe, error, explain, http_status, ignore_not_found};
pub use guarded::{Guarded, Undecodable};
pub use index::{Index, Indexer, quick_hash};
pub use key::Key;
pub use kind::{Kind, version_of};
pub use queue::{Next, Queue};
pub use scope::Scope;
pub use turns::{Turn, TurnLimits, Turns};
pub use watch::Watch;
pub use watches::Watches;
