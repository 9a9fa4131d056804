//! Checks a download against the `?checksum=` of its address.

use md5::{Digest, Md5};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};

use crate::api::{Failure, Reason};

/// Checks bytes against `type:hex`, or bare hex whose length tells the type.
pub fn verify(bytes: &[u8], checksum: &str) -> Result<(), Failure> {
    let expected = checksum.rsplit_once(':').map_or(checksum, |(_, digits)| digits);
    let found = match expected.len() {
        32 => hex::encode(Md5::digest(bytes)),
        40 => hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes)),
        64 => hex::encode(digest(&SHA256, bytes)),
        128 => hex::encode(digest(&SHA512, bytes)),
        _ => {
            let problem = "a checksum must be md5, sha1, sha256 or sha512, in hex";
            return Err(Failure::permanent(Reason::InvalidFleetYAML, problem));
        }
    };
    if found.eq_ignore_ascii_case(expected) {
        return Ok(());
    }
    Err(Failure::transient(Reason::ChecksumMismatch, format!("the download's checksum is {found}, not {expected}")))
}
