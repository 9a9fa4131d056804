//! Text files as editors save them.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// UTF-8 without a byte order mark, for programs that take nothing else.
///
/// Bytes with no mark pass unchanged, even if they are no text, because they decide the name of a Content.
pub fn as_utf8(bytes: &[u8]) -> Vec<u8> {
    let mut decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut utf8 = Vec::with_capacity(bytes.len());
    decoder.read_to_end(&mut utf8).expect("reading from memory cannot fail");
    utf8
}

#[cfg(test)]
mod tests {
    use super::as_utf8;

    #[test]
    fn bytes_with_no_mark_pass_unchanged() {
        let samples: [&[u8]; 8] =
            [b"", b"a", b"\xff", b"\xef\xbb", "é: 😀\r\n".as_bytes(), b"caf\xe9", b"a\0:\0", b"a\xef\xbb\xbf"];
        for bytes in samples {
            assert_eq!(as_utf8(bytes), bytes);
        }
        let every_byte: Vec<u8> = (0..=u8::MAX).cycle().take(100_000).collect();
        assert_eq!(as_utf8(&every_byte), every_byte);
    }

    #[test]
    fn a_mark_is_followed_and_removed() {
        for text in ["", "a", "é: 😀\r\n", &"é€😀".repeat(10_000)] {
            let marked = format!("\u{feff}{text}");
            let little_endian: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big_endian: Vec<_> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for saved in [marked.as_bytes(), &little_endian, &big_endian] {
                assert_eq!(as_utf8(saved), text.as_bytes());
            }
        }
    }
}
