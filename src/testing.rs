//! Helpers that unit tests share.

use std::path::Path;

/// The least that a Chart.yaml must say.
pub const CHART: &str = "{apiVersion: v2, name: c, version: 1.0.0}";

/// Fails when a generated file is stale. `make generate` rewrites it instead.
pub fn assert_generated(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("TOWLINE_GENERATE").is_some() {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, expected).unwrap();
    }
    let stored = std::fs::read_to_string(file).unwrap_or_default();
    assert!(stored == expected, "{path} is stale; run `make generate`");
}

/// A temporary directory that holds these files.
pub fn tree<T: AsRef<[u8]>>(files: &[(&str, T)]) -> tempfile::TempDir {
    let directory = tempfile::Builder::new().prefix("towline").tempdir().unwrap();
    for (path, content) in files {
        write(&directory.path().join(path), content);
    }
    directory
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// A ConfigMap manifest with one key, `v`.
pub fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  v: \"{value}\"\n")
}

/// Builds one of our types from JSON.
pub fn from_json<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Strings that a careless YAML writer turns into something else.
pub fn awkward_strings() -> Vec<String> {
    let words = "on off yes no y n Y NO null ~ true 1_000 0X1f 0644 1e3 08 .5 .inf 1:30 2024-01-02 << = - --- ? a: #b *c &d !e \
                 {f} [g] %h @i `j 'k \"l \\m é 😀 880444307210 http://x/y";
    let spaced = ["", " a", "a ", "a: b", "a #b", "a\nb\n", "a\r\n\tb", "\u{7f}\u{85}\u{2028}\u{feff}\u{1b}"];
    words.split(' ').chain(spaced).map(str::to_owned).chain(["k ".repeat(600)]).collect()
}

/// The same, as keys and values.
pub fn awkward_map() -> serde_json::Map<String, serde_json::Value> {
    awkward_strings().into_iter().map(|text| (text.clone(), text.into())).collect()
}

pub fn hmac_sha256(key: &str, message: &str) -> Vec<u8> {
    ring::hmac::sign(&ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key.as_bytes()), message.as_bytes())
        .as_ref()
        .to_vec()
}

pub struct Webhook {
    /// The key of the Secret that verifies it.
    pub key: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

/// A signed push from each provider, cut down to the fields that name the repository and the ref.
pub fn webhook_samples(url: &str, name: &str, id: &str, secret: &str) -> Vec<Webhook> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;
    let (kind, short) =
        name.strip_prefix("refs/tags/").map_or(("branch", name.trim_start_matches("refs/heads/")), |tag| ("tag", tag));
    let github =
        json!({"ref": name, "after": id, "repository": {"clone_url": url, "html_url": "https://elsewhere.test/x"}});
    let gitlab = json!({"ref": name, "after": id, "project": {"git_http_url": url, "web_url": url, "ssh_url": null}, "repository": {"url": url}});
    let cloud = json!({"push": {"changes": [{"old": null, "new": {"type": kind, "name": short, "target": {"hash": id}}}]}, "repository": {"links": {"html": {"href": url}}}});
    let server = json!({"changes": [{"ref": {"id": name}, "refId": name, "toHash": id}], "repository": {"project": {"key": "T"}, "links": {"clone": [{"name": "http", "href": url}]}}});
    let azure = json!({"eventType": "git.push", "resource": {"refUpdates": [{"name": name, "newObjectId": id}], "repository": {"remoteUrl": url}}});
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("hook:{secret}")));
    let samples: [(_, _, &[_]); 9] = [
        ("github", &github, &[("x-github-event", "push"), ("x-hub-signature-256", "sha256=HMAC")]),
        (
            "gitlab",
            &gitlab,
            &[
                ("x-gitlab-event", if kind == "tag" { "Tag Push Hook" } else { "Push Hook" }),
                ("x-gitlab-token", secret),
            ],
        ),
        ("gogs", &github, &[("x-gitea-event", "push"), ("x-github-event", "push"), ("x-gitea-signature", "HMAC")]),
        ("gogs", &github, &[("x-forgejo-event", "push"), ("x-github-event", "push"), ("x-forgejo-signature", "HMAC")]),
        ("gogs", &github, &[("x-gogs-event", "push"), ("x-github-event", "push"), ("x-gogs-signature", "HMAC")]),
        (
            "bitbucket",
            &cloud,
            &[("x-event-key", "repo:push"), ("x-hook-uuid", "1234"), ("x-hub-signature", "sha256=HMAC")],
        ),
        ("bitbucket", &cloud, &[("x-event-key", "repo:push"), ("x-hook-uuid", secret)]),
        ("bitbucket-server", &server, &[("x-event-key", "repo:refs_changed"), ("x-hub-signature", "sha256=HMAC")]),
        ("azure-password", &azure, &[("authorization", &basic)]),
    ];
    let sample = |(key, body, headers): (_, &serde_json::Value, &[(_, &str)])| {
        let (body, tag) = (body.to_string(), hex::encode(hmac_sha256(secret, &body.to_string())));
        Webhook {
            key,
            headers: headers.iter().map(|(name, value)| (*name, value.replace("HMAC", &tag))).collect(),
            body,
        }
    };
    samples.into_iter().map(sample).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

/// Fails unless stored JSON opens, and is written again with the same fields and values.
#[track_caller]
pub fn assert_round_trip<T: serde::Serialize + serde::de::DeserializeOwned>(stored: &serde_json::Value) {
    assert_eq!(&crate::api::to_json(&from_json::<T>(stored.clone())), stored);
}

/// A file of the record of the last release.
pub fn released_file(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("compat/bbf68ca").join(name)
}

/// Writes a JSON map with one entry a line, and each item of a list on its own, so that a record can be searched.
pub fn one_item_a_line(map: &serde_json::Value) -> String {
    let line = |(key, value): (&String, &serde_json::Value)| {
        let key = serde_json::Value::from(key.as_str());
        match value.as_array() {
            Some(items) => {
                let items: Vec<_> = items.iter().map(ToString::to_string).collect();
                format!("{key}: [\n{}\n]", items.join(",\n"))
            }
            None => format!("{key}: {value}"),
        }
    };
    let lines: Vec<_> = map.as_object().unwrap().iter().map(line).collect();
    format!("{{\n{}\n}}\n", lines.join(",\n"))
}
