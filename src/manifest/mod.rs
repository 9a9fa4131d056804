//! YAML as kubectl reads it, and the Kubernetes objects in it.

#[cfg(test)]
mod fuzz;
mod object;
mod read;
mod scalar;
mod secret;
#[cfg(test)]
mod tests;
mod value;
mod write;

pub use object::{Object, objects_in};
pub use read::{Document, decode, documents, single};
pub use secret::{SecretData, secret_data, secret_text};
pub use value::{deep_merge, leaves, list_at, remove_at, text_at};
pub use write::{to_yaml, to_yaml_stream};
