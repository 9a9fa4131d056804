//! Writes YAML that kubectl, Helm and Kustomize all read back as the same values.

use std::fmt::Write;

use serde_json::Value;

use super::scalar;

pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out
}

pub fn to_yaml_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

/// Writes a value whose first line is already indented.
fn block(out: &mut String, value: &Value, indent: usize) {
    let pad = |out: &mut String, index: usize, width: usize| out.extend(std::iter::repeat_n(' ', width * index.min(1)));
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, item)) in map.iter().enumerate() {
                pad(out, index, indent);
                // YAML gives up looking for the colon after 1,024 characters.
                if key.len() > 150 {
                    out.push_str("? ");
                    string(out, key);
                    out.push('\n');
                    pad(out, 1, indent);
                } else {
                    string(out, key);
                }
                let nests =
                    item.as_object().is_some_and(|m| !m.is_empty()) || item.as_array().is_some_and(|l| !l.is_empty());
                out.push_str(if nests { ":\n" } else { ": " });
                pad(out, nests.into(), indent + 2);
                block(out, item, indent + 2);
            }
        }
        Value::Array(list) if !list.is_empty() => {
            for (index, item) in list.iter().enumerate() {
                pad(out, index, indent);
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::String(text) => {
            string(out, text);
            out.push('\n');
        }
        other => drop(writeln!(out, "{other}")),
    }
}

fn string(out: &mut String, text: &str) {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c))
        && !text.ends_with(':');
    if is_word && scalar::untagged(text.to_owned()).is_ok_and(|value| value.is_string()) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
                let _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}
