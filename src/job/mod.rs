//! What runs in a Job's pod: `clone` and `apply`, side by side.

mod ancestors;
mod apply;
mod clone;
mod container;
mod handover;
mod peer_files;
mod standby;

pub use apply::apply;
pub use clone::clone;
pub use container::run;
