use serde_json::{Value, json};

use super::*;
use crate::api::Limits;
use crate::fuzzing::{fuzz, fuzz_text};
use crate::testing::awkward_strings;

const WORDS: &str = "--- ... : ? [ ] { } , # &a *a <<: !!int !!binary !!str !x | >- |+2 ~ 0x 0o 1e3 _ . .inf yes %YAML \\u \\x \\U items: kind: List";

fn read(bytes: &[u8]) -> Option<Vec<Value>> {
    match documents("a.yaml", bytes, &Limits::default()) {
        Ok(found) => Some(found.into_iter().map(|document| document.value).collect()),
        Err(failure) => {
            assert!(failure.message.contains("a.yaml") && !failure.retry, "{failure:?}");
            None
        }
    }
}

#[test]
fn what_is_read_is_written_so_that_it_reads_the_same() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("testdata/kubectl-answers.json")).unwrap();
    let samples: Vec<_> = cases.iter().map(|case| text_at(case, "/yaml")).collect();
    fuzz(&samples, WORDS, |bytes| {
        let Some(values) = read(bytes) else { return false };
        let wrapped = json!({"v": values});
        assert_eq!(read(to_yaml(&wrapped).as_bytes()), Some(vec![wrapped]));
        let objects = objects_in("a.yaml", documents("a.yaml", bytes, &Limits::default()).unwrap(), &mut Vec::new());
        assert!(objects.iter().flatten().all(|object| !object.id().kind.is_empty() && !object.id().name.is_empty()));
        true
    });
}

#[test]
fn any_string_stays_a_string_as_key_and_as_value() {
    let samples = awkward_strings();
    fuzz_text(&samples.iter().map(String::as_str).collect::<Vec<_>>(), WORDS, |text| {
        let value = json!({text: [text]});
        assert_eq!(read(to_yaml(&value).as_bytes()), Some(vec![value]));
        scalar::untagged(text.to_owned()).is_ok_and(|plain| plain.is_string())
    });
}
