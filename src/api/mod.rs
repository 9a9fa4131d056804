//! The resources of `towline.dev/v1alpha1`. Doc comments on their fields become `kubectl explain`.

#![expect(clippy::duplicated_attributes, reason = "each printer column has a type")]

mod bundle;
pub mod checkpoint;
mod cluster;
pub mod condition;
mod constraints;
mod content;
mod deployment;
mod failure;
mod gitrepo;
mod go_duration;
mod hashing;
mod health_check;
mod hook;
mod inventory;
mod json;
mod limits;
pub mod names;
mod note;
mod object_id;
mod options;
mod packing;
mod policy;
pub mod range;
mod reason;
pub mod request;
mod rollback;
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
pub use go_duration::duration;
pub use hashing::{digest, sha256};
pub use health_check::*;
pub use hook::*;
pub use inventory::*;
pub use json::{is_default, to_json};
pub use limits::*;
pub use note::Note;
pub use object_id::*;
pub use options::*;
pub use policy::*;
pub use reason::*;
pub use rollback::*;
pub use selector::*;
pub use snapshot::*;
pub use summary::*;
