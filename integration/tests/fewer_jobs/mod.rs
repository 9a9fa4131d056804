//! Commits that need no Job, Jobs that fetch little, and Jobs that start ahead of their commit.

mod skipping;
pub mod standby;
