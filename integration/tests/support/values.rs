//! Reading and changing objects as JSON.

use serde_json::Value;

use crate::manifest::{list_at, text_at};

/// A value with a merge patch applied.
pub fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    list_at(object, "/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// The message of a condition. It is empty if the object has no such condition.
pub fn message_of<'a>(object: &'a Value, kind: &str) -> &'a str {
    text_at(condition(object, kind), "/message")
}

pub fn name_of(object: &Value) -> &str {
    text_at(object, "/metadata/name")
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().expect("the object exists").to_owned()
}
