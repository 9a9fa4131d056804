//! Damaged templates.

use serde_json::json;

use super::templates::sample_calls;
use crate::fuzzing::fuzz_text;
use crate::render::template::Renderer;

#[test]
fn a_template_gives_one_answer_or_an_error() {
    let calls = sample_calls().map(|call| format!("${{ {call} }}"));
    let blocks = [
        "${ range $k, $v := .Labels }${ $k }=${ $v | upper }${ end }",
        r#"${ define "a" }${ template "a" }${ end }${ if .Name }x${ end }"#,
    ];
    let samples: Vec<_> = calls.chain(blocks.map(str::to_owned)).collect();
    let samples: Vec<_> = samples.iter().map(String::as_str).collect();
    let renderer = Renderer::new(&json!({"Name": "a", "Labels": {"env": "prod"}}));
    let words = "${ } ( ) | . $ := nil .Name .Labels (list) (dict) \"\" \"é😀\" -9223372036854775808 1e308 %9999999999d template range end";
    fuzz_text(&samples, words, |text| {
        let rendered = renderer.render(text);
        assert_eq!(rendered, renderer.render(text));
        assert!(text.contains("${") || rendered == Ok(text.to_owned()));
        rendered.is_ok()
    });
}
