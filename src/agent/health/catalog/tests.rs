use std::collections::BTreeMap;
use std::fmt::Write;

use super::*;
use crate::api::Labels;
use crate::manifest::text_at;

/// Every sample as a whole object, after the state that it is meant to show.
fn samples() -> Vec<(String, Value)> {
    let kinds = single("samples.yaml", include_bytes!("samples.yaml"), &Limits::default()).unwrap().value;
    let mut samples = Vec::new();
    for kind in list_at(&kinds, "") {
        for sample in list_at(kind, "/samples") {
            let mut object =
                json!({"apiVersion": kind["apiVersion"], "kind": kind["kind"], "metadata": {"generation": 1}});
            json_patch::merge(&mut object, sample);
            samples.push((text_at(sample, "/is").to_owned(), object));
        }
    }
    samples
}

fn state_of(object: &Value) -> &'static str {
    let subject = Subject::new(object, &[]);
    match Rule::find(&subject).unwrap_or_else(|| panic!("no rule is for {object}")).judge(&subject) {
        None | Some(Health::Current) => "healthy",
        Some(Health::InProgress(_)) => "progressing",
        Some(Health::Degraded(_)) => "degraded",
        Some(Health::Failed(_)) => "failed",
    }
}

#[test]
fn each_sample_is_in_the_state_that_it_shows() {
    let mut wrong = samples();
    wrong.retain(|(state, object)| state_of(object) != state);
    assert!(wrong.is_empty(), "{}", json!(wrong));
}

#[test]
fn each_rule_has_a_sample_of_each_of_its_states() {
    let samples = samples();
    for rule in RULES.iter() {
        let is_its_own =
            |object: &Value| Rule::find(&Subject::new(object, &[])).is_some_and(|found| std::ptr::eq(found, rule));
        let states = [
            ("healthy", &rule.at_rest),
            ("healthy", &rule.current),
            ("progressing", &rule.current),
            ("degraded", &rule.degraded),
            ("failed", &rule.failed),
        ];
        for (state, expression) in states.into_iter().filter(|(_, expression)| !expression.source.is_empty()) {
            Predicate::compile(&expression.source).unwrap();
            let has_sample = samples.iter().any(|(shown, object)| shown == state && is_its_own(object));
            assert!(has_sample, "{:?} {:?} lacks a sample that is {state}", rule.groups, rule.kinds);
        }
    }
}

#[test]
fn a_status_of_an_earlier_generation_is_no_evidence() {
    for (_, mut object) in samples() {
        json_patch::merge(&mut object, &json!({"metadata": {"generation": 8}, "status": {"observedGeneration": 7}}));
        let subject = Subject::new(&object, &[]);
        let health = Rule::find(&subject).unwrap().judge(&subject);
        assert!(matches!(health, None | Some(Health::InProgress(_))), "{object}");
    }
}

#[test]
fn hiding_a_condition_that_a_rule_asks_for_turns_the_rule_off() {
    let status = json!({"conditions": [{"type": "Ready", "status": "False"}, {"type": "Other", "status": "False"}]});
    let object = json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "status": status});
    for (hidden, has_rule) in [("Ready", false), ("Other", true)] {
        let ignored = [Labels::from([("type".into(), hidden.into())])];
        assert_eq!(Rule::find(&Subject::new(&object, &ignored)).is_some(), has_rule);
    }
}

/// The rows of the manual's table, one for each project.
fn table() -> String {
    let mut projects = BTreeMap::<_, [Vec<String>; 2]>::new();
    for rule in RULES.iter() {
        let [judged, at_rest] = projects.entry(rule.project.to_lowercase()).or_default();
        let groups: Vec<_> = rule.groups.iter().map(|group| format!("`{group}`")).collect();
        let kinds =
            if rule.kinds.is_empty() { format!("the rest of {}", groups.join(", ")) } else { rule.kinds.join(", ") };
        if rule.at_rest.source == "true" { at_rest } else { judged }.push(kinds);
    }
    let mut table = String::from("| Project | Judged by their status | Always healthy |\n|---|---|---|\n");
    for (key, [judged, at_rest]) in projects {
        let name = &RULES.iter().find(|rule| rule.project.to_lowercase() == key).unwrap().project;
        writeln!(table, "| {name} | {} | {} |", judged.join(", "), at_rest.join(", ")).unwrap();
    }
    table
}

#[test]
fn the_list_of_kinds_in_the_manual_is_current() {
    let manual = include_str!("../../../../docs/health.md");
    let (before_the_table, _) = manual.split_once("| Project |").unwrap();
    crate::testing::assert_generated("docs/health.md", &format!("{before_the_table}{}", table()));
}
