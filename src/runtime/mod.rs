//! What every controller stands on: caches, work queues, the status writer, retries, leadership, metrics.

mod cache;
pub mod contents;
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
pub use index::{Index, Indexer, quick_hash};
pub use key::Key;
pub use queue::{Next, Queue};
pub use scope::Scope;
pub use watch::{Watch, Watches, version_of};

use crate::api::text::root_cause;

/// The HTTP status of an API error, or 0.
pub fn http_status(error: &kube::Error) -> u16 {
    if let kube::Error::Api(status) = error { status.code } else { 0 }
}

/// Turns NotFound into `None`.
pub fn ignore_not_found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(error) if http_status(&error) == 404 => Ok(None),
        other => other.map(Some),
    }
}

/// An error of ours, where the API's errors are expected.
pub fn error(message: impl Into<String>) -> kube::Error {
    kube::Error::Service(message.into().into())
}

/// The API's own message, or else the cause at the root.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => root_cause(other),
    }
}
