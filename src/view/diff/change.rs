//! The differences between two sets of objects.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::api::ObjectId;
use crate::content::{Masker, SecretValues};
use crate::manifest::{remove_at, to_text, to_yaml};

const MASK: &str = "***";
const BEFORE: &str = "before";
/// After this long, a diff that is right but not the shortest will do.
const SEARCH_LIMIT: Duration = Duration::from_secs(2);

pub type Objects = BTreeMap<ObjectId, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Create,
    Change,
    Delete,
    /// The object leaves git, and stays on the cluster.
    Leave,
    /// A rollback starts this hook or Job.
    Run,
    /// It is deleted and made again, because an immutable field differs.
    Replace,
    /// It would not deploy.
    Refuse,
    /// Whether it changes cannot be told.
    Unknown,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub action: Action,
    pub object: String,
    /// A unified diff of the object's YAML, or else what is known in words.
    pub diff: String,
}

impl Change {
    pub fn in_words(action: Action, object: &ObjectId, words: &str) -> Self {
        let lines = words.lines().map(|line| [" ", line, "\n"].concat());
        Self { action, object: object.to_string(), diff: lines.collect() }
    }
}

/// One cluster's objects, as deployed and as the working copy has them.
#[derive(Default)]
pub struct Comparison {
    pub before: Objects,
    pub after: Objects,
    /// The deployed objects that pruning would not delete.
    pub kept: BTreeSet<ObjectId>,
    /// The hooks and Jobs that would run. Only a rollback lists them.
    pub runs: BTreeSet<ObjectId>,
    /// These may be in an object of any kind.
    pub secrets: SecretValues,
    /// What is known in another way than by comparing two manifests.
    pub verdicts: Vec<Change>,
    /// These say what has been left out of the comparison.
    pub notes: Vec<String>,
}

impl Comparison {
    pub fn changes(&self) -> Vec<Change> {
        let ids: BTreeSet<_> = self.before.keys().chain(self.after.keys()).collect();
        let run = |id: &ObjectId| Change { action: Action::Run, object: id.to_string(), diff: String::new() };
        let masker = self.secrets.masker();
        let masked = |verdict: &Change| Change { diff: masker.mask(&verdict.diff), ..verdict.clone() };
        let differences = ids.into_iter().filter_map(|id| self.change(id, &masker));
        differences.chain(self.runs.iter().map(run)).chain(self.verdicts.iter().map(masked)).collect()
    }

    fn change(&self, id: &ObjectId, masker: &Masker<'_>) -> Option<Change> {
        let before = self.before.get(id);
        let after = self.after.get(id);
        if before == after {
            return None;
        }
        let action = if before.is_none() {
            Action::Create
        } else if after.is_some() {
            Action::Change
        } else if self.kept.contains(id) {
            Action::Leave
        } else {
            Action::Delete
        };
        let diff = if action == Action::Leave { String::new() } else { unified_diff(before, after, masker) };
        Some(Change { action, object: id.to_string(), diff })
    }
}

fn unified_diff(before: Option<&Value>, after: Option<&Value>, masker: &Masker<'_>) -> String {
    let old_text = side_text(BEFORE, before, after, masker);
    let new_text = side_text("after", after, before, masker);
    TextDiff::configure().timeout(SEARCH_LIMIT).diff_lines(&old_text, &new_text).unified_diff().to_string()
}

fn side_text(side: &str, object: Option<&Value>, other_side: Option<&Value>, masker: &Masker<'_>) -> String {
    let Some(mut object) = object.cloned() else { return String::new() };
    if object["kind"] == "Secret" {
        mask_secret(side, &mut object, other_side);
    }
    to_yaml(&without_secrets(side, &object, other_side, masker))
}

fn without_secrets(side: &str, value: &Value, other_side: Option<&Value>, masker: &Masker<'_>) -> Value {
    let inner = |value, other_side| without_secrets(side, value, other_side, masker);
    let text = match value {
        Value::Object(fields) => {
            return fields
                .iter()
                .map(|(key, field)| (masker.mask(key), inner(field, other_side.map(|other| &other[key]))))
                .collect();
        }
        Value::Array(items) => {
            return items
                .iter()
                .enumerate()
                .map(|(index, item)| inner(item, other_side.map(|other| &other[index])))
                .collect();
        }
        leaf => to_text(leaf),
    };
    let mut masked = masker.mask(&text);
    // What a secret replaces may be an earlier one, which no mask knows. It may also stand beside one that is known.
    if let Some(other) = other_side.and_then(|other| masked_if_secret(other, masker))
        && !text.starts_with(MASK)
        && (masked == text || side == BEFORE)
    {
        masked = only_common_lines(&masked, &other);
    }
    if masked == text {
        value.clone()
    } else if other_side.is_some_and(|other| other != value) {
        format!("{masked} ({side})").into()
    } else {
        masked.into()
    }
}

fn masked_if_secret(value: &Value, masker: &Masker<'_>) -> Option<String> {
    let text = value.as_str()?;
    Some(masker.mask(text)).filter(|masked| masked != text)
}

fn only_common_lines(text: &str, other: &str) -> String {
    let common: BTreeSet<_> = other.split('\n').collect();
    let lines: Vec<_> = text.split('\n').map(|line| if common.contains(line) { line } else { MASK }).collect();
    lines.join("\n")
}

/// A Secret shows which keys change, and nothing of what they hold.
fn mask_secret(side: &str, secret: &mut Value, other_side: Option<&Value>) {
    remove_at(secret, "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration");
    for field in ["data", "stringData"] {
        let Some(data) = secret.get_mut(field) else { continue };
        let Some(entries) = data.as_object_mut() else {
            *data = MASK.into();
            continue;
        };
        for (key, value) in entries {
            let differs = other_side.is_some_and(|other| other[field][key] != *value);
            *value = if differs { format!("{MASK} ({side})").into() } else { MASK.into() };
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::assert_has;

    fn id(name: &str) -> ObjectId {
        ObjectId::new("", "ConfigMap", "default", name)
    }

    fn objects(versions: &[(&str, u32)]) -> Objects {
        versions.iter().map(|(name, version)| (id(name), json!({"version": version}))).collect()
    }

    #[test]
    fn each_difference_has_its_action() {
        let comparison = Comparison {
            before: objects(&[("same", 1), ("edited", 1), ("removed", 1), ("kept", 1), ("kept-and-edited", 1)]),
            after: objects(&[("same", 1), ("edited", 2), ("added", 1), ("kept-and-edited", 2)]),
            kept: [id("kept"), id("kept-and-edited")].into(),
            ..Comparison::default()
        };
        let cases = [
            ("same", None),
            ("added", Some(Action::Create)),
            ("edited", Some(Action::Change)),
            ("removed", Some(Action::Delete)),
            ("kept", Some(Action::Leave)),
            ("kept-and-edited", Some(Action::Change)),
        ];
        for (name, expected) in cases {
            assert_eq!(
                comparison.change(&id(name), &comparison.secrets.masker()).map(|change| change.action),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn a_secret_shows_only_which_keys_change() {
        let before = json!({"kind": "Secret", "data": {"same": "hush", "edited": "hush-1"}, "stringData": "hush"});
        let after = json!({"kind": "Secret", "data": {"same": "hush", "edited": "hush-2"}});
        let diff = unified_diff(Some(&before), Some(&after), &SecretValues::default().masker());
        assert_has(&diff, &["*** (before)", "*** (after)"]);
        assert!(!diff.contains("hush"), "{diff}");
    }

    #[test]
    fn a_secret_value_is_masked_in_any_kind() {
        let secrets = SecretValues {
            texts: ["hush-1", "hush-2", "731", "aHVzaA=="].map(str::to_owned).into(),
            has_placeholders: false,
        };
        let object =
            |version| json!({"url": format!("db://hush-{version}@host"), "pin": 731, "hush-1": ["aHVz\naA==\n"]});
        let diff = unified_diff(Some(&object(1)), Some(&object(2)), &secrets.masker());
        assert_has(&diff, &["db://***@host (before)", "db://***@host (after)"]);
        assert!(["hush", "731", "aHVz"].iter().all(|secret| !diff.contains(secret)), "{diff}");
    }

    #[test]
    fn an_earlier_secret_is_hidden_though_no_mask_knows_it() {
        let secrets =
            SecretValues { texts: ["appuser", "hush-new"].map(str::to_owned).into(), has_placeholders: false };
        for pattern in ["PASSWORD", "db://appuser:PASSWORD@host", "port: 1\nuser: appuser\npassword: PASSWORD\n"] {
            let object = |password| json!({"text": pattern.replace("PASSWORD", password)});
            let diff = unified_diff(Some(&object("hush-old")), Some(&object("hush-new")), &secrets.masker());
            assert_has(&diff, &["(before)", "(after)"]);
            assert!(!diff.contains("hush"), "{diff}");
        }
    }
}
