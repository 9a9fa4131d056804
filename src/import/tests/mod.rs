//! What each tool's resources become.

mod argocd;
mod flux;

use serde_json::Value;

use super::{Conversion, NewFiles, Request};
use crate::api::Limits;
use crate::bundle::fleet_yaml::Parser;
use crate::manifest::{Object, documents, single};
use crate::render::conformance::{Schemas, Verdict};

fn yaml(text: &str) -> Value {
    single("", text.as_bytes(), &Limits::default()).unwrap().value
}

fn objects_in(text: &str) -> Vec<Value> {
    documents("", text.as_bytes(), &Limits::default()).unwrap().into_iter().map(|document| document.value).collect()
}

/// Also checks that the result fits Towline's schemas, and that it shows nothing that is marked as secret.
#[track_caller]
fn run(convert: fn(&Request<'_>) -> Conversion, objects: &[Value], new_files: Option<NewFiles>) -> Conversion {
    let conversion = convert(&Request { objects, default_namespace: "tool", scope: None, new_files });
    let mut all_keys: Vec<_> = conversion
        .files
        .iter()
        .filter(|(name, _)| name.ends_with("fleet.yaml"))
        .map(|(_, text)| text.clone())
        .collect();
    for object in &conversion.objects {
        let verdict = Schemas::new(Vec::new()).check(&Object { file: String::new(), value: object.clone() });
        assert!(matches!(&verdict, Verdict::Checked(violations) if violations.is_empty()), "{object}");
        all_keys.extend(object.pointer("/spec/bundles/0/inline").map(Value::to_string));
    }
    for keys in all_keys {
        let keys = keys.replace("{{directory}}", "any");
        let mut warnings = Vec::new();
        let parsed = Parser { limits: &Limits::default(), is_strict: true, warnings: &mut warnings }
            .parse(&[("", keys.as_bytes())]);
        assert!(parsed.is_ok() && warnings.is_empty(), "{keys}: {:?} {warnings:?}", parsed.err());
    }
    let Conversion { objects, files, warnings, steps, .. } = &conversion;
    assert!(!format!("{objects:?}{files:?}{warnings:?}{steps:?}").contains("hush"));
    conversion
}

impl Conversion {
    #[track_caller]
    fn spec_of(&self, name: &str) -> &Value {
        let found =
            self.objects.iter().find(|object| object["kind"] == "GitRepo" && object["metadata"]["name"] == name);
        &found.unwrap_or_else(|| panic!("there is no GitRepo {name}: {:#?}", self.warnings))["spec"]
    }

    #[track_caller]
    fn keys_of(&self, name: &str) -> &Value {
        &self.spec_of(name)["bundles"][0]["inline"]
    }

    fn said(&self) -> String {
        [self.warnings.join("\n"), self.steps.join("\n")].join("\n")
    }

    /// Fails unless the steps have these parts in this order.
    #[track_caller]
    fn assert_steps(&self, parts: &[&str]) {
        let steps = self.steps.join("\n");
        let mut rest = steps.as_str();
        for part in parts {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or too early in:\n{steps}")).1;
        }
    }
}
