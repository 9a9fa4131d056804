//! Getting objects onto a cluster: preparing them, trying them, recording them and applying them.

mod adopt;
mod applier;
mod dry_run;
mod ignored;
mod inherit;
mod namespace;
mod obstacle;
mod phase;
mod preexisting;
mod prepare;
mod repair;
mod replace;
mod sloppy;
pub mod time_to_live;
pub mod write_ahead;

pub use applier::{Applier, await_kind, await_kinds};
pub use dry_run::DryRun;
pub use inherit::settle_inherited_uids;
pub use namespace::{ensure_namespace, has_namespace_metadata};
pub use obstacle::Obstacle;
pub use phase::ApplyPhase;
pub use prepare::{PreparedObject, check_namespace, is_served, only_served, prepare, prepare_with};
pub use replace::owned_claim;
