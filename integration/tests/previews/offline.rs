//! `render` and `validate`, as a pipeline runs them.

use super::super::workloads::fixtures::{idle_workload, with_container};
use super::*;
use crate::manifest::to_yaml_stream;
use crate::render::choices::CHOICES;

#[test]
fn render_names_the_bundles_that_it_leaves_out() {
    let world = World::new("own");
    world.repo.write("prod/fleet.yaml", "overrideTargets: [{clusterSelector: {matchLabels: {env: prod}}}]");
    world.repo.write("prod/a.yaml", idle_workload("only-prod")).write("all/a.yaml", idle_workload("everywhere"));

    preview(&world, "render . --path prod").expect(1, &["repo-prod", "no bundle goes to this cluster"]);
    preview(&world, "render . --path *").expect(0, &["name: everywhere", "repo-prod"]);
    preview(&world, "render . --path prod --cluster-label env=prod --target-namespace shop")
        .expect(0, &["name: only-prod", "namespace: shop"]);

    world.repo.write("all/fleet.yaml", "kustomise: {dir: overlays/prod}");
    preview(&world, "render . --path all").expect(0, &["kustomise"]);
    preview(&world, "render . --path all --strict").expect(1, &["kustomise"]);
}

#[test]
fn render_takes_a_gitrepo_and_a_group_and_warns_of_clashes_and_dependencies() {
    let world = World::new("own");
    world.repo.write("a/web.yaml", idle_workload("web")).write("b/web.yaml", healthy_workload("web"));
    world.repo.write("b/fleet.yaml", "dependsOn: [{name: nope}]\noverrideTargets: [{clusterGroup: edge}]");
    let repo = scratch_file(
        "{apiVersion: towline.dev/v1alpha1, kind: GitRepo, metadata: {name: shop}, spec: {repo: x, paths: [a, b]}}",
    );

    let line = format!("render . -f {} --cluster-group edge --strict", repo.display());
    preview(&world, &line).expect(1, &["nope", "Deployment", "shop-a", "shop-b"]);
}

#[test]
fn a_chart_sees_the_version_and_the_apis_that_it_is_told() {
    let world = World::new("own");
    let seen = "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `db.example.com/v1` }}";
    world.repo.write("Chart.yaml", CHART).write("templates/seen.yaml", config_map("seen", seen));

    preview(&world, "render . --kube-version 1.29.0").expect(0, &["29 false"]);
    preview(&world, "render . --kube-version 1.30.0 --api-versions a.test/v1,db.example.com/v1")
        .expect(0, &["30 true"]);
}

#[test]
fn validate_reports_every_finding_with_its_place_in_each_format() {
    let world = World::new("own");
    let misspelt = with_container(idle_workload("web"), "imagePulPolicy", "Always".into());
    world.repo.write("web/web.yaml", to_yaml_stream(&[misspelt]));
    world.repo.write("web/fleet.yaml", "defaultNamespace: shop\ndependsOn: [{name: nope}]\n");
    world.repo.write("db/login.yaml", secret_manifest("login", json!({"password": "marker"})));

    let printed = preview(&world, "validate .");
    printed.expect(1, &["web/web.yaml:", "imagePulPolicy", "web/fleet.yaml:2: ", "db/login.yaml:1: warning"]);
    assert!(!printed.text.contains("marker"));
    preview(&world, "validate . -o github").expect(1, &["::error file=web/web.yaml,line="]);
    preview(&world, "validate . -o json").expect(1, &["\"file\": \"web/web.yaml\"", "\"level\": \"error\""]);
    let repo = scratch_file(
        "{apiVersion: towline.dev/v1alpha1, kind: GitRepo, metadata: {name: a}, spec: {repo: x, path: db}}",
    );
    preview(&world, &format!("validate . -f {}", repo.display())).expect(1, &["spec.path: the field is unknown"]);
    let repo = scratch_file("{apiVersion: towline.dev/v1alpha1, kind: Gitrepo, metadata: {name: a}, spec: {repo: x}}");
    preview(&world, &format!("validate . -f {}", repo.display())).expect(1, &["kind: Towline has no such kind"]);
    preview(&world, "validate . --path db").expect(0, &["errors: 0, warnings: 1"]);
    preview(&world, "validate . --path db --strict").expect(1, &["errors: 0, warnings: 1"]);
}

#[test]
fn validate_allows_the_values_that_the_api_server_lists() {
    let kube = Kube::admin("default");
    let mut definitions = json!({});
    for group in ["api/v1", "apis/apps/v1", "apis/batch/v1", "apis/networking.k8s.io/v1"] {
        let document: Value = serde_json::from_str(&kube.kubectl(&format!("get --raw /openapi/v3/{group}"))).unwrap();
        json_patch::merge(&mut definitions, &document["components"]["schemas"]);
    }
    for choice in CHOICES {
        let field = &definitions[choice.definition()]["properties"][choice.field];
        let mut listed = list_at(field.get("items").unwrap_or(field), "/enum").to_vec();
        listed.retain(|value| value != "");
        assert_eq!(listed, choice.values, "{} {}", choice.holder, choice.field);
    }
}
