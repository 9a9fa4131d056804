//! Judges an object by a user's rule, as Flux does. Only the sandbox calls this.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::evidence::UNSEEN;
use super::subject::{Health, Subject};
use super::summary::{named_conditions, summarize};
use crate::api::HealthCheck;
use crate::render::cel::{Predicate, Undecided, Variables};

/// Flux's recipes read `conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')`.
static RECIPE: LazyLock<Regex> = LazyLock::new(|| {
    let arguments = r"(?:[^()]|\([^()]*\))*";
    let pattern = format!(r"(?<filter>conditions\s*\.filter\({arguments}\))\s*\.all\((?<test>{arguments})\)");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Returns what is wrong with the first expression that does not compile.
pub fn compile_error(rules: &[HealthCheck]) -> Option<String> {
    rules.iter().find_map(|rule| {
        rule.expressions().find_map(|(field, source)| {
            let error = Predicate::compile(source).err()?;
            let subject = format!("{} {}", rule.api_version, rule.kind);
            Some(format!("healthChecks: {field} of the rule for {} does not compile: {error}", subject.trim()))
        })
    })
}

pub fn judge(rule: &HealthCheck, object: &Value) -> Health {
    let subject = Subject::new(object, &[]);
    let text: String = rule.expressions().map(|(_, source)| source).collect();
    let conditions = named_conditions(&object["status"], &text);
    if !conditions.is_empty() && conditions.iter().all(|condition| subject.is_outdated(condition)) {
        return Health::in_progress(UNSEEN);
    }
    let mut evidence = object.clone();
    if let Some(status) = evidence.get_mut("status") {
        subject.drop_outdated_conditions(status);
    }
    let variables = Variables::of(&evidence);
    let why = summarize(&evidence, &text);
    for (field, source) in rule.expressions() {
        let answer = Predicate::compile(&needing_evidence(field, source))
            .map_err(Undecided::Faulty)
            .and_then(|compiled| variables.test(&compiled));
        match answer {
            Ok(false) => {}
            Ok(true) if field == "inProgress" => return Health::InProgress(why),
            Ok(true) if field == "failed" => return Health::Failed(why),
            Ok(true) => return Health::Current,
            Err(missing @ Undecided::Missing(_)) => {
                return Health::InProgress(format!("its health rule waits: {missing}"));
            }
            Err(Undecided::Faulty(fault)) => {
                return Health::Degraded(format!("{field} of its health rule cannot be evaluated: {fault}"));
            }
        }
    }
    Health::InProgress(why)
}

/// A recipe is true before there is such a condition, so `exists` takes the place of its `all`.
/// One that says that nothing is wrong is left alone, because such a condition may never come.
fn needing_evidence<'a>(field: &str, source: &'a str) -> Cow<'a, str> {
    RECIPE.replace_all(source, |recipe: &Captures<'_>| {
        let test = &recipe["test"];
        let needs_condition = !test.contains('!') && (field != "current" || test.contains("True"));
        if needs_condition { format!("{}.exists({test})", &recipe["filter"]) } else { recipe[0].to_owned() }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    fn state(rule: &Value, status: &Value) -> &'static str {
        let mut object = json!({"metadata": {"generation": 2}});
        json_patch::merge(&mut object, &json!({"status": status}));
        let mut whole = json!({"apiVersion": "a.io/v1"});
        json_patch::merge(&mut whole, rule);
        match judge(&from_json(whole), &object) {
            Health::Current => "healthy",
            Health::InProgress(_) => "progressing",
            Health::Degraded(_) => "degraded",
            Health::Failed(_) => "failed",
        }
    }

    #[test]
    fn the_first_true_expression_decides_and_a_missing_field_means_not_yet() {
        let rule = json!({"inProgress": "status.n > 2", "failed": "status.n > 1", "current": "status.n > 0"});
        let cases = [
            (json!({"n": 3}), "progressing"),
            (json!({"n": 2}), "failed"),
            (json!({"n": 1}), "healthy"),
            (json!({"n": 0}), "progressing"),
            (json!({}), "progressing"),
            (json!(null), "progressing"),
            (json!({"n": "one"}), "degraded"),
        ];
        for (status, expected) in cases {
            assert_eq!(state(&rule, &status), expected, "{status}");
        }
    }

    #[test]
    fn a_recipe_of_flux_needs_its_condition_at_this_generation() {
        let recipe = |status| format!("status.conditions.filter(e, e.type == 'Ready').all(e, e.status == '{status}')");
        let rule = json!({"failed": recipe("False"), "current": recipe("True")});
        let cases = [
            (json!([{"type": "Ready", "status": "True"}]), "healthy"),
            (json!([{"type": "Ready", "status": "False", "observedGeneration": 2}]), "failed"),
            (json!([{"type": "Ready", "status": "False", "observedGeneration": 1}]), "progressing"),
            (json!([{"type": "Ready", "status": "True", "observedGeneration": 1}]), "progressing"),
            (json!([{"type": "Other", "status": "True"}]), "progressing"),
            (json!([]), "progressing"),
        ];
        for (conditions, expected) in cases {
            let status = json!({"conditions": conditions});
            assert_eq!(state(&rule, &status), expected, "{status}");
        }
        assert_eq!(state(&json!({"current": recipe("True")}), &json!({"conditions": []})), "progressing");
    }

    #[test]
    fn each_recipe_of_an_expression_needs_its_own_condition() {
        let recipe =
            |kind, test| format!("status.conditions\n  .filter(e, e.type == '{kind}')\n  .all(e, e.status {test})");
        let parts = [recipe("Ready", "== 'True'"), recipe("Synced", "== 'True'"), recipe("Stalled", "!= 'True'")];
        let rule = json!({"current": parts.join(" && ")});
        let synced = json!({"type": "Synced", "status": "True"});
        let ready_at = |generation| json!({"type": "Ready", "status": "True", "observedGeneration": generation});
        assert_eq!(state(&rule, &json!({"conditions": [synced]})), "progressing");
        assert_eq!(state(&rule, &json!({"conditions": [synced, ready_at(1)]})), "progressing");
        assert_eq!(state(&rule, &json!({"conditions": [synced, ready_at(2)]})), "healthy");
    }

    #[test]
    fn a_recipe_for_a_condition_that_comes_only_with_trouble_does_not_hold_health_back() {
        let recipe =
            |kind, status| format!("status.conditions.filter(e, e.type == '{kind}').all(e, e.status == '{status}')");
        let rule = json!({"inProgress": recipe("Issuing", "True"), "current": recipe("Ready", "True")});
        assert_eq!(state(&rule, &json!({"conditions": [{"type": "Ready", "status": "True"}]})), "healthy");
    }
}
