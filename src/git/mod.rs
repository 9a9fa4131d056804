//! Talking to git servers: URLs, credentials, resolving a ref, fetching and checking out a commit.
//!
//! The wire protocol is ours, because libgit2 lacks protocol v2, per-repository trust and deadlines.
//! libgit2 indexes the pack and reads the objects.

mod checkout;
mod fetch;
#[cfg(test)]
mod fuzz;
mod github;
pub mod http;
mod known_hosts;
mod pkt;
mod protocol;
mod remote;
mod resolve;
mod ssh;
mod tcp;
mod tls;
pub mod url;
pub mod verify;
mod worktree;

pub use fetch::{Commit, fetch};
pub use remote::{Credentials, Remote};
pub use resolve::{Reference, list_refs};
pub use ssh::KNOWN_HOSTS_VARIABLE;
pub use url::Url;
pub use worktree::Worktree;

use std::time::Duration;

use crate::api::{Failure, Reason};

/// A failure to talk to a server. Its message holds no credential.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub failure: Failure,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Error {
    fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Failure::passing(reason, message).into()
    }

    fn protocol(message: impl AsRef<str>) -> Self {
        Self::new(Reason::ProtocolError, message)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { failure, retry_after: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.failure
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(Reason::RemoteUnreachable, crate::api::text::root_cause(&error))
    }
}

pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
