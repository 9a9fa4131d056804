//! `${ }`, with each function checked against Helm's.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::api::Limits;
use crate::manifest::{single, to_yaml};
use crate::render::customize::ClusterFacts;
use crate::render::template::{Renderer, sprig};
use crate::render::values::Values;
use crate::testing::{CHART, assert_has, awkward_map, awkward_strings, from_json, tree};

/// Calls of every function. A line break or ` | ` separates them.
const EXPRESSIONS: &str = r#"trim " a " | trimAll "$" "$5$" | trimPrefix "a" "aab" | trimSuffix "b" "abb" | upper "é" | lower "AB" | title "a b-c_d"
repeat 3 "ab" | substr 1 3 "abcd" | substr -1 2 "abcd" | substr 2 9 "abcd" | trunc 2 "abcd" | trunc -3 "abcd" | trunc 9 "ab" | nospace "a b\tc" | contains "b" "abc"
hasPrefix "a" "ba" | hasSuffix "a" "ba" | quote "a\"b\n" 4 nil | squote "a" | cat "a" 1 nil true | indent 2 "a\nb" | nindent 1 "a" | replace "." "-" "a.b.c"
splitList "," "a,,b" | split "-" "a-b" | join "+" (list 1 "a") | toString 1.5 | toString (list 1 2) | toStrings (list 1 true)
regexMatch "^a.c$" "abc" | regexFind "[0-9]+" "a12b3" | regexFindAll "[0-9]" "1a2b3" 2 | regexFindAll "[0-9]" "1a2" -1
regexReplaceAll "(a)b" "abab" "${1}x" | regexReplaceAllLiteral "a" "aa" "$1" | regexSplit "-" "a-b-c" 2
default "d" "" | default "d" 0 | default "d" "x" | default "d" (list) | empty (dict) | empty "a" | coalesce "" 0 "c" | all 1 "" | any 0 "a" | ternary "y" "n" false
first (list 1 2) | last (list 1 2) | rest (list 1 2 3) | initial (list 1 2 3) | append (list 1) 2 | prepend (list 1) 2 | concat (list 1) (list 2 3)
reverse (list 1 2) | uniq (list 1 2 1) | without (list 1 2 3) 2 | has 2 (list 1 2) | compact (list "" "a" 0) | sortAlpha (list "b" 10 "a") | until 3
dict "a" 1 "b" | get (dict "a" 1) "z" | hasKey (dict "a" 1) "a" | keys (dict "a" 1) | values (dict "a" 1) | pick (dict "a" 1 "b" 2) "a" | omit (dict "a" 1 "b" 2) "a"
pluck "a" (dict "a" 1) (dict "b" 2) (dict "a" 3) | dig "a" "b" "no" (dict "a" (dict "b" 1)) | dig "z" "no" (dict) | deepCopy (dict "a" 1)
merge (dict "a" (dict "x" 1) "e" "") (dict "a" (dict "x" 2 "y" 3) "e" "f") | mergeOverwrite (dict "a" (dict "x" 1 "k" 1)) (dict "a" (dict "x" 2))
atoi "004" | atoi "x" | int "12" | int "010" | int 2.9 | int64 true | float64 "1.5" | add 1 "2" 3 | add1 1 | sub 1 3 | mul 2 3 | div 7 2 | mod 7 2 | max 1 5 2 | min 3 "2"
toJson (dict "a" (list "<" nil)) | toPrettyJson (dict "a" (list 1)) | toRawJson "<" | fromJson "{\"a\":[true]}" | b64enc "é" | b64dec "YQ==" | sha1sum "a" | sha256sum "a"
printf "%s-%03d" "a" 7 | print "a" 1 2 | println 1 | urlquery "a b&" | html "<" | js "'" | index (list 1 2) 1"#;

const RANGES: &str = "1.2.3|=v1.2|1.x|*|~1.2.3|~1.2|~1|^1.2.3|^0.2.3|^0.0.3|^0|^0.0|>1.2|>1.2.3|>=1.2 <2|<=1.2|<1.2.3|!=1.2.3|!=1.x|1.2 - 1.9|>= 1.2.3-0|^1.2.3-beta.1|<1, >0.0.3 OR ^2";
const VERSIONS: &str = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 1.2.0 1.2.3 v1.2.4 1.2.3-beta.2 1.3.0-rc.1 1.3 1.9.9+build 2.0.0";

pub fn sample_calls() -> impl Iterator<Item = &'static str> {
    EXPRESSIONS.lines().flat_map(|line| line.split(" | "))
}

fn version_comparisons() -> Vec<String> {
    let mut calls = Vec::new();
    for range in RANGES.split('|') {
        let range = range.replace("OR", "||");
        for version in VERSIONS.split(' ') {
            calls.push(format!("semverCompare {range:?} {version:?}"));
        }
    }
    calls
}

/// Has Helm render a template, and returns what is under the key `answer`.
fn helms_answer(template: &str, values: &Value) -> Value {
    let chart = tree(&[("Chart.yaml", CHART), ("templates/t.yaml", template), ("given.yaml", &to_yaml(values))]);
    let output = Command::new("helm")
        .args(["template", ".", "--values=given.yaml"])
        .current_dir(chart.path())
        .output()
        .expect("helm is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    single("", &output.stdout, &Limits::default()).unwrap().value["answer"].take()
}

#[test]
fn every_function_gives_helms_answer() {
    let calls: Vec<_> = sample_calls().map(str::to_owned).chain(version_comparisons()).collect();
    let lines: Vec<_> = calls.iter().map(|call| format!("- {{{{ toJson (toJson ({call})) }}}}\n")).collect();
    let answers = helms_answer(&format!("answer:\n{}", lines.concat()), &json!({}));
    let renderer = Renderer::new(&json!({}));
    let mut differences = Vec::new();
    for (call, theirs) in calls.iter().zip(answers.as_array().unwrap()) {
        let ours = renderer.render(&format!("${{ toJson ({call}) }}"));
        if ours.as_deref().ok() != theirs.as_str() {
            differences.push(format!("{call}: we give {ours:?}, and Helm gives {theirs}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");

    for (name, _) in sprig::functions() {
        let is_called = calls.iter().any(|call| call.contains(&format!("{name} ")));
        assert!(is_called || name == "fail", "no sample calls {name}");
    }
}

#[test]
fn what_we_write_reads_back_in_helm() {
    let values = json!({"list": awkward_strings(), "map": awkward_map()});
    let encoded = helms_answer("answer: {{ pick .Values \"list\" \"map\" | toJson | b64enc }}", &values);
    let json = BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&json).unwrap(), values);
}

fn fill_in(values: Value, preprocess: bool) -> Result<Value, String> {
    let cluster = ClusterFacts {
        name: "eu".into(),
        labels: from_json(json!({"flag": "yes", "zone": "004", "count": "3", "x.cattle.io/y": "hidden"})),
        values: from_json(json!({"hosts": ["a", "b"]})),
        ..ClusterFacts::default()
    };
    let values: Values = from_json(values);
    let filled = values.for_cluster(&cluster.context(), preprocess).map_err(|failure| failure.message)?;
    Ok(filled.values.into())
}

fn with_templates(values: Value) -> Result<Value, String> {
    let preprocess = true;
    fill_in(values, preprocess)
}

fn without_templates(values: Value) -> Result<Value, String> {
    let preprocess = false;
    fill_in(values, preprocess)
}

#[test]
fn output_is_typed_as_in_fleet() {
    let values = json!({
        "values": {
            "number": "${ .ClusterLabels.count }",
            "flag": "${ .ClusterLabels.flag | quote }",
            "zone": "${ quote .ClusterLabels.zone }",
            "list": "${ toJson .ClusterValues.hosts }",
            "text": "a: ${ .ClusterLabels.count }",
            "${ .ClusterName }": [{"old": "global.fleet.clusterLabels.zone"}],
            "absent": "${ index .ClusterLabels \"no-such\" }",
            "hidden": "${ hasKey .ClusterLabels \"x.cattle.io/y\" }",
            "helm": "{{ .Values.x }} ${ `${HOME}` }",
            "loop": {"replaced": true},
        },
        "templateValues": {"loop": "${ range .ClusterValues.hosts }- ${ . }\n${ end }"},
    });
    let expected = json!({
        "number": 3,
        "flag": "yes",
        "zone": "004",
        "list": ["a", "b"],
        "text": "a: 3",
        "eu": [{"old": "004"}],
        "absent": "<no value>",
        "hidden": false,
        "helm": "{{ .Values.x }} ${HOME}",
        "loop": ["a", "b"],
    });
    assert_eq!(with_templates(values), Ok(expected));

    let untouched =
        json!({"values": {"a": "${ x }", "b": "global.fleet.clusterLabels.absent"}, "templateValues": {"c": "1"}});
    assert_eq!(without_templates(untouched), Ok(json!({"a": "${ x }", "b": ""})));
}

#[test]
fn a_template_error_names_its_cause_and_place() {
    for (template, cause) in [
        ("${ .ClusterLabels.absent }", "absent"),
        ("${ toYaml 1 }", "toYaml"),
        ("${ fail \"because\" }", "because"),
        ("${ $s := \"x\" }${ range until 99 }${ $s = print $s $s }${ end }", "larger than 1 MiB"),
        ("${ range until 9999 }${ range until 9999 }${ end }${ end }", "iteration"),
    ] {
        let error = with_templates(json!({"values": {"a": {"b": template}}})).unwrap_err();
        assert_has(&error, &["helm.values.a.b", cause]);
    }
}
