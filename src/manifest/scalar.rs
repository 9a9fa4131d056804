//! What a YAML scalar means to kubectl, whose parser follows YAML 1.1 loosely.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

const CORE_TAG: &str = "tag:yaml.org,2002:";

pub fn resolve(text: String, plain: bool, tag: Option<&str>) -> Result<Value, String> {
    let Some(tag) = tag else {
        return if plain { untagged(text) } else { Ok(Value::String(text)) };
    };
    let kind = tag.strip_prefix(CORE_TAG).unwrap_or_default();
    let fits = match kind {
        "binary" => {
            let packed: String = text.split_whitespace().collect();
            let bytes = BASE64_STANDARD.decode(packed).map_err(|_| "a !!binary value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        "int" | "float" => Value::is_number,
        "bool" => Value::is_boolean,
        "null" => Value::is_null,
        _ => return Ok(Value::String(text)),
    };
    Some(untagged(text)?).filter(fits).ok_or_else(|| format!("the value does not fit its tag !!{kind}"))
}

pub fn untagged(text: String) -> Result<Value, String> {
    Ok(match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return Err(format!("{text} has no JSON form; quote it")),
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(&text), ".inf" | ".Inf" | ".INF") => {
            return Err(format!("{text} has no JSON form; quote it"));
        }
        _ => number(&text).unwrap_or(Value::String(text)),
    })
}

fn number(text: &str) -> Option<Value> {
    let digits = match text.chars().next()? {
        '0'..='9' | '+' | '-' => text.replace('_', ""),
        '.' => text.to_owned(),
        _ => return None,
    };
    if let Some(whole) = integer(&digits) {
        return Some(whole);
    }
    // Rust would also take "inf" and "nan" for numbers.
    let is_decimal = digits.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    digits.parse().ok().filter(|value: &f64| is_decimal && value.is_finite()).map(float)
}

#[expect(clippy::cast_precision_loss, reason = "kubectl loses the same digits")]
fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    Some(i64::try_from(value).map_or_else(|_| (value as f64).into(), Value::from))
}

/// A whole float is an integer once it has been through JSON.
#[expect(clippy::cast_possible_truncation, reason = "the value is whole and in range")]
pub fn float(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9.2e18 { (value as i64).into() } else { value.into() }
}

/// A resolved key, printed again.
#[expect(clippy::cast_possible_truncation, reason = "kubectl prints float keys with 32 bits")]
pub fn key(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) if number.is_f64() => Ok((number.as_f64().unwrap_or_default() as f32).to_string()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Null => Err("a key is null".into()),
        _ => Err("a key is a list or a map; is this a template that was not rendered?".into()),
    }
}
