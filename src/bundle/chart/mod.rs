//! Charts: finding one in the repository or downloading it, with all of its dependencies.

pub mod access;
pub mod archive;
mod checksum;
mod dependencies;
mod download;
mod index;
mod login;
mod registry;
pub mod vendor;
pub mod versions;
