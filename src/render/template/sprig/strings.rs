//! Functions on strings.

use serde_json::Value;

use super::args::{Args, Function, Outcome};
use super::convert::{print_all_but_nil, to_strings};
use crate::render::template::go_value::printed;
use crate::render::template::size::check_size;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("trim", |args| Ok(args.text(0)?.trim().into())),
    ("trimAll", trim_all),
    ("trimPrefix", trim_prefix),
    ("trimSuffix", trim_suffix),
    ("upper", |args| Ok(args.text(0)?.to_uppercase().into())),
    ("lower", |args| Ok(args.text(0)?.to_lowercase().into())),
    ("title", |args| Ok(title(args.text(0)?).into())),
    ("repeat", repeat),
    ("substr", |args| Ok(substring(args.text(2)?, args.int(0)?, args.int(1)?))),
    ("trunc", truncate),
    ("nospace", |args| Ok(args.text(0)?.split_whitespace().collect::<String>().into())),
    ("contains", |args| Ok(args.text(1)?.contains(args.text(0)?).into())),
    ("hasPrefix", |args| Ok(args.text(1)?.starts_with(args.text(0)?).into())),
    ("hasSuffix", |args| Ok(args.text(1)?.ends_with(args.text(0)?).into())),
    ("quote", |args| Ok(join_words(args, |word| Value::from(word).to_string()))),
    ("squote", |args| Ok(join_words(args, |word| format!("'{word}'")))),
    ("cat", |args| Ok(join_words(args, |word| word))),
    ("indent", |args| Ok(indent(args)?.into())),
    ("nindent", |args| Ok(format!("\n{}", indent(args)?).into())),
    ("replace", replace),
    ("splitList", |args| Ok(split_to_list(args)?.into())),
    ("split", split_to_dict),
    ("join", join),
    ("toString", |args| Ok(printed(args.value(0)?).into())),
    ("toStrings", |args| Ok(to_strings(args.value(0)?).into())),
];

fn trim_all(args: Args<'_>) -> Outcome {
    let text = args.text(1)?;
    let unwanted = args.text(0)?;
    Ok(text.trim_matches(|c| unwanted.contains(c)).into())
}

fn trim_prefix(args: Args<'_>) -> Outcome {
    let text = args.text(1)?;
    let prefix = args.text(0)?;
    Ok(text.strip_prefix(prefix).unwrap_or(text).into())
}

fn trim_suffix(args: Args<'_>) -> Outcome {
    let text = args.text(1)?;
    let suffix = args.text(0)?;
    Ok(text.strip_suffix(suffix).unwrap_or(text).into())
}

fn title(text: &str) -> String {
    let mut titled = String::new();
    let mut is_inside_word = false;
    for character in text.chars() {
        if is_inside_word {
            titled.push(character);
        } else {
            titled.extend(character.to_uppercase());
        }
        is_inside_word = character.is_alphanumeric() || character == '_';
    }
    titled
}

fn repeat(args: Args<'_>) -> Outcome {
    let count = args.count(0)?;
    let text = args.text(1)?;
    check_size(count * text.len())?;
    Ok(text.repeat(count).into())
}

/// Go counts bytes, not characters. A negative `end` stands for the end of the text.
fn substring(text: &str, start: i64, end: i64) -> Value {
    let clamp = |position: i64| usize::try_from(position).unwrap_or(0).min(text.len());
    let end = if end < 0 { text.len() } else { clamp(end) };
    let bytes = text.as_bytes().get(clamp(start)..end).unwrap_or_default();
    String::from_utf8_lossy(bytes).into()
}

/// Keeps the start of the text, or its end if the count is negative.
fn truncate(args: Args<'_>) -> Outcome {
    let count = args.int(0)?;
    let text = args.text(1)?;
    if count >= 0 {
        return Ok(substring(text, 0, count));
    }
    let start = count.saturating_add_unsigned(text.len() as u64);
    Ok(substring(text, start, -1))
}

fn join_words(args: Args<'_>, decorate: fn(String) -> String) -> Value {
    let words: Vec<_> = print_all_but_nil(args.all()).into_iter().map(decorate).collect();
    words.join(" ").into()
}

fn indent(args: Args<'_>) -> Outcome<String> {
    let padding = " ".repeat(args.count(0)?);
    let text = args.text(1)?;
    check_size(padding.len() * text.split('\n').count())?;
    Ok(format!("{padding}{}", text.replace('\n', &format!("\n{padding}"))))
}

fn replace(args: Args<'_>) -> Outcome {
    let text = args.text(2)?;
    let old = args.text(0)?;
    let new = args.text(1)?;
    check_size(text.matches(old).count() * new.len())?;
    Ok(text.replace(old, new).into())
}

fn split_to_list(args: Args<'_>) -> Outcome<Vec<&str>> {
    let text = args.text(1)?;
    let separator = args.text(0)?;
    let mut parts: Vec<_> = text.split(separator).collect();
    // With an empty separator, Rust gives an empty part at each end, and Go does not.
    if separator.is_empty() {
        parts.retain(|part| !part.is_empty());
    }
    Ok(parts)
}

fn split_to_dict(args: Args<'_>) -> Outcome {
    let parts = split_to_list(args)?;
    Ok(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part)).collect())
}

fn join(args: Args<'_>) -> Outcome {
    let parts = to_strings(args.value(1)?);
    let separator = args.text(0)?;
    check_size(parts.len() * separator.len())?;
    Ok(parts.join(separator).into())
}
