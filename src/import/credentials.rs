//! Finds the values that look like credentials, which an import prints only when it is told to.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::api::Limits;
use crate::manifest::{documents, names_a_credential, text_at};

/// Connection strings such as JDBC's are no URLs to a parser. A variable is a password only if it has a default.
static URL_WITH_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"://[^\s/:]*:([^\s/$]|\$\{\w+:?[=-])[^\s/]*@").expect("the pattern is valid"));

/// Returns the key of each, at any depth.
pub fn credential_keys(value: &Value) -> Vec<String> {
    keys_under("", value)
}

fn keys_under(key: &str, value: &Value) -> Vec<String> {
    match value {
        // A map such as existingSecret only says where a credential is.
        Value::Object(_) if key.starts_with("existingSecret") => Vec::new(),
        Value::Object(_) if patches_data_of_a_secret(value) => vec!["patch".to_owned()],
        Value::Object(fields) => fields.keys().flat_map(|field| keys_in_field(key, value, field)).collect(),
        Value::Array(items) => items.iter().flat_map(|item| keys_under(key, item)).collect(),
        Value::String(text) if is_a_credential(key, text) => vec![key.to_owned()],
        Value::String(text) if key == "patch" || text.contains('\n') => keys_in_yaml(key, text),
        Value::Number(_) if names_a_credential(key) => vec![key.to_owned()],
        _ => Vec::new(),
    }
}

/// `key` is that of the map itself.
fn keys_in_field(key: &str, map: &Value, field: &str) -> Vec<String> {
    let inner = &map[field];
    let is_data_of_a_secret = field == "stringData" || (field == "data" && map["kind"] == "Secret");
    if let Some(data) = inner.as_object().filter(|_| is_data_of_a_secret) {
        let is_secret = |name: &str, value: &Value| {
            value.as_str().is_some_and(is_written_out) || !keys_under(name, value).is_empty()
        };
        return data.keys().filter(|name| is_secret(name, &data[*name])).cloned().collect();
    }
    if field != "value" {
        return keys_under(field, inner);
    }
    let name = if names_a_credential(key) { key } else { name_beside_the_value(map).unwrap_or(key) };
    keys_under(name, inner)
}

/// Patches are YAML in a string, and so are many of a chart's values. Other text has no keys.
fn keys_in_yaml(key: &str, text: &str) -> Vec<String> {
    let parsed = documents(key, text.as_bytes(), &Limits::default()).unwrap_or_default();
    let with_keys = parsed.iter().filter(|document| !document.value.is_string());
    with_keys.flat_map(|document| credential_keys(&document.value)).collect()
}

/// A JSON patch names the kind only in its target.
fn patches_data_of_a_secret(entry: &Value) -> bool {
    let patch = text_at(entry, "/patch");
    let names_data = patch.contains("/data") || patch.contains("/stringData");
    entry["target"]["kind"] == "Secret" && names_data && patch.contains("value")
}

/// An entry of a container's `env` has a name, and an operation of a JSON patch has a path.
fn name_beside_the_value(entry: &Value) -> Option<&str> {
    let end_of_path = entry["path"].as_str().and_then(|path| path.rsplit('/').next());
    end_of_path.or(entry["name"].as_str())
}

fn is_written_out(text: &str) -> bool {
    let is_a_bare_variable = text.starts_with("${") && !text.contains(['=', '-']);
    !text.is_empty() && !is_a_bare_variable
}

fn is_a_credential(key: &str, text: &str) -> bool {
    let has_a_login = URL_WITH_PASSWORD.is_match(text);
    // Both the key and the value must suggest that it names the key of a Secret, as in `passwordSecretKey: password`.
    let names_a_place = key.strip_suffix("SecretKey").is_some_and(names_a_credential) && names_a_credential(text);
    has_a_login || (names_a_credential(key) && is_written_out(text) && !names_a_place)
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
            (json!({"existingSecretKey": "password", "passwordSecretKey": "admin-password"}), vec![]),
            (json!({"existingSecret": {"name": "db", "secretKey": "pw"}}), vec![]),
            (
                json!({"existingDatabase": {"password": "a"}, "s3SecretKey": "password"}),
                vec!["password", "s3SecretKey"],
            ),
            (json!({"args": ["--db=jdbc:mysql://app:a@one:1,two:2/shop", "https://db:80/a@b"]}), vec!["args"]),
            (json!({"mail": "smtp://me@example.com:a@host", "git": "ssh://git@host:22/a@b"}), vec!["mail"]),
            (json!({"cache": "redis://:@a@host", "open": "redis://app:@host"}), vec!["cache"]),
            (json!({"url": "postgres://app:${PASSWORD:=a}@db"}), vec!["url"]),
            (json!({"accessTokenSecretKey": "a"}), vec!["accessTokenSecretKey"]),
            (json!({"password": "${PASSWORD:=a}"}), vec!["password"]),
            (json!({"url": "postgres://app:a@db", "mirror": "postgres://app:${PASSWORD}@db"}), vec!["url"]),
            (json!({"patch": "spec: {env: [{name: DB_PASSWORD, value: a}]}"}), vec!["DB_PASSWORD"]),
            (json!({"patch": "- {op: add, path: /spec/apiToken, value: a}"}), vec!["apiToken"]),
            (json!({"patch": "- {op: add, path: /spec/env/-, value: {name: TOKEN, value: a}}"}), vec!["TOKEN"]),
            (json!({"env": {"DB_PASSWORD": {"value": "a"}, "DB": {"value": "b"}}}), vec!["DB_PASSWORD"]),
            (json!({"password": {"name": "db", "value": "a"}}), vec!["password"]),
            (json!({"extraEnv": "- name: ADMIN_PASSWORD\n  value: a\n"}), vec!["ADMIN_PASSWORD"]),
            (json!({"script": "set -e\n\nrun", "config": "{{ if .a }}\nb: c"}), vec![]),
            (json!({"patch": "{kind: Secret, stringData: {tls.key: a, user: '${USER}'}}"}), vec!["tls.key"]),
            (json!({"extraObjects": [{"kind": "Secret", "data": {"db-pass": "YQ=="}}]}), vec!["db-pass"]),
            (json!({"patch": "{kind: ConfigMap, data: {colour: red}}"}), vec![]),
            (json!({"target": {"kind": "Secret"}, "patch": "- {op: add, path: /data/a, value: YQ==}"}), vec!["patch"]),
            (json!({"target": {"kind": "Secret"}, "patch": "- {op: remove, path: /data/old}"}), vec![]),
            (json!({"target": {"kind": "Secret"}, "patch": "- {op: add, path: /metadata/a, value: b}"}), vec![]),
            (json!({"stringData": {"password": 123_456, "port": 80}}), vec!["password"]),
            (json!({"stringData": {"config.yaml": {"password": "a"}}}), vec!["config.yaml"]),
            (json!({"stringData": {"url": "${SCHEME}://app:a@db"}}), vec!["url"]),
        ] {
            assert_eq!(credential_keys(&values), expected, "{values}");
        }
    }
}
