//! The CustomResourceDefinitions. This is the only user of serde_yaml, which suits only YAML that we author.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{Bundle, BundleDeployment, Cluster, ClusterGroup, Content, GitRepo, Policy, Snapshot, to_json};

/// Every definition, as JSON.
pub fn definitions() -> Vec<Value> {
    let all = [
        GitRepo::crd(),
        Snapshot::crd(),
        Content::crd(),
        Bundle::crd(),
        BundleDeployment::crd(),
        Cluster::crd(),
        ClusterGroup::crd(),
        Policy::crd(),
    ];
    all.iter().map(|definition| finish(to_json(definition))).collect()
}

fn finish(mut definition: Value) -> Value {
    definition["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let properties = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    if let Some(status) = properties.get_mut("status").filter(|status| !status["properties"]["conditions"].is_null()) {
        // Without this, kstatus takes an object that no controller has seen for a healthy one.
        status["default"] = json!({"observedGeneration": -1});
        let conditions = &mut status["properties"]["conditions"];
        conditions["x-kubernetes-list-type"] = json!("map");
        conditions["x-kubernetes-list-map-keys"] = json!(["type"]);
    }
    definition
}

pub fn to_yaml(definition: &Value) -> String {
    serde_yaml::to_string(definition).expect("JSON is YAML")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_generated;

    #[test]
    fn crds_is_current() {
        for definition in definitions() {
            let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
            // The chart needs copies: a link would not survive a checkout on Windows.
            for directory in ["crds", "charts/towline/files/crds"] {
                assert_generated(&format!("{directory}/{plural}.yaml"), &to_yaml(&definition));
            }
        }
    }

    fn rows(path: &str, schema: &Value, depth: usize, out: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let (path, inner) = (format!("{path}{name}"), field.get("items").unwrap_or(field));
            let kind = field["type"].as_str().unwrap_or("integer or string");
            out.push(format!(
                "| `{path}` | {kind} | {} |",
                field["description"].as_str().unwrap().replace('\n', " ").replace('|', "\\|")
            ));
            if depth > 1 && name != "conditions" {
                rows(&format!("{path}{}.", if kind == "array" { "[]" } else { "" }), inner, depth - 1, out);
            }
        }
    }

    #[test]
    fn resource_reference_is_current() {
        let mut lines = vec![
            "# Resources\n\nGenerated from the Rust types by `make generate`. `kubectl explain` goes deeper."
                .to_owned(),
        ];
        for definition in definitions() {
            let (names, schema) =
                (&definition["spec"]["names"], &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
            let [kind, short, about] =
                [&names["kind"], &names["shortNames"][0], &schema["description"]].map(|text| text.as_str().unwrap());
            lines.push(format!(
                "\n## {kind}\n\n{about} Short name: `{short}`.\n\n| Field | Type | Meaning |\n|---|---|---|"
            ));
            rows(
                "spec.",
                &schema["properties"]["spec"],
                if about.contains("Towline writes it") { 1 } else { 2 },
                &mut lines,
            );
            rows("status.", &schema["properties"]["status"], 1, &mut lines);
        }
        assert_generated("docs/resources.md", &(lines.join("\n") + "\n"));
    }

    #[test]
    fn every_field_has_a_description() {
        fn check(path: &str, schema: &Value) {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(field["description"].is_string(), "{path}.{name} has no description");
                check(&format!("{path}.{name}"), field.get("items").unwrap_or(field));
            }
        }
        for definition in definitions() {
            let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            check(definition["metadata"]["name"].as_str().unwrap(), schema);
        }
    }
}
