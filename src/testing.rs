//! Helpers that unit tests share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::api::{GitRepoSpec, Snapshot, to_json};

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
pub fn tree<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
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
pub fn from_json<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Snapshots named `app-1`, `app-2` and so on, of the commits `c1`, `c2` and so on, from a GitRepo with an empty spec.
///
/// Each word is `refused`, or `CONTENT` or `CONTENT:OUTCOME`. The first letter of the content stands for that of
/// the bundle `web`, and a second for that of `db`.
pub fn history(words: &str) -> Vec<Arc<Snapshot>> {
    let source = GitRepoSpec::default().source().digest();
    let mut snapshots = Vec::new();
    for (word, number) in words.split(' ').zip(1..) {
        let mut parts = word.split(':');
        let mut spec = json!({"commit": format!("c{number}"), "source": source});
        match parts.next().unwrap() {
            "refused" => spec["error"] = json!({"reason": "InvalidYAML"}),
            letters => {
                let bundle = |(name, letter)| json!({"name": name, "definition": {"outputs": [{"content": letter}]}});
                spec["bundles"] = ["web", "db"].into_iter().zip(letters.chars()).map(bundle).collect();
            }
        }
        let status = parts.next().map(|outcome| json!({"outcome": outcome, "startedAt": "2026-01-01T00:00:00Z"}));
        let metadata = json!({"name": format!("app-{number}")});
        snapshots.push(Arc::new(from_json(json!({"metadata": metadata, "spec": spec, "status": status}))));
    }
    snapshots
}

/// Strings that a careless YAML writer turns into something else.
pub fn awkward_strings() -> Vec<String> {
    let words = "on off yes no y n Y NO null ~ true 1_000 0X1f 0644 1e3 08 .5 .inf 1:30 2024-01-02 << = - --- ? a: #b *c &d !e \
                 {f} [g] %h @i `j 'k \"l \\m é 😀 880444307210 http://x/y";
    let spaced = ["", " a", "a ", "a: b", "a #b", "a\nb\n", "a\r\n\tb", "\u{7f}\u{85}\u{2028}\u{feff}\u{1b}"];
    words.split(' ').chain(spaced).map(str::to_owned).chain(["k ".repeat(600)]).collect()
}

/// The awkward strings, as keys and as values.
pub fn awkward_map() -> Map<String, Value> {
    awkward_strings().into_iter().map(|text| (text.clone(), text.into())).collect()
}

pub fn hmac_sha256(key: &str, message: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    hmac::sign(&key, message.as_bytes()).as_ref().to_vec()
}

pub struct Webhook {
    /// The key of the Secret that verifies it.
    pub key: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

/// A push, from which each provider's body is made. A body has only the fields that name the repository and the ref.
struct Push<'a> {
    url: &'a str,
    ref_name: &'a str,
    commit: &'a str,
}

impl Push<'_> {
    fn github(&self) -> Value {
        let repository = json!({"clone_url": self.url, "html_url": "https://elsewhere.test/x"});
        json!({"ref": self.ref_name, "after": self.commit, "repository": repository})
    }

    fn gitlab(&self) -> Value {
        let project = json!({"git_http_url": self.url, "web_url": self.url, "ssh_url": null});
        json!({"ref": self.ref_name, "after": self.commit, "project": project, "repository": {"url": self.url}})
    }

    fn bitbucket_cloud(&self) -> Value {
        let mut new = match self.ref_name.strip_prefix("refs/tags/") {
            Some(tag) => json!({"type": "tag", "name": tag}),
            None => json!({"type": "branch", "name": self.ref_name.trim_start_matches("refs/heads/")}),
        };
        new["target"] = json!({"hash": self.commit});
        json!({"push": {"changes": [{"old": null, "new": new}]}, "repository": {"links": {"html": {"href": self.url}}}})
    }

    fn bitbucket_server(&self) -> Value {
        json!({
            "changes": [{"ref": {"id": self.ref_name}, "refId": self.ref_name, "toHash": self.commit}],
            "repository": {"project": {"key": "T"}, "links": {"clone": [{"name": "http", "href": self.url}]}},
        })
    }

    fn azure(&self) -> Value {
        let update = json!({"name": self.ref_name, "newObjectId": self.commit});
        json!({"eventType": "git.push", "resource": {"refUpdates": [update], "repository": {"remoteUrl": self.url}}})
    }
}

/// A signed push from each provider.
pub fn webhook_samples(url: &str, ref_name: &str, commit: &str, secret: &str) -> Vec<Webhook> {
    let push = Push { url, ref_name, commit };
    // In the value of a header, `HMAC` stands for the signature of the body.
    let sample = |key, body: Value, headers: &[(&'static str, &str)]| {
        let body = body.to_string();
        let signature = hex::encode(hmac_sha256(secret, &body));
        let headers = headers.iter().map(|(name, value)| (*name, value.replace("HMAC", &signature))).collect();
        Webhook { key, headers, body }
    };
    let github_event = ("x-github-event", "push");
    let gitlab_event = if ref_name.starts_with("refs/tags/") { "Tag Push Hook" } else { "Push Hook" };
    let bitbucket_event = ("x-event-key", "repo:push");
    let hub_signature = ("x-hub-signature", "sha256=HMAC");
    let basic_login = format!("Basic {}", BASE64_STANDARD.encode(format!("hook:{secret}")));
    vec![
        sample("github", push.github(), &[github_event, ("x-hub-signature-256", "sha256=HMAC")]),
        sample("gitlab", push.gitlab(), &[("x-gitlab-event", gitlab_event), ("x-gitlab-token", secret)]),
        sample("gogs", push.github(), &[("x-gitea-event", "push"), github_event, ("x-gitea-signature", "HMAC")]),
        sample("gogs", push.github(), &[("x-forgejo-event", "push"), github_event, ("x-forgejo-signature", "HMAC")]),
        sample("gogs", push.github(), &[("x-gogs-event", "push"), github_event, ("x-gogs-signature", "HMAC")]),
        sample("bitbucket", push.bitbucket_cloud(), &[bitbucket_event, ("x-hook-uuid", "1234"), hub_signature]),
        sample("bitbucket", push.bitbucket_cloud(), &[bitbucket_event, ("x-hook-uuid", secret)]),
        sample("bitbucket-server", push.bitbucket_server(), &[("x-event-key", "repo:refs_changed"), hub_signature]),
        sample("azure-password", push.azure(), &[("authorization", &basic_login)]),
    ]
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

/// Fails unless stored JSON opens, and is written again with the same fields and values.
#[track_caller]
pub fn assert_round_trip<T: Serialize + DeserializeOwned>(stored: &Value) {
    assert_eq!(&to_json(&from_json::<T>(stored.clone())), stored);
}

/// A file of the record of the last release.
pub fn released_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("compat/bbf68ca").join(name)
}

/// Writes a JSON map with one entry a line, and each item of a list on its own, so that a record can be searched.
pub fn one_item_a_line(map: &Value) -> String {
    let mut entries = Vec::new();
    for (key, value) in map.as_object().unwrap() {
        let quoted_key = json!(key);
        if let Some(items) = value.as_array() {
            let items: Vec<_> = items.iter().map(ToString::to_string).collect();
            entries.push(format!("{quoted_key}: [\n{}\n]", items.join(",\n")));
        } else {
            entries.push(format!("{quoted_key}: {value}"));
        }
    }
    format!("{{\n{}\n}}\n", entries.join(",\n"))
}
