//! What every controller stands on: caches, work queues, the status writer, retries, leadership, metrics.

mod cache;
pub mod contents;
mod errors;
pub mod events;
mod index;
mod key;
pub mod kubeconfig;
pub mod leader;
pub mod metrics;
pub mod objects;
pub mod process;
mod queue;
pub mod retry;
mod scope;
pub mod status;
mod watch;
mod write;

pub use cache::{Cache, Kind};
pub use errors::{describe, error, http_status, ignore_not_found};
pub use index::{Index, Indexer, quick_hash};
pub use key::Key;
pub use queue::{Next, Queue};
pub use scope::Scope;
pub use watch::{Watch, Watches, version_of};
