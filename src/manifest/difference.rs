//! The paths at which a live object differs from a manifest.

use serde_json::{Map, Value};

/// Which fields a comparison looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fields {
    OnlyWanted,
    /// Fields that only the live object has count too.
    All,
}

pub fn differences(wanted: &Value, live: &Value, fields: Fields) -> Vec<String> {
    let mut paths = Vec::new();
    collect_differences(wanted, live, fields, "", &mut paths);
    paths
}

fn collect_differences(wanted: &Value, live: &Value, fields: Fields, path: &str, paths: &mut Vec<String>) {
    if wanted == live || asks_for_nothing(wanted, live, fields) {
        return;
    }
    match (wanted, live) {
        (Value::Object(wanted_map), Value::Object(_) | Value::Null) => {
            let mut keys: Vec<_> = wanted_map.keys().collect();
            if fields == Fields::All {
                keys.extend(
                    live.as_object().into_iter().flat_map(Map::keys).filter(|key| !wanted_map.contains_key(*key)),
                );
            }
            for key in keys {
                collect_differences(&wanted[key], &live[key], fields, &format!("{path}.{key}"), paths);
            }
        }
        (Value::Array(wanted_items), Value::Array(live_items)) if wanted_items.len() == live_items.len() => {
            for index in 0..wanted_items.len() {
                collect_differences(&wanted[index], &live[index], fields, &format!("{path}[{index}]"), paths);
            }
        }
        _ => paths.push(path.trim_start_matches('.').to_owned()),
    }
}

/// A blank in a manifest leaves room for the server's defaults, but an empty list does mean that it has no items.
fn asks_for_nothing(wanted: &Value, live: &Value, fields: Fields) -> bool {
    let may_be_default = fields == Fields::OnlyWanted && !live.is_array();
    is_blank(wanted) && (is_blank(live) || may_be_default)
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(map) => map.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_manifest_sets_is_drift_until_the_server_has_been_asked() {
        let none: &[&str] = &[];
        for (wanted, live, plainly, after_dry_run) in [
            (json!({"a": 1}), json!({"a": 1}), none, none),
            (json!({"a": {"b": 1}}), json!({"a": {"b": 2}}), &["a.b"], &["a.b"]),
            (json!({"a": {"b": 1}}), json!({}), &["a.b"], &["a.b"]),
            (json!({"a": 1}), json!({"a": 1, "b": 2}), none, &["b"]),
            (json!({"a": {}}), json!({"a": {"b": 1}}), none, &["a.b"]),
            (json!({"a": [], "b": {}}), json!({}), none, none),
            (json!({"a": []}), json!({"a": [1]}), &["a"], &["a"]),
            (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 2}]}), &["a[0].b"], &["a[0].b"]),
            (json!({"a": [1]}), json!({"a": [1, 2]}), &["a"], &["a"]),
        ] {
            assert_eq!(differences(&wanted, &live, Fields::OnlyWanted), plainly, "{wanted} {live}");
            assert_eq!(differences(&wanted, &live, Fields::All), after_dry_run, "{wanted} {live}");
        }
    }
}
