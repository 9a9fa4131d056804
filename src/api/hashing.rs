//! Digests that are stored, and so must never change.

use serde::Serialize;

use super::to_json;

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
