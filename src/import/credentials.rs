//! Finds the values that look like credentials, which an import prints only when it is told to.

use serde_json::Value;

use crate::manifest::{names_a_credential, text_at};

/// Returns the key of each, at any depth.
pub fn credential_keys(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(credential_keys).collect(),
        Value::Object(fields) => {
            // An entry of a container's `env` has its key in a field.
            let variable = (text_at(value, "/name"), &value["value"]);
            let own = fields.iter().map(|(key, field)| (key.as_str(), field)).chain([variable]);
            let own = own.filter(|(key, field)| names_a_credential(key) && is_spelled_out(field));
            own.map(|(key, _)| key).chain(fields.values().flat_map(credential_keys)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_spelled_out(value: &Value) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| !text.is_empty() && !text.starts_with("${"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_credential_has_a_telling_key_and_a_value_of_its_own() {
        for (values, expected) in [
            (json!({"auth": {"adminPassword": "a", "user": "b"}}), vec!["adminPassword"]),
            (json!({"users": [{"api_key": 1234}]}), vec!["api_key"]),
            (
                json!({"env": [{"name": "DB_PASSWORD", "value": "a"}, {"name": "DB", "value": "b"}]}),
                vec!["DB_PASSWORD"],
            ),
            (json!({"env": [{"name": "DB_PASSWORD", "valueFrom": {}}]}), vec![]),
            (json!({"password": "", "token": "${TOKEN}", "automountServiceAccountToken": true}), vec![]),
            (json!({"existingSecretKey": "password"}), vec![]),
        ] {
            assert_eq!(credential_keys(&values), expected, "{values}");
        }
    }
}
