//! Brings a fleet.yaml into the shape of its schema, forgiving what Fleet forgives but saying so.

use serde_json::{Map, Value};

use crate::manifest::{list_at, text_at};

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || list_at(schema, "/type").iter().any(|listed| listed == kind)
}

pub fn conform(value: &mut Value, schema: &Value, path: &str, findings: &mut Findings) {
    let wanted = match value {
        Value::Object(map) if allows(schema, "object") => return object(map, schema, path, findings),
        Value::Array(list) if allows(schema, "array") => {
            list.retain(|item| !item.is_null());
            for (index, item) in list.iter_mut().enumerate() {
                conform(item, &schema["items"], &format!("{path}[{index}]"), findings);
            }
            return;
        }
        _ if schema["enum"].is_array() => {
            let choices = list_at(schema, "/enum");
            if choices.contains(value) {
                return;
            }
            format!("one of {}", choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "))
        }
        Value::String(_) if allows(schema, "string") => return,
        Value::Number(_) | Value::Bool(_) if allows(schema, "string") => {
            // YAML has already turned 1.10 into 1.1, and yes into true.
            findings.warnings.push(format!("{path} is not a string, and may not be read as written; quote it"));
            *value = value.to_string().into();
            return;
        }
        Value::Bool(_) if allows(schema, "boolean") => return,
        Value::Number(number)
            if allows(schema, "integer") && number.as_i64() >= schema["minimum"].as_i64().or(Some(i64::MIN)) =>
        {
            return;
        }
        _ => {
            let kinds = [
                ("object", "a map"),
                ("array", "a list"),
                ("string", "a string"),
                ("boolean", "true or false"),
                ("integer", "a whole number"),
            ];
            let Some((_, wanted)) = kinds.iter().find(|(kind, _)| allows(schema, kind)) else { return };
            (*wanted).to_owned()
        }
    };
    findings.errors.push(format!("{} must be {wanted}", if path.is_empty() { "the file" } else { path }));
}

fn object(map: &mut Map<String, Value>, schema: &Value, path: &str, findings: &mut Findings) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let Some(known) = schema["properties"].as_object() else {
        // Labels are checked; values are the user's own, nulls included.
        for (key, item) in map.iter_mut().filter(|_| schema["additionalProperties"].is_object()) {
            if item.is_null() {
                *item = "".into();
            }
            conform(item, &schema["additionalProperties"], &below(key), findings);
        }
        return;
    };
    for (written, mut item) in std::mem::take(map) {
        let Some((key, inner)) = known.iter().find(|(key, _)| key.eq_ignore_ascii_case(&written)) else {
            let distance = |key: &&String| strsim::damerau_levenshtein(&key.to_lowercase(), &written.to_lowercase());
            let nearest =
                known.keys().min_by_key(distance).map(|key| format!("; the nearest is {key}")).unwrap_or_default();
            findings.warnings.push(format!("the key {} is unknown and has no effect{nearest}", below(&written)));
            continue;
        };
        if *key != written {
            findings.warnings.push(format!("{} is read as {key}", below(&written)));
        }
        if inner["deprecated"] == true {
            findings.warnings.push(format!("{}: {}", below(key), text_at(inner, "/description")));
        } else if !item.is_null() && (*key == written || !map.contains_key(key)) {
            conform(&mut item, inner, &below(key), findings);
            map.insert(key.clone(), item);
        }
    }
    for key in list_at(schema, "/required").iter().filter_map(Value::as_str).filter(|key| !map.contains_key(*key)) {
        findings.errors.push(format!("{} is missing", below(key)));
    }
}
