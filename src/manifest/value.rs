//! Reading and changing JSON values.

use serde_json::{Map, Value};

/// Merges maps key by key. Anything else replaces, a null included, so that Helm still sees it.
pub fn deep_merge(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => deep_merge(below, above),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

/// The string at a JSON pointer, or the empty one.
pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// A string without its quotes, and anything else as JSON.
pub fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The items of the list at a JSON pointer, or none.
pub fn list_at<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Removes what a JSON pointer names, if it is there.
pub fn remove_at(value: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, last) = pointer.rsplit_once('/')?;
    match value.pointer_mut(parent)? {
        Value::Object(map) => map.remove(&last.replace("~1", "/").replace("~0", "~")),
        Value::Array(list) => {
            let index: usize = last.parse().ok()?;
            if index < list.len() { Some(list.remove(index)) } else { None }
        }
        _ => None,
    }
}

/// Every value that is neither a list nor a map.
pub fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(list) => list.iter().flat_map(leaves).collect(),
        Value::Object(map) => map.values().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

/// Removes the fields that are null, as `kubectl apply` does. Returns whether there were any.
pub fn drop_nulls(value: &mut Value) -> bool {
    let mut has_dropped = false;
    match value {
        Value::Object(map) => map.retain(|_, inner| {
            has_dropped |= inner.is_null() || drop_nulls(inner);
            !inner.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| has_dropped |= drop_nulls(item)),
        _ => {}
    }
    has_dropped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn null_fields_go_and_null_items_stay() {
        let mut value = json!({"a": null, "b": [null, {"c": null}], "d": {}});
        assert!(drop_nulls(&mut value));
        assert_eq!(value, json!({"b": [null, {}], "d": {}}));
        assert!(!drop_nulls(&mut value));
    }
}
