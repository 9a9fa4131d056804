//! Looking at what was applied.

pub mod drift;
pub mod health;
pub mod look;
