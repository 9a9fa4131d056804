//! Charts: finding one in the repository or downloading it, with all of its dependencies.

pub mod access;
pub mod archive;
pub mod download;
pub mod vendor;
