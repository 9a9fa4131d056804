//! Converts between JSON and the values of Go's templates.

use std::sync::Arc;

use gotmpl::Value as Go;
use serde_json::Value;

pub fn to_go(value: &Value) -> Go {
    match value {
        Value::Null => Go::Nil,
        Value::Bool(flag) => Go::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Go::Int(whole),
            None => Go::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => Go::String(text.as_str().into()),
        Value::Array(list) => Go::List(list.iter().map(to_go).collect()),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, item)| (key.as_str().into(), to_go(item)));
            Go::Map(Arc::new(entries.collect()))
        }
    }
}

pub fn from_go(value: &Go) -> Value {
    match value {
        Go::Bool(flag) => (*flag).into(),
        Go::Int(number) => (*number).into(),
        Go::Uint(number) => (*number).into(),
        Go::Float(number) => (*number).into(),
        Go::String(text) => (**text).into(),
        Go::List(list) => list.iter().map(from_go).collect(),
        Go::Map(map) => Value::Object(map.iter().map(|(key, item)| (key.to_string(), from_go(item))).collect()),
        _ => Value::Null,
    }
}

/// A value as Go prints it.
pub fn printed(value: &Value) -> String {
    to_go(value).to_string()
}
