//! What every stage of a pass is given.

mod concurrently;
mod contents;
mod gate;
mod inputs;
mod redact;
mod slots;

pub use concurrently::{all_or_first, concurrently};
pub use contents::ContentReader;
pub use gate::Gate;
pub use inputs::Inputs;
pub use redact::Redactor;
pub use slots::{HelmSlots, Worker};
