//! A user's rule for the health of some kinds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::json::is_default;
use super::object_id::ObjectId;

pub const MAX_EXPRESSION_LENGTH: usize = 4096;

/// A rule for the health of some objects, in CEL. An object's top-level fields are the variables.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    /// The objects' API version. Only its group counts.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 317))]
    pub api_version: String,
    /// Their kind. Default: every kind of the group.
    #[schemars(length(max = 63))]
    pub kind: String,
    /// True while an object is on its way. It is asked first.
    #[schemars(length(max = MAX_EXPRESSION_LENGTH))]
    pub in_progress: String,
    /// True when an object has failed, and waiting will not mend it. It is asked second.
    #[schemars(length(max = MAX_EXPRESSION_LENGTH))]
    pub failed: String,
    /// True when an object is healthy. If none of the three is true, the object is on its way.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = MAX_EXPRESSION_LENGTH))]
    pub current: String,
}

impl HealthCheck {
    /// The rule for an object. One that names the kind beats one for the group, and a later one beats an earlier.
    pub fn find<'a>(checks: &'a [Self], id: &ObjectId) -> Option<&'a Self> {
        let last_for = |kind: &str| checks.iter().rfind(|check| check.group() == id.group && check.kind == kind);
        last_for(&id.kind).or_else(|| last_for(""))
    }

    fn group(&self) -> &str {
        match self.api_version.split_once('/') {
            Some((group, _version)) => group,
            // No version has a dot, so this is a group that was written without one.
            None if self.api_version.contains('.') => &self.api_version,
            None => "",
        }
    }

    /// The expressions that are given, each after the name of its field.
    pub fn expressions(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [("inProgress", &*self.in_progress), ("failed", &*self.failed), ("current", &*self.current)];
        all.into_iter().filter(|(field, expression)| *field == "current" || !expression.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_the_most_particular_rules_counts() {
        let rules = [("a.io/v1", "X"), ("a.io/v9", "X"), ("a.io/v1", ""), ("b.io", "X"), ("v1", "Pod")];
        let checks = rules.map(|(api_version, kind)| HealthCheck {
            api_version: api_version.into(),
            kind: kind.into(),
            ..HealthCheck::default()
        });
        let cases = [
            ("a.io", "X", Some(1)),
            ("a.io", "Y", Some(2)),
            ("b.io", "X", Some(3)),
            ("", "Pod", Some(4)),
            ("", "X", None),
        ];
        for (group, kind, expected) in cases {
            let found = HealthCheck::find(&checks, &ObjectId::new(group, kind, "", ""));
            assert_eq!(found, expected.map(|position| &checks[position]), "{group} {kind}");
        }
    }
}
