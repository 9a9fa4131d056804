//! Runs hooks, each once for a revision. The inventory knows of an attempt before its object exists.

pub mod attempt;
mod naming;
pub mod outcome;
mod run;

pub use naming::name_generated;
pub use run::{clean_up, run_event, run_group};
