//! Cuts a file at its `---` lines.
//!
//! kubectl does that before it parses, so anchors and directives do not cross documents.

use std::sync::LazyLock;

use regex::Regex;

use super::document::invalid_yaml;
use crate::api::Failure;

/// A file that was converted to Windows line ends twice has two carriage returns before each line feed.
/// Matching any number of them would take quadratic time.
static LINE_END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\r{1,2}\n|\r").expect("the pattern is valid"));

/// The text between two separators.
pub struct Section {
    pub first_line: usize,
    pub text: String,
}

pub fn split(file: &str, text: &str) -> Result<Vec<Section>, Failure> {
    // With old Macintosh line ends, kubectl would keep the first document and drop the rest.
    let text = LINE_END.replace_all(text, "\n");
    let mut sections = Vec::new();
    let mut current = Section { first_line: 1, text: String::new() };
    for (number, mut line) in (1..).zip(text.lines()) {
        // Joining files that Windows saved leaves a byte order mark at the start of each part.
        if current.text.is_empty() || line.starts_with("\u{feff}---") {
            line = line.trim_start_matches('\u{feff}');
        }
        let Some(after_separator) = line.strip_prefix("---").map(str::trim) else {
            current.text.push_str(line);
            current.text.push('\n');
            continue;
        };
        if !after_separator.is_empty() && !after_separator.starts_with('#') {
            return Err(invalid_yaml(file, number, "only a comment may follow --- on its line"));
        }
        sections.push(current);
        current = Section { first_line: number + 1, text: String::new() };
    }
    sections.push(current);
    Ok(sections)
}

#[cfg(test)]
mod tests {
    #[test]
    fn at_most_two_carriage_returns_belong_to_a_line_feed() {
        for (text, expected) in
            [("a\r\nb", "a\nb\n"), ("a\r\r\nb", "a\nb\n"), ("a\r\r\r\nb", "a\n\nb\n"), ("a\rb", "a\nb\n")]
        {
            assert_eq!(super::split("file", text).unwrap()[0].text, expected, "{text:?}");
        }
    }
}
