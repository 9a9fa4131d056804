//! What several reconcilers need. Nothing here knows a reconciler.

pub mod access;
pub mod agent_outage;
pub mod caches;
pub mod choose;
pub mod contents;
pub mod in_step;
pub mod indexes;
pub mod jobs;
pub mod logs;
pub mod policy;
pub mod poller;
pub mod queues;
pub mod settings;
