//! Digests that are stored, and so must never change.

use ring::digest::{Context, SHA256};
use serde::Serialize;

use super::to_json;

const DIGEST_DIGITS: usize = 20;

/// The SHA-256 of some bytes, in hex.
pub fn sha256(parts: &[&[u8]]) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(part);
    }
    hex::encode(context.finish())
}

/// A short digest of a value, whose map keys are taken in sorted order.
pub fn digest(value: &impl Serialize) -> String {
    let json = to_json(value).to_string();
    sha256(&[json.as_bytes()])[..DIGEST_DIGITS].to_owned()
}
