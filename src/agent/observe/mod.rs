//! Looks at what was applied: its health, and whether it has drifted.

mod correct;
mod drift;
mod explain;
mod jobs;
mod look;
mod manifests;
mod observation;

pub use correct::{Corrected, Corrections, correct};
pub use drift::Drift;
pub use look::observe;
pub use observation::{Observation, Observations, Standing};
