//! Undoes what Helm does to block scalars on their way to a post-renderer: it loses or adds line breaks.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

/// Whether Helm's output has a block of a shape that may have been altered. Only then is a second render needed.
pub fn may_be_altered(rendered: &[u8]) -> bool {
    static BLOCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)[:-] (\|\d?-|>\d?[+-]?)( +#.*)?$").expect("the pattern is valid"));
    BLOCK.is_match(rendered)
}

/// Gives each string the line breaks that it has in a render with no post-renderer.
pub fn restore_all<'a>(altered: impl Iterator<Item = &'a mut Value>, exact: &[Value]) {
    let identity = |manifest: &Value| {
        [&manifest["kind"], &manifest["metadata"]["namespace"], &manifest["metadata"]["name"]].map(Value::to_string)
    };
    let exact: HashMap<_, _> = exact.iter().map(|manifest| (identity(manifest), manifest)).collect();
    for manifest in altered {
        if let Some(exact) = exact.get(&identity(manifest)) {
            restore(manifest, exact);
        }
    }
}

fn restore(altered: &mut Value, exact: &Value) {
    match (altered, exact) {
        (Value::Object(fields), _) => {
            for (key, field) in fields {
                restore(field, &exact[key]);
            }
        }
        (Value::Array(items), Value::Array(exact)) => {
            for (item, exact) in items.iter_mut().zip(exact) {
                restore(item, exact);
            }
        }
        (Value::String(text), Value::String(exact)) if text != exact => {
            if text.replace('\n', "") == exact.replace('\n', "") {
                text.clone_from(exact);
            } else if exact.ends_with('\n') && !text.ends_with('\n') {
                // The text holds something random, so only its end can be compared.
                text.push('\n');
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_line_breaks_are_taken_from_the_second_render() {
        let mut altered = json!({"end": "a", "folded": ["a\n\n b\n"], "random": "key 1", "other": "1", "own": "a"});
        restore(&mut altered, &json!({"end": "a\n", "folded": ["a\n b\n"], "random": "key 2\n", "other": "2"}));
        assert_eq!(
            altered,
            json!({"end": "a\n", "folded": ["a\n b\n"], "random": "key 1\n", "other": "1", "own": "a"})
        );
    }

    #[test]
    fn a_block_that_kept_its_last_line_break_is_not_suspect() {
        for (text, expected) in
            [("a: |\n", false), ("a: b\n", false), ("a: |-\n", true), ("- >\n", true), ("a: |2-\n", true)]
        {
            assert_eq!(may_be_altered(text.as_bytes()), expected, "{text}");
        }
    }
}
