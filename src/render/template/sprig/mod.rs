//! The common Sprig functions. None reads a clock, a random source or the environment, so a result repeats.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::go_value::printed;
use crate::api::range::{Range, parse_version};

pub const MAX_SIZE: usize = 1 << 20;
pub const TOO_LARGE: &str = "the result is larger than 1 MiB";

type Outcome<T = Value> = Result<T, String>;
pub type Function = fn(Args<'_>) -> Outcome;

pub fn functions() -> impl Iterator<Item = (&'static str, Function)> {
    [STRINGS, PATTERNS, DEFAULTS, LISTS, DICTS, NUMBERS, ENCODINGS].into_iter().flatten().copied()
}

pub fn call(function: Function, arguments: &[Value]) -> Outcome {
    let result = function(Args(arguments))?;
    fits(result.to_string().len()).map(|()| result)
}

fn fits(size: usize) -> Outcome<()> {
    if size > MAX_SIZE { Err(TOO_LARGE.into()) } else { Ok(()) }
}

#[derive(Clone, Copy)]
pub struct Args<'a>(&'a [Value]);

impl<'a> Args<'a> {
    fn any(self, index: usize) -> Outcome<&'a Value> {
        self.0.get(index).ok_or_else(|| "too few arguments".into())
    }
    fn typed<T>(self, index: usize, kind: &str, view: fn(&'a Value) -> Option<T>) -> Outcome<T> {
        view(self.any(index)?).ok_or_else(|| format!("argument {} must be {kind}", index + 1))
    }
    fn text(self, index: usize) -> Outcome<&'a str> {
        self.typed(index, "a string", Value::as_str)
    }
    fn list(self, index: usize) -> Outcome<&'a Vec<Value>> {
        self.typed(index, "a list", Value::as_array)
    }
    fn dict(self, index: usize) -> Outcome<&'a Map<String, Value>> {
        self.typed(index, "a dict", Value::as_object)
    }
    fn int(self, index: usize) -> Outcome<i64> {
        self.any(index).map(to_int)
    }
    fn count(self, index: usize) -> Outcome<usize> {
        usize::try_from(self.int(index)?)
            .ok()
            .filter(|count| *count <= MAX_SIZE)
            .ok_or_else(|| "the count is out of range".into())
    }
    fn regex(self) -> Outcome<Regex> {
        Regex::new(self.text(0)?).map_err(|_| "the expression is malformed".into())
    }
    fn rest(self, from: usize) -> &'a [Value] {
        self.0.get(from..).unwrap_or_default()
    }
    /// Joins the arguments that are not nil.
    fn words(self, each: fn(String) -> String) -> Value {
        self.0.iter().filter(|value| !value.is_null()).map(printed).map(each).collect::<Vec<_>>().join(" ").into()
    }
    fn fold(self, step: fn(i64, i64) -> Option<i64>) -> Outcome {
        self.rest(1)
            .iter()
            .map(to_int)
            .try_fold(self.int(0)?, step)
            .map(Value::from)
            .ok_or_else(|| "division by zero".into())
    }
}

#[expect(clippy::cast_possible_truncation, reason = "Go truncates too")]
fn to_int(value: &Value) -> i64 {
    match value {
        Value::Number(number) => number.as_i64().unwrap_or(number.as_f64().unwrap_or_default() as i64),
        Value::Bool(flag) => (*flag).into(),
        // Go takes a leading zero for octal here.
        Value::String(text) if text.starts_with('0') => i64::from_str_radix(text, 8).unwrap_or(0),
        Value::String(text) => text.parse().unwrap_or(0),
        _ => 0,
    }
}

fn is_empty(value: &Value) -> bool {
    [json!(null), json!(false), json!(0), json!(0.0), json!(""), json!([]), json!({})].contains(value)
}

fn strings(value: &Value) -> Vec<String> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter(|item| !item.is_null())
        .map(printed)
        .collect()
}

/// Go counts bytes, not characters.
fn cut(text: &str, start: i64, end: i64) -> Value {
    let clamp = |at: i64| usize::try_from(at).unwrap_or(0).min(text.len());
    let end = if end < 0 { text.len() } else { clamp(end) };
    String::from_utf8_lossy(text.as_bytes().get(clamp(start)..end).unwrap_or_default()).into()
}

fn indent(a: Args<'_>) -> Outcome<String> {
    let (pad, text) = (" ".repeat(a.count(0)?), a.text(1)?);
    fits(pad.len() * text.split('\n').count())?;
    Ok(format!("{pad}{}", text.replace('\n', &format!("\n{pad}"))))
}

fn title(text: &str) -> String {
    let before = std::iter::once(' ').chain(text.chars());
    before
        .zip(text.chars())
        .map(|(b, c)| if b.is_alphanumeric() || b == '_' { c.into() } else { c.to_uppercase().to_string() })
        .collect()
}

fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty()).collect()
}

const STRINGS: &[(&str, Function)] = &[
    ("trim", |a| Ok(a.text(0)?.trim().into())),
    ("trimAll", |a| Ok(a.text(1)?.trim_matches(&a.text(0)?.chars().collect::<Vec<_>>()[..]).into())),
    ("trimPrefix", |a| Ok(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?).into())),
    ("trimSuffix", |a| Ok(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?).into())),
    ("upper", |a| Ok(a.text(0)?.to_uppercase().into())),
    ("lower", |a| Ok(a.text(0)?.to_lowercase().into())),
    ("title", |a| Ok(title(a.text(0)?).into())),
    ("repeat", |a| fits(a.count(0)? * a.text(1)?.len()).and_then(|()| Ok(a.text(1)?.repeat(a.count(0)?).into()))),
    ("substr", |a| Ok(cut(a.text(2)?, a.int(0)?, a.int(1)?))),
    ("trunc", |a| {
        let (count, text) = (a.int(0)?, a.text(1)?);
        Ok(if count < 0 {
            cut(text, count.saturating_add_unsigned(text.len() as u64), -1)
        } else {
            cut(text, 0, count)
        })
    }),
    ("nospace", |a| Ok(a.text(0)?.split_whitespace().collect::<String>().into())),
    ("contains", |a| Ok(a.text(1)?.contains(a.text(0)?).into())),
    ("hasPrefix", |a| Ok(a.text(1)?.starts_with(a.text(0)?).into())),
    ("hasSuffix", |a| Ok(a.text(1)?.ends_with(a.text(0)?).into())),
    ("quote", |a| Ok(a.words(|word| Value::from(word).to_string()))),
    ("squote", |a| Ok(a.words(|word| format!("'{word}'")))),
    ("cat", |a| Ok(a.words(|word| word))),
    ("indent", |a| Ok(indent(a)?.into())),
    ("nindent", |a| Ok(format!("\n{}", indent(a)?).into())),
    ("replace", |a| {
        fits(a.text(2)?.matches(a.text(0)?).count() * a.text(1)?.len())?;
        Ok(a.text(2)?.replace(a.text(0)?, a.text(1)?).into())
    }),
    ("splitList", |a| Ok(split(a.text(1)?, a.text(0)?).into())),
    ("split", |a| {
        Ok(split(a.text(1)?, a.text(0)?)
            .into_iter()
            .enumerate()
            .map(|(index, part)| (format!("_{index}"), part))
            .collect())
    }),
    ("join", |a| {
        let parts = strings(a.any(1)?);
        fits(parts.len() * a.text(0)?.len()).and_then(|()| Ok(parts.join(a.text(0)?).into()))
    }),
    ("toString", |a| Ok(printed(a.any(0)?).into())),
    ("toStrings", |a| Ok(strings(a.any(0)?).into())),
];

fn replace_all(a: Args<'_>, replacement: impl regex::Replacer) -> Outcome {
    let (regex, text, with) = (a.regex()?, a.text(1)?, a.text(2)?);
    fits(regex.find_iter(text).count() * with.len() + with.matches('$').count() * text.len())?;
    Ok(regex.replace_all(text, replacement).into())
}

const PATTERNS: &[(&str, Function)] = &[
    ("regexMatch", |a| Ok(a.regex()?.is_match(a.text(1)?).into())),
    ("regexFind", |a| Ok(a.regex()?.find(a.text(1)?).map_or("", |found| found.as_str()).into())),
    ("regexFindAll", |a| {
        Ok(a.regex()?.find_iter(a.text(1)?).take(a.count(2).unwrap_or(MAX_SIZE)).map(|m| m.as_str()).collect())
    }),
    ("regexReplaceAll", |a| replace_all(a, a.text(2)?)),
    ("regexReplaceAllLiteral", |a| replace_all(a, regex::NoExpand(a.text(2)?))),
    ("regexSplit", |a| Ok(a.regex()?.splitn(a.text(1)?, a.count(2).unwrap_or(MAX_SIZE)).collect())),
    ("semverCompare", |a| {
        let version = parse_version(a.text(1)?).ok_or("the version is malformed")?;
        Ok(Range::parse(a.text(0)?).map_err(|failure| failure.message)?.contains(&version).into())
    }),
];

const DEFAULTS: &[(&str, Function)] = &[
    ("default", |a| a.any(1).ok().filter(|given| !is_empty(given)).map_or(a.any(0), Ok).cloned()),
    ("empty", |a| Ok(is_empty(a.any(0)?).into())),
    ("coalesce", |a| Ok(a.0.iter().find(|value| !is_empty(value)).cloned().unwrap_or_default())),
    ("all", |a| Ok((!a.0.iter().any(is_empty)).into())),
    ("any", |a| Ok((!a.0.iter().all(is_empty)).into())),
    ("ternary", |a| a.any(usize::from(!a.typed(2, "true or false", Value::as_bool)?)).cloned()),
    ("fail", |a| Err(a.text(0)?.into())),
];

const LISTS: &[(&str, Function)] = &[
    ("list", |a| Ok(a.0.into())),
    ("first", |a| Ok(a.list(0)?.first().cloned().unwrap_or_default())),
    ("last", |a| Ok(a.list(0)?.last().cloned().unwrap_or_default())),
    ("rest", |a| Ok(a.list(0)?.iter().skip(1).cloned().collect())),
    ("initial", |a| Ok(a.list(0)?.split_last().map_or(&[][..], |(_, initial)| initial).into())),
    ("append", |a| Ok(a.list(0)?.iter().chain([a.any(1)?]).cloned().collect())),
    ("prepend", |a| Ok([a.any(1)?].into_iter().chain(a.list(0)?).cloned().collect())),
    ("concat", |a| {
        Ok((0..a.0.len()).map(|index| a.list(index).cloned()).collect::<Outcome<Vec<_>>>()?.concat().into())
    }),
    ("reverse", |a| Ok(a.list(0)?.iter().rev().cloned().collect())),
    ("uniq", |a| {
        let mut seen = std::collections::HashSet::new();
        Ok(a.list(0)?.iter().filter(|item| seen.insert(*item)).cloned().collect())
    }),
    ("without", |a| Ok(a.list(0)?.iter().filter(|item| !a.rest(1).contains(item)).cloned().collect())),
    ("has", |a| Ok((!a.any(1)?.is_null() && a.list(1)?.contains(a.any(0)?)).into())),
    ("compact", |a| Ok(a.list(0)?.iter().filter(|item| !is_empty(item)).cloned().collect())),
    ("sortAlpha", |a| {
        let mut sorted = strings(a.any(0)?);
        sorted.sort();
        Ok(sorted.into())
    }),
    ("until", |a| Ok((0..a.count(0)?).collect())),
];

fn chosen(a: Args<'_>, listed: bool) -> Outcome {
    Ok(Value::Object(
        a.dict(0)?.clone().into_iter().filter(|(key, _)| a.rest(1).iter().any(|name| name == key) == listed).collect(),
    ))
}

/// Fills in what is missing or empty.
fn underlay(map: &mut Map<String, Value>, below: &Map<String, Value>) {
    for (key, value) in below {
        match (map.entry(key).or_insert(Value::Null), value) {
            (Value::Object(inner), Value::Object(other)) => underlay(inner, other),
            (own, _) if is_empty(own) => *own = value.clone(),
            _ => {}
        }
    }
}

fn merged(a: Args<'_>, step: fn(&mut Map<String, Value>, &Map<String, Value>)) -> Outcome {
    let mut map = a.dict(0)?.clone();
    (1..a.0.len()).try_for_each(|index| a.dict(index).map(|other| step(&mut map, other)))?;
    Ok(map.into())
}

const DICTS: &[(&str, Function)] = &[
    ("dict", |a| {
        Ok(a.0.chunks(2).map(|pair| (printed(&pair[0]), pair.get(1).cloned().unwrap_or("".into()))).collect())
    }),
    ("get", |a| Ok(a.dict(0)?.get(a.text(1)?).cloned().unwrap_or("".into()))),
    ("hasKey", |a| Ok(a.dict(0)?.contains_key(a.text(1)?).into())),
    ("keys", |a| Ok(a.0.iter().filter_map(Value::as_object).flat_map(Map::keys).cloned().collect())),
    ("values", |a| Ok(a.dict(0)?.values().cloned().collect())),
    ("pick", |a| chosen(a, true)),
    ("omit", |a| chosen(a, false)),
    ("pluck", |a| a.text(0).map(|key| a.rest(1).iter().filter_map(|dict| dict.get(key)).cloned().collect())),
    ("dig", |a| match a.0 {
        [keys @ .., fallback, dict] if !keys.is_empty() => {
            Ok(keys.iter().try_fold(dict, |value, key| value.get(key.as_str()?)).unwrap_or(fallback).clone())
        }
        _ => Err("too few arguments".into()),
    }),
    ("merge", |a| merged(a, underlay)),
    ("mergeOverwrite", |a| merged(a, |map, over| crate::manifest::deep_merge(map, over.clone()))),
    ("deepCopy", |a| a.any(0).cloned()),
];

const NUMBERS: &[(&str, Function)] = &[
    ("atoi", |a| Ok(a.text(0)?.parse::<i64>().unwrap_or(0).into())),
    ("int", |a| Ok(a.int(0)?.into())),
    ("int64", |a| Ok(a.int(0)?.into())),
    ("float64", |a| Ok(a.any(0)?.as_f64().or_else(|| a.text(0).ok()?.parse().ok()).unwrap_or(0.0).into())),
    ("add", |a| a.fold(|x, y| Some(x.wrapping_add(y)))),
    ("add1", |a| Ok(a.int(0)?.wrapping_add(1).into())),
    ("sub", |a| a.fold(|x, y| Some(x.wrapping_sub(y)))),
    ("mul", |a| a.fold(|x, y| Some(x.wrapping_mul(y)))),
    ("div", |a| a.fold(i64::checked_div)),
    ("mod", |a| a.fold(i64::checked_rem)),
    ("max", |a| a.fold(|x, y| Some(x.max(y)))),
    ("min", |a| a.fold(|x, y| Some(x.min(y)))),
];

fn html_safe(json: &str) -> Value {
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").into()
}

const ENCODINGS: &[(&str, Function)] = &[
    ("toJson", |a| Ok(html_safe(&a.any(0)?.to_string()))),
    ("toPrettyJson", |a| Ok(html_safe(&format!("{:#}", a.any(0)?)))),
    ("toRawJson", |a| Ok(a.any(0)?.to_string().into())),
    ("fromJson", |a| Ok(serde_json::from_str(a.text(0)?).unwrap_or_default())),
    ("b64enc", |a| Ok(BASE64_STANDARD.encode(a.text(0)?).into())),
    ("b64dec", |a| {
        Ok(String::from_utf8_lossy(&BASE64_STANDARD.decode(a.text(0)?).map_err(|_| "the text is not base64")?).into())
    }),
    ("sha1sum", |a| {
        Ok(hex::encode(ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, a.text(0)?.as_bytes())).into())
    }),
    ("sha256sum", |a| Ok(crate::api::sha256(&[a.text(0)?.as_bytes()]).into())),
];
