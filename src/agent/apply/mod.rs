//! Applying objects.

pub mod adopt;
pub mod applier;
pub mod namespace;
pub mod prepare;
