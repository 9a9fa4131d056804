//! fleet.yaml, customizations and values.

use serde_json::json;

use super::*;
use crate::render::values::Values;

const CHART: (&str, &str) = ("Chart.yaml", crate::testing::CHART);

fn values(found: &ReadCommit, labels: &[(&str, &str)]) -> Value {
    let mut merged = Values::default();
    found
        .fitted(labels)
        .values
        .iter()
        .for_each(|name| merged.merge(Values::from_files(&found.blobs[name].unpack().unwrap()).unwrap()));
    merged.values.into()
}

#[test]
fn what_fleet_forgives_is_forgiven_with_a_warning() {
    let file = "defaultnamespace: one\ndependsOn:\nnamespaceLables: {}\nimageScans: []\ndownstreamResources: []\n\
                helm:\n  releaseName: a\n  releaseName: b\n  valuesFiles:\n  values: {CamelCase: null}\n";
    let found = reading(&[CHART, ("fleet.yaml", file)]);
    let options = found.fitted(&[]).options;
    assert_eq!(
        (options.effective_namespace(), options.helm.release_name.as_str(), values(&found, &[])),
        ("one", "b", json!({"CamelCase": null}))
    );
    let expected = [
        "defaultnamespace is read as defaultNamespace",
        "fleet.yaml:8: the key \"releaseName\" is repeated",
        "the nearest is namespaceLabels",
        "imageScans: Is not",
        "downstreamResources: Is not",
    ];
    assert_has(&found.warnings.join("\n"), &expected);
}

#[test]
fn mistakes_in_fleet_yaml_are_errors() {
    for (file, cause) in [
        ("- a", "the file must be a map"),
        ("name: Not_Valid", "name \"Not_Valid\" must be"),
        ("helm: {releaseName: --post-renderer=x}", "helm.releaseName"),
        ("dependsOn: [{acceptedStates: [Ready]}]", "neither name nor selector"),
        ("dependsOn: [{name: a, acceptedStates: [Fine]}]", "acceptedStates[0] must be one of"),
        ("rolloutStrategy: {maxUnavailable: half}", "neither a whole number nor a percentage"),
        ("helm: {valuesFiles: [absent.yaml]}", "absent.yaml does not exist"),
        ("helm: {chart: absent}", "absent, which does not exist"),
    ] {
        assert_has(&reading(&[("fleet.yaml", file)]).errors(), &[cause]);
    }
}

#[test]
fn customizations_merge_in_both_modes() {
    let file = |mode: &str| {
        format!(
            "targetCustomizationMode: {mode}\nhelm: {{values: {{a: {{x: 1}}, list: [1]}}, valuesFiles: [../base/values.yaml]}}\ntargetCustomizations:\n\
             - {{clusterSelector: null, namespace: never}}\n\
             - {{clusterSelector: {{matchLabels: {{env: prod}}}}, namespaceLabels: {{p: q}}, helm: {{values: {{a: {{z: 2}}, list: [2]}}}}}}\n\
             - {{clusterSelector: {{}}, namespace: all, helm: {{values: {{limits: {{cpu: null}}}}}}}}"
        )
    };
    let read = |mode| {
        reading(&[
            ("app/Chart.yaml", CHART.1),
            ("app/fleet.yaml", &file(mode)),
            ("base/values.yaml", "limits: {cpu: 1}"),
        ])
    };
    let (first, all, prod) = (read("FirstMatch"), read("AllMatches"), [("env", "prod")]);
    let chart = |found: ReadCommit| ReadCommit {
        bundles: found.bundles.into_iter().filter(|bundle| bundle.path == "app").collect(),
        ..found
    };
    let (first, all) = (chart(first), chart(all));
    assert_eq!(values(&first, &prod), json!({"a": {"x": 1, "z": 2}, "list": [2], "limits": {"cpu": 1}}));
    assert_eq!(values(&all, &prod), json!({"a": {"x": 1, "z": 2}, "list": [2], "limits": {"cpu": null}}));
    assert_eq!(
        (first.fitted(&prod).options.effective_namespace(), first.fitted(&[]).options.effective_namespace()),
        ("default", "all")
    );
    assert!(all.fitted(&[]).options.namespace_labels.is_empty());
}

#[test]
fn a_variant_that_no_customization_asks_for_fails_only_the_clusters_that_get_it() {
    let file = "targetCustomizations: [{clusterSelector: {matchLabels: {env: dev}}, kustomize: {dir: dev}}]";
    let found = reading(&[
        ("fleet.yaml", file),
        ("dev/kustomization.yaml", "kind: Kustomization\nresources: [a.yaml]"),
        ("dev/a.yaml", &config_map("a", "1")),
    ]);
    assert_eq!(found.objects(&[("env", "dev")]).len(), 1);
    assert_has(&found.fitted(&[]).content.unwrap_err().message, &["kustomize.dir"]);
}

#[test]
fn a_chart_carries_no_other_clusters_values_and_a_definition_carries_none_at_all() {
    let file = "helm: {values: {a: marker}, valuesFiles: [values.yaml]}\ntargetCustomizations: [{clusterName: p, helm: {valuesFiles: [env/values.yaml]}}]";
    let found = reading(&[CHART, ("fleet.yaml", file), ("values.yaml", "b: 1"), ("env/values.yaml", "c: marker")]);
    assert_eq!(found.payload(&[]).chart.keys().collect::<Vec<_>>(), ["Chart.yaml", "values.yaml"]);
    assert!(!crate::api::to_json(&found.bundles).to_string().contains("marker"));
}

#[test]
fn without_dependency_updates_a_missing_subchart_is_left_out() {
    let chart = "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, repository: 'https://127.0.0.1:1'}]}";
    let found = reading(&[("Chart.yaml", chart), ("fleet.yaml", "helm: {disableDependencyUpdate: true}")]);
    assert_has(&String::from_utf8_lossy(&found.payload(&[]).chart["Chart.yaml"]), &["dependencies: []"]);
    assert_has(&found.warnings[0], &["\"db\" is left out"]);
}

#[test]
fn customizations_that_no_cluster_can_match_together_are_not_mixed() {
    let entries: Vec<_> =
        (0..20).map(|n| json!({"clusterName": format!("c{n}"), "yaml": {"overlays": [format!("o{n}")]}})).collect();
    let file = json!({"targetCustomizationMode": "AllMatches", "targetCustomizations": entries});
    assert_eq!(reading(&[("fleet.yaml", file.to_string())]).bundles[0].definition.as_ref().unwrap().outputs.len(), 21);
}

#[test]
fn a_subcharts_own_dependencies_are_fetched() {
    let api = "{apiVersion: v2, name: api, version: 1.0.0, dependencies: [{name: c, version: 1.0.0, repository: 'file://../../.lib'}]}";
    let found = reading(&[CHART, ("charts/api/Chart.yaml", api), (".lib/Chart.yaml", CHART.1)]);
    assert!(found.payload(&[]).chart.contains_key("charts/api/charts/dependency-0/Chart.yaml"));
}
