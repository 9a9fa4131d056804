//! Talking to git servers: credentials, resolving a ref, fetching and checking out a commit.
//!
//! The wire protocol is ours, because libgit2 lacks protocol v2, per-repository trust and deadlines.
//! libgit2 indexes the pack and reads the objects.

mod checkout;
mod commit;
mod fetch;
#[cfg(test)]
mod fuzz;
mod github;
mod known_hosts;
mod pkt;
mod protocol;
mod remote;
mod resolve;
mod ssh;
mod stream;
mod transport;
pub mod verify;
mod worktree;

pub use commit::{Commit, is_commit_id};
pub use fetch::{fetch, fetch_recent};
pub use remote::{Credentials, Remote};
pub use resolve::{Reference, list_refs};
pub use ssh::KNOWN_HOSTS_VARIABLE;
pub use worktree::Worktree;
