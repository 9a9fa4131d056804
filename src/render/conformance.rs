//! Checks objects against the schemas of their kinds, with no cluster. No message quotes a value, which may be a secret.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use json_patch::jsonptr::Pointer;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError, Validator};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::choices::CHOICES;
use super::schema::{BUILT_IN, Schema, defines};
use crate::api::schema::definitions;
use crate::manifest::{Object, drop_nulls, list_at, text_at};

/// Kubernetes's schemas ask for these fields, and its server does without them.
const OPTIONAL_IN_FACT: [&str; 5] = ["apiGroup", "podSelector", "serviceName", "status", "value"];

#[derive(Debug)]
pub struct Violation {
    /// The keys and the positions in lists that lead to the field.
    pub path: Vec<String>,
    pub problem: String,
    pub is_unknown_field: bool,
}

pub enum Verdict {
    Checked(Vec<Violation>),
    /// Only its metadata has been checked.
    NoSchema(Vec<Violation>),
}

pub struct Schemas {
    crds: Vec<Value>,
    /// By API version and kind.
    validators: HashMap<[String; 2], Option<Validator>>,
    of_metadata: Option<Validator>,
}

impl Schemas {
    /// Towline's own CRDs are known too.
    pub fn new(mut crds: Vec<Value>) -> Self {
        crds.extend(definitions());
        let of_metadata = compile(Schema::of::<ObjectMeta>().0);
        Self { crds, validators: HashMap::new(), of_metadata }
    }

    pub fn of(&self, object: &Object) -> Option<Schema> {
        Schema::built_in(object).or_else(|| self.crds.iter().find_map(|crd| Schema::in_crd(crd, object)))
    }

    pub fn check(&mut self, object: &Object) -> Verdict {
        if let Some(violation) = self.unserved(object) {
            return Verdict::Checked(vec![violation]);
        }
        // A null field is unset.
        let mut manifest = object.value.clone();
        drop_nulls(&mut manifest);
        let mut violations = Vec::new();
        for error in self.of_metadata.iter().flat_map(|validator| validator.iter_errors(&manifest["metadata"])) {
            violations.extend(violations_in(&error, &["metadata"]));
        }
        let key = ["/apiVersion", "/kind"].map(|pointer| text_at(&manifest, pointer).to_owned());
        if !self.validators.contains_key(&key) {
            let schema = self.of(object).map(|schema| for_whole_objects(schema.0));
            self.validators.insert(key.clone(), schema.and_then(compile));
        }
        let Some(validator) = &self.validators[&key] else { return Verdict::NoSchema(violations) };
        violations.extend(validator.iter_errors(&manifest).flat_map(|error| violations_in(&error, &[])));
        Verdict::Checked(violations)
    }

    /// Finds a kind or a version that no cluster with these CRDs serves.
    fn unserved(&self, object: &Object) -> Option<Violation> {
        let violation = |field: &str, problem| Violation { path: vec![field.into()], problem, is_unknown_field: false };
        let (group, version) = object.group_version();
        let kind = text_at(&object.value, "/kind");
        let api_version = text_at(&object.value, "/apiVersion");

        let own_crds: Vec<_> = self.crds.iter().filter(|crd| defines(crd, object)).collect();
        let mut versions = own_crds.iter().flat_map(|crd| list_at(crd, "/spec/versions"));
        if !own_crds.is_empty() && !versions.any(|known| known["name"] == version && known["served"] != false) {
            return Some(violation("apiVersion", format!("its CRD does not serve the version {version}")));
        }
        let namesakes: Vec<_> =
            BUILT_IN.iter().filter(|known| known.kind == kind).map(|known| known.api_version).collect();
        let is_kubernetes_own =
            !group.contains('.') || namesakes.iter().any(|known| known.starts_with(&format!("{group}/")));
        if !is_kubernetes_own || namesakes.contains(&api_version) {
            return None;
        }
        Some(match namesakes.last() {
            Some(served) => {
                violation("apiVersion", format!("Kubernetes serves this kind as {served}, not as {api_version}"))
            }
            None => violation("kind", format!("Kubernetes has no kind {kind} in {api_version}")),
        })
    }
}

/// A CRD's schema need not list the fields that every object has. Metadata is checked apart.
fn for_whole_objects(mut schema: Value) -> Value {
    if schema["properties"].is_object() {
        allow_common_fields(&mut schema);
    }
    schema
}

fn allow_common_fields(schema: &mut Value) {
    for field in ["apiVersion", "kind", "metadata"] {
        schema["properties"][field] = json!({});
    }
}

fn compile(mut schema: Value) -> Option<Validator> {
    schema.as_object_mut()?.remove("$schema");
    make_strict(&mut schema, false);
    for (name, definition) in schema.get_mut("$defs").and_then(Value::as_object_mut).into_iter().flatten() {
        make_strict(definition, true);
        add_choices(name, definition);
        // The schemas inside a CRD take many forms that their own schema does not list.
        if name.contains("JSONSchemaProps") {
            *definition = json!({});
        }
    }
    let is_base64 = |text: &str| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok();
    let options = jsonschema::options().with_draft(Draft::Draft4).should_validate_formats(true);
    options.with_format("byte", is_base64).build(&schema).ok()
}

fn add_choices(name: &str, definition: &mut Value) {
    for choice in CHOICES.iter().filter(|choice| choice.definition() == name) {
        let field = &mut definition["properties"][choice.field];
        let text = if field["items"].is_object() { &mut field["items"] } else { field };
        // The API server mostly takes an empty text for the default.
        text["enum"] = [choice.values, &[""]].concat().into();
    }
}

/// Says in JSON Schema what the API server takes a schema to mean.
fn make_strict(schema: &mut Value, is_built_in: bool) {
    if !schema.is_object() {
        return;
    }
    if schema["x-kubernetes-embedded-resource"] == true && schema["properties"].is_object() {
        allow_common_fields(schema);
    }
    let is_needed = |name: &&str| {
        schema["properties"][name]["default"].is_null() && !(is_built_in && OPTIONAL_IN_FACT.contains(name))
    };
    let required: Vec<_> = list_at(schema, "/required").iter().filter_map(Value::as_str).filter(is_needed).collect();
    let mut changes = json!({"required": (!required.is_empty()).then_some(required)});
    if schema["format"] != "byte" {
        changes["format"] = Value::Null;
    }
    if schema["x-kubernetes-int-or-string"] == true {
        changes["type"] = json!(["number", "string"]);
    }
    let takes_any_field = schema["x-kubernetes-preserve-unknown-fields"] == true;
    if schema["properties"].is_object() && schema["additionalProperties"].is_null() && !takes_any_field {
        changes["additionalProperties"] = false.into();
    }
    json_patch::merge(schema, &changes);

    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| make_strict(field, is_built_in));
            }
            ("items" | "additionalProperties", inner) => make_strict(inner, is_built_in),
            _ => {}
        }
    }
}

fn violations_in(error: &ValidationError<'_>, start: &[&str]) -> Vec<Violation> {
    let steps = Pointer::parse(error.instance_path().as_str()).into_iter().flat_map(Pointer::tokens);
    let mut path: Vec<_> = start.iter().map(|step| (*step).to_owned()).collect();
    path.extend(steps.map(|step| step.decoded().into_owned()));
    let problem = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let unknown = |field: &String| Violation {
                path: [path.as_slice(), std::slice::from_ref(field)].concat(),
                problem: "the field is unknown".into(),
                is_unknown_field: true,
            };
            return unexpected.iter().map(unknown).collect();
        }
        ValidationErrorKind::Enum { options } => {
            let allowed = list_at(options, "").iter().filter(|option| *option != "").map(Value::to_string);
            format!("the value is none of {}", allowed.collect::<Vec<_>>().join(", "))
        }
        ValidationErrorKind::Format { .. } => "the value is not base64".into(),
        _ => error.masked_with("the value").to_string(),
    };
    vec![Violation { path, problem, is_unknown_field: false }]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn widget_crd() -> Value {
        let spec = json!({"type": "object", "required": ["size", "colour"], "properties": {
            "size": {"type": "integer", "minimum": 0, "exclusiveMinimum": true},
            "colour": {"type": "string", "enum": ["red"], "default": "red"},
            "port": {"x-kubernetes-int-or-string": true},
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {"type": "string"}}},
        }});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let spec = json!({"group": "example.test", "scope": "Namespaced", "names": names, "versions": versions});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec})
    }

    /// Returns the paths of the fields that are wrong, or `None` if the kind has no schema.
    fn faults(schemas: &mut Schemas, mut value: Value) -> Option<String> {
        json_patch::merge(&mut value["metadata"], &json!({"name": "a"}));
        let Verdict::Checked(violations) = schemas.check(&Object { file: String::new(), value }) else { return None };
        assert!(!format!("{violations:?}").contains("hush"), "{violations:?}");
        Some(violations.iter().map(|violation| violation.path.join(".")).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn an_object_is_judged_as_the_api_server_would() {
        let mut schemas = Schemas::new(vec![widget_crd()]);
        let of = |api_version: &str, kind: &str, field: &str, value: Value| json!({"apiVersion": api_version, "kind": kind, field: value});
        let pod = |container: Value| of("v1", "Pod", "spec", json!({"containers": [container]}));
        let widget = |spec: Value| of("example.test/v1", "Widget", "spec", spec);
        for (object, expected) in [
            (pod(json!({"name": "a", "env": null, "resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}}})), Some("")),
            (pod(json!({"name": "a", "imagePulPolicy": "hush"})), Some("spec.containers.0.imagePulPolicy")),
            (
                pod(json!({"name": "a", "ports": [{"containerPort": "hush"}]})),
                Some("spec.containers.0.ports.0.containerPort"),
            ),
            (pod(json!({"image": "hush"})), Some("spec.containers.0")),
            (pod(json!({"name": "a", "imagePullPolicy": "hush"})), Some("spec.containers.0.imagePullPolicy")),
            (pod(json!({"name": "a", "imagePullPolicy": ""})), Some("")),
            (
                of("v1", "PersistentVolumeClaim", "spec", json!({"accessModes": ["ReadWriteOnce", "hush"]})),
                Some("spec.accessModes.1"),
            ),
            (of("v1", "Secret", "data", json!({"a/b": "hush!", "c": "aHVz\naA=="})), Some("data.a/b")),
            (of("v1", "Service", "metadata", json!({"labels": {"a": 1}})), Some("metadata.labels.a")),
            (
                of("rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef", json!({"kind": "Role", "name": "a"})),
                Some(""),
            ),
            (of("extensions/v1beta1", "Ingress", "spec", json!({})), Some("apiVersion")),
            (of("networking.k8s.io/v1beta1", "Ingress", "spec", json!({})), Some("apiVersion")),
            (of("apps/v1", "Deploymnet", "spec", json!({})), Some("kind")),
            (of("serving.knative.dev/v1", "Service", "spec", json!({})), None),
            (of("towline.dev/v1alpha1", "GitRepo", "spec", json!({"repo": "", "brunch": ""})), Some("spec.brunch")),
            (widget_crd(), Some("")),
            (widget(json!({"size": 1, "port": "http", "free": {"b": 1}})), Some("")),
            (widget(json!({"size": 0})), Some("spec.size")),
            (widget(json!({"size": 1, "colour": "hush"})), Some("spec.colour")),
            (of("example.test/v2", "Widget", "spec", json!({})), Some("apiVersion")),
        ] {
            assert_eq!(faults(&mut schemas, object.clone()).as_deref(), expected, "{object}");
        }
    }

    #[test]
    fn every_built_in_schema_compiles() {
        let mut schemas = Schemas::new(Vec::new());
        for known in BUILT_IN {
            let object = json!({"apiVersion": known.api_version, "kind": known.kind});
            assert!(faults(&mut schemas, object).is_some(), "{}", known.kind);
        }
    }
}
