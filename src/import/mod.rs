//! Converts other products' resources into Towline's. Nothing here reads or writes anything.

pub mod argocd;
mod credentials;
mod draft;
mod fields;
pub mod fleet;
pub mod flux;
mod handover;
mod request;
mod resource;
mod steps;
#[cfg(test)]
mod tests;

pub use request::{Conversion, NewFiles, Request};
