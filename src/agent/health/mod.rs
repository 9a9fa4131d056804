//! Whether an object is healthy: kstatus's rules, except that a Job must be complete and a failed Pod has failed.

mod kinds;
mod subject;
#[cfg(test)]
mod tests;
mod workloads;

pub use kinds::judge;
pub use subject::Health;
