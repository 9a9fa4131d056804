//! Long lists are stored as base64 of their JSON, compressed with zstd.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;

const COMPRESSION_LEVEL: i32 = 3;
/// A status can be written by a downstream cluster, which must not be able to fill the reader's memory.
pub const MAX_UNPACKED_BYTES: usize = 32 << 20;

pub fn pack(json: &[u8]) -> io::Result<String> {
    Ok(BASE64_STANDARD.encode(zstd::bulk::compress(json, COMPRESSION_LEVEL)?))
}

pub fn unpack<T: DeserializeOwned>(packed: &str) -> io::Result<T> {
    let compressed = BASE64_STANDARD.decode(packed).map_err(io::Error::other)?;
    let mut json = Vec::new();
    zstd::Decoder::new(compressed.as_slice())?.take(MAX_UNPACKED_BYTES as u64).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
