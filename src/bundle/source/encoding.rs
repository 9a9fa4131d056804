//! Text files as editors save them.

/// UTF-8 without a byte order mark, for programs that take nothing else. Other bytes pass unchanged.
pub fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    match bytes[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0xef, 0xbb, 0xbf, ..] => {
            crate::manifest::decode("", &bytes).map(|text| text.as_bytes().to_vec()).unwrap_or(bytes)
        }
        _ => bytes,
    }
}
