use serde_json::{Value, json};

use super::*;
use crate::api::Limits;
use crate::testing::{assert_has, awkward_map, awkward_strings};

fn read(text: impl AsRef<[u8]>) -> Result<Vec<Value>, String> {
    let found = documents("a.yaml", text.as_ref(), &Limits::default()).map_err(|failure| failure.message)?;
    Ok(found.into_iter().map(|document| document.value).collect())
}

fn objects(text: &str, warnings: &mut Vec<String>) -> Result<Vec<Object>, String> {
    let found = documents("a.yaml", text.as_bytes(), &Limits::default()).unwrap();
    objects_in("a.yaml", found, warnings).map_err(|failure| failure.message)
}

/// The bytes of a case's file, in the encoding that the case names.
fn file_of(case: &Value) -> Vec<u8> {
    let text = text_at(case, "/yaml");
    let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
    match text_at(case, "/encoding") {
        "" => text.into(),
        "utf-16le" => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        other => panic!("{other} is no known encoding"),
    }
}

/// The answers are those of `kubectl patch --local --type merge -p '{}' -o json`, version 1.34.
#[test]
fn reads_what_kubectl_reads() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("testdata/kubectl-answers.json")).unwrap();
    assert_eq!(cases.len(), 75);
    for case in cases {
        let name = text_at(&case, "/name");
        let answer = &case["kubectl"];
        let found = read(file_of(&case));
        match name {
            // kubectl drops the second object without a word.
            "content-after-document-end" => assert!(found.unwrap_err().contains("kubectl would drop it")),
            // kubectl refuses this escape, which YAML 1.2 and JSON allow.
            "escape-slash" => assert_eq!(found.unwrap()[0]["spec"]["v"], "a/b"),
            "int-above-int64" | "int-above-uint64" => {
                let ours = found.unwrap()[0]["spec"]["v"].as_f64().unwrap();
                let theirs = answer["spec"]["v"].as_f64().unwrap();
                assert!((ours / theirs - 1.0).abs() < 1e-15, "{name}");
            }
            _ => assert_same_answer(name, found, answer),
        }
    }
}

fn assert_same_answer(name: &str, found: Result<Vec<Value>, String>, answer: &Value) {
    if answer["error"] == true {
        assert!(found.is_err(), "{name}: {found:?}");
    } else if answer.is_array() {
        assert_eq!(json!(found.unwrap()), *answer, "{name}");
    } else {
        assert_eq!(found, Ok(vec![answer.clone()]), "{name}");
    }
}

#[test]
fn an_error_gives_the_line_in_the_file() {
    assert!(read("a: 1\n---\nb: 1\nc: d: e\n").unwrap_err().starts_with("a.yaml:4: mapping values are not allowed"));
    for (text, cause) in [
        ("a:\n\tb: 1\n", "not tabs"),
        ("```yaml\na: 1\n```\n", "Markdown fence"),
        ("a:\u{a0}1\nb: 2\n", "no-break space"),
    ] {
        assert_has(&read(text).unwrap_err(), &[cause]);
    }
    assert!(read("a: [!a, b]\n").is_err());
}

#[test]
fn text_in_another_encoding_is_refused_and_its_file_is_named() {
    let latin_1 = b"a: 1\nb: caf\xe9\n".to_vec();
    let unmarked_little_endian = "a: 1\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let unmarked_big_endian = "a: 1\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let cut_short = b"\xff\xfea\0:".to_vec();
    for bytes in [latin_1, unmarked_little_endian, unmarked_big_endian, cut_short] {
        assert_eq!(
            read(&bytes).unwrap_err(),
            "a.yaml: this is not UTF-8, or holds a zero byte; save the file as UTF-8 text"
        );
        assert!(decode(".fleetignore", &bytes).is_err());
    }
}

#[test]
fn a_secret_reads_the_same_however_it_was_saved() {
    let utf_16 = "\u{feff}pässword\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in ["pässword".into(), "\u{feff}pässword\r\n".into(), utf_16] {
        assert_eq!(secret_text(&SecretData::from([("key".into(), bytes)]), "key"), "pässword");
    }
}

#[test]
fn joined_and_old_mac_files_lose_no_document() {
    let both = Ok(vec![json!({"a": 1}), json!({"b": 2})]);
    assert_eq!(read("a: 1\r---\rb: 2\r"), both);
    assert_eq!(read("a: 1\r---\rb: 2\n"), both);
    assert_eq!(read("\u{feff}a: 1\r\n---\r\n\u{feff}b: 2"), both);
    assert_eq!(read("a: |\r\r\n  1\r\r\n  2\r\r\n"), Ok(vec![json!({"a": "1\n2\n"})]));
    assert_eq!(read("{\"a\": 1}\n{\"b\": 2}"), both);
}

#[test]
fn expansion_and_nesting_are_bounded_above_real_use() {
    let aliases = |anchor: String, count: usize| format!("a: &a {anchor}\nb: [{}]\n", "*a,".repeat(count));
    assert!(read(aliases(format!("[{}]", "1,".repeat(2000)), 2000)).unwrap_err().contains("limits.aliasMiB"));
    assert!(read(aliases("x".repeat(100_000), 3000)).unwrap_err().contains("limits.aliasMiB"));
    assert!(read(aliases("{k: v}".into(), 150)).is_ok());
    let nested = |depth: usize| format!("a: {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read(nested(70)).is_ok());
    assert!(read(nested(5000)).unwrap_err().contains("limits.nesting"));
}

#[test]
fn what_we_write_reads_back() {
    let strings = awkward_strings();
    let value = json!({"list": [strings, {}, [], null, 1.5, [[1], {"a": {"b": 1}}]], "map": awkward_map()});
    assert_eq!(read(to_yaml(&value)), Ok(vec![value]));
}

#[test]
fn documents_that_are_no_manifests_are_listed_and_half_manifests_fail() {
    let mut warnings = Vec::new();
    assert_eq!(objects("replicas: 1\n---\n- a\n", &mut warnings), Ok(vec![]));
    assert_eq!(warnings.len(), 2);
    let error_of = |text| objects(text, &mut Vec::new()).unwrap_err();
    assert!(error_of("# note\nkind: Pod\n").starts_with("a.yaml:2: the manifest has no apiVersion"));
    assert!(error_of("{apiVersion: v1, kind: Pod, metadata: {name: 12}}").contains("quote it"));
}

#[test]
fn lists_are_expanded_and_server_fields_dropped() {
    let mut warnings = Vec::new();
    let found = objects(
        "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a, uid: u, name: b}\n  status: {phase: Running}\n",
        &mut warnings,
    );
    assert_eq!(found.unwrap()[0].value, json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}));
    assert_eq!(
        warnings,
        [
            "a.yaml:4: the key \"name\" is repeated; the last one wins",
            "a.yaml:1: dropped metadata.uid, status, which the server sets"
        ]
    );
}
