//! The clusters that the agent reaches.

pub mod account;
pub mod downstream;
pub mod handle;
pub mod heartbeat;
pub mod watches;
