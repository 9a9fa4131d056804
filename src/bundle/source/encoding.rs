//! Text files as editors save them.

/// UTF-8 without a byte order mark, for programs that take nothing else.
///
/// Bytes that are no text pass unchanged. They may be a binary file, and if they are damaged their reader says so.
pub fn as_utf8(bytes: &[u8]) -> Vec<u8> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged { bytes.to_vec() } else { text.into_owned().into_bytes() }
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
    fn damaged_text_is_not_mended_by_guessing() {
        let with_stray_byte = b"\xff\xfea\0\n";
        assert_eq!(as_utf8(with_stray_byte), with_stray_byte);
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
