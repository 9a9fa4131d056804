//! What several reconcilers need. Nothing here knows a reconciler.

pub mod access;
pub mod choose;
pub mod indexes;
pub mod policy;
pub mod poller;
pub mod settings;
