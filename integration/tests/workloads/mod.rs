//! Claims, operators, webhooks, hooks and charts as people write them.

mod data;
pub(super) mod fixtures;
mod helm;
mod hooks;
mod in_use;
mod peers;
mod reachable;
mod reading;
