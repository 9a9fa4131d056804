//! Deploying a digest.

pub mod chart;
pub mod objects;
