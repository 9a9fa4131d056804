//! YAML as kubectl reads it, and the Kubernetes objects in it.

mod difference;
mod document;
#[cfg(test)]
mod fuzz;
mod locate;
mod object;
mod pod;
mod read;
mod scalar;
mod secret;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod value;
mod write;
mod yaml;

pub use difference::{Fields, differences};
pub use document::Document;
pub use locate::{line_in_document, line_of};
pub use object::{HOOK_ANNOTATIONS, Object, check_metadata, objects_in};
pub use pod::{POD_REFERENCES, references};
pub use read::{documents, single};
pub use scalar::is_text_without_quotes;
pub use secret::{SecretData, first_secret_text, names_a_credential, secret_data, secret_text};
pub use text::decode;
pub use value::{deep_merge, drop_nulls, leaves, list_at, remove_at, text_at, to_text};
pub use write::{to_yaml, to_yaml_stream};
