//! The storage format.

mod format;
mod fuzz;
pub mod samples;
