//! What every stage of a pass is given.

pub mod redact;
