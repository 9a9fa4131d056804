//! Converts between JSON and the values of Go's templates.

use std::sync::Arc;

use serde_json::Value;

pub fn to_go(value: &Value) -> gotmpl::Value {
    use gotmpl::Value as Go;
    match value {
        Value::Null => Go::Nil,
        Value::Bool(flag) => Go::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| Go::Float(number.as_f64().unwrap_or_default()), Go::Int)
        }
        Value::String(text) => Go::String(text.as_str().into()),
        Value::Array(list) => Go::List(list.iter().map(to_go).collect()),
        Value::Object(map) => {
            Go::Map(Arc::new(map.iter().map(|(key, item)| (key.as_str().into(), to_go(item))).collect()))
        }
    }
}

pub fn from_go(value: &gotmpl::Value) -> Value {
    use gotmpl::Value as Go;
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
