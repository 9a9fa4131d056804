//! Sprig's loose readings of a value as another type.

use std::slice;

use serde_json::{Value, json};

use crate::render::template::go_value::printed;

#[expect(clippy::cast_possible_truncation, reason = "Go truncates too")]
pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Number(number) => number.as_i64().unwrap_or(number.as_f64().unwrap_or_default() as i64),
        Value::Bool(flag) => (*flag).into(),
        // Go takes a leading zero for octal here.
        Value::String(text) if text.starts_with('0') => i64::from_str_radix(text, 8).unwrap_or(0),
        Value::String(text) => text.parse().unwrap_or(0),
        _ => 0,
    }
}

pub fn to_float(value: &Value) -> f64 {
    match value {
        Value::String(text) => text.parse().unwrap_or(0.0),
        other => other.as_f64().unwrap_or(0.0),
    }
}

pub fn is_empty(value: &Value) -> bool {
    [json!(null), json!(false), json!(0), json!(0.0), json!(""), json!([]), json!({})].contains(value)
}

/// Prints the items of a list. Any other value counts as a list of one.
pub fn to_strings(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => print_all_but_nil(items),
        single => print_all_but_nil(slice::from_ref(single)),
    }
}

pub fn print_all_but_nil(values: &[Value]) -> Vec<String> {
    values.iter().filter(|value| !value.is_null()).map(printed).collect()
}
