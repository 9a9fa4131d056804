//! From the bytes of a file to its text.

use std::borrow::Cow;

use crate::api::{Failure, Reason};

/// Decodes UTF-8, or UTF-16 that has a byte order mark.
pub fn decode<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Failure> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // No text holds a zero. UTF-16 without a mark is full of them, and would otherwise pass for UTF-8.
    if is_damaged || text.contains('\0') {
        let problem = "this is not UTF-8, or holds a zero byte; save the file as UTF-8 text";
        return Err(Failure::permanent(Reason::InvalidYAML, problem).at(file));
    }
    Ok(text)
}
