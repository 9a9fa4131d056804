//! Helpers that unit tests share.

use std::path::Path;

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
