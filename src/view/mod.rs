//! Answers a user's questions as data. Nothing here prints.

mod logs;
pub mod lookup;
mod queue;
mod readiness;
mod sync;

pub use logs::{JobLog, LogQuery};
pub use readiness::Readiness;
pub use sync::{SyncStage, sync_stage};
