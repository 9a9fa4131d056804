//! What one tenant can do to the others. `alone/neighbours.rs` has all of it at once.

pub mod faults;
mod strays;
mod supervision;
