//! Puts into words the parts of a status that a rule looks at.

use serde_json::Value;

use super::subject::quote;
use crate::api::text::clip;
use crate::manifest::{list_at, text_at};

const MAX_PARTS: usize = 3;
const MAX_PART_BYTES: usize = 300;
/// Controllers explain a phase in fields of these names.
const EXPLANATIONS: [&str; 2] = ["message", "phaseReason"];

/// `rule` is the text of all of a rule's expressions.
pub fn summarize(object: &Value, rule: &str) -> String {
    let status = &object["status"];
    let mut parts = Vec::new();
    collect_fields(status, "status", rule, &mut parts);
    let mut conditions = named_conditions(status, rule);
    conditions.sort_by_key(|condition| (condition["status"] == "True", text_at(condition, "/message").is_empty()));
    parts.extend(conditions.into_iter().map(quote));
    if parts.is_empty() {
        let has_status = status.as_object().is_some_and(|fields| !fields.is_empty());
        return if has_status { "its status does not show it to be healthy" } else { "it has no status yet" }.into();
    }
    parts.dedup();
    parts.iter().take(MAX_PARTS).map(|part| clip(part, MAX_PART_BYTES)).collect::<Vec<_>>().join("; ")
}

/// The conditions, anywhere in a status, whose type the rule has as a string.
pub fn named_conditions<'a>(status: &'a Value, rule: &str) -> Vec<&'a Value> {
    let inner = status.as_object().into_iter().flat_map(|fields| fields.values()).chain(list_at(status, ""));
    let own = list_at(status, "/conditions").iter().filter(|condition| names_condition(rule, condition));
    own.chain(inner.flat_map(|value| named_conditions(value, rule))).collect()
}

pub fn names_condition(rule: &str, condition: &Value) -> bool {
    rule.split(['\'', '"']).any(|piece| condition["type"] == piece)
}

fn collect_fields(value: &Value, path: &str, rule: &str, parts: &mut Vec<String>) {
    let is_named = |name: &str| rule.split(|character: char| !character.is_alphanumeric()).any(|word| word == name);
    let fields = || value.as_object().into_iter().flatten();
    let named = fields().filter(|(name, _)| is_named(name) && !EXPLANATIONS.contains(&name.as_str()));
    let explanations = fields().filter(|(name, _)| EXPLANATIONS.contains(&name.as_str()));
    for (name, field) in named.chain(explanations) {
        let path = format!("{path}.{name}");
        match field {
            Value::Object(_) => collect_fields(field, &path, rule, parts),
            Value::String(text) => parts.push(format!("{path} is {text}")),
            Value::Bool(_) | Value::Number(_) => parts.push(format!("{path} is {field}")),
            Value::Array(_) | Value::Null => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_rule_looks_at_is_quoted() {
        let refused =
            json!({"type": "Accepted", "status": "False", "reason": "NoParent", "message": "no such gateway"});
        let idle = json!({"type": "Active", "status": "False"});
        let cases = [
            (json!(null), "it has no status yet"),
            (json!({"other": 1, "conditions": [idle]}), "its status does not show it to be healthy"),
            (
                json!({"phase": "Degraded", "message": "aborted", "token": "t"}),
                "status.phase is Degraded; status.message is aborted",
            ),
            (json!({"parents": [{"conditions": [idle, refused]}]}), "Accepted is False NoParent: no such gateway"),
        ];
        for (status, expected) in cases {
            assert_eq!(
                summarize(&json!({"status": status}), "status.phase == 'x' || c.type == \"Accepted\""),
                expected
            );
        }
    }
}
