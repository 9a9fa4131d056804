//! The resources of `towline.dev/v1alpha1`. Doc comments on their fields become `kubectl explain`.

#![expect(clippy::duplicated_attributes, reason = "each printer column has a type")]

mod bundle;
mod cluster;
pub mod condition;
mod constraints;
mod content;
mod deployment;
mod failure;
mod gitrepo;
mod limits;
pub mod names;
mod options;
mod policy;
pub mod range;
mod reason;
pub mod request;
pub mod schema;
mod selector;
mod snapshot;
mod summary;
pub mod text;

pub use bundle::*;
pub use cluster::*;
pub use content::*;
pub use deployment::*;
pub use failure::*;
pub use gitrepo::*;
pub use limits::*;
pub use options::*;
pub use policy::*;
pub use reason::*;
pub use selector::*;
pub use snapshot::*;
pub use summary::*;

use std::collections::BTreeMap;

use serde::Serialize;

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// Unset fields are left out, so a field added later changes no stored object and no digest.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The JSON form of one of our own types.
pub fn to_json(value: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("API types have string keys and finite numbers")
}

/// The SHA-256 of some bytes, in hex.
pub fn sha256(parts: &[&[u8]]) -> String {
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        context.update(part);
    }
    hex::encode(context.finish())
}

/// A short digest of a value, whose map keys are taken in sorted order.
pub fn digest(value: &impl Serialize) -> String {
    sha256(&[to_json(value).to_string().as_bytes()])[..20].to_owned()
}

/// Reads a Go duration. The schema has checked its form; zero counts as unset.
pub fn duration(text: Option<&str>) -> Option<std::time::Duration> {
    let parsed: kube::core::Duration = text?.parse().ok()?;
    Some(parsed.into()).filter(|duration: &std::time::Duration| !duration.is_zero())
}
