//! `${ }` templates: Go's syntax, with Sprig's common functions.

mod go_value;
mod renderer;
mod size;
pub mod sprig;

pub use renderer::Renderer;
