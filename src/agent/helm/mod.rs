//! Charts, as real releases of the real Helm.

pub mod command;
pub mod flags;
pub mod fleet;
pub mod keep_marker;
pub mod ownership;
pub mod record;
pub mod relay;
pub mod values;
