//! The files of a plain bundle, held in memory so that overlays can change them.

use std::collections::BTreeMap;

/// Files by their name in the bundle.
pub type SourceFiles = BTreeMap<String, SourceFile>;

pub struct SourceFile {
    /// Its path in the checkout, which may lie in an overlay.
    pub path: String,
    pub bytes: Vec<u8>,
}
