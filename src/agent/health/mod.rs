//! Whether an object is healthy, and if it is not, why. `judge.rs` picks the rule, and `cause/` asks the pods.

mod catalog;
pub mod cause;
mod evidence;
mod inquiry;
mod judge;
mod kinds;
pub mod sandbox;
mod subject;
mod summary;
#[cfg(test)]
mod tests;
mod user_rule;
mod workloads;

pub use inquiry::Inquiry;
pub use judge::{Judgement, judge};
pub use kinds::by_kstatus;
pub use subject::Health;
