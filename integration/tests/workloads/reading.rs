//! Charts and manifests mean what they mean to Helm, Kustomize and kubectl.

use super::super::support::*;
use super::fixtures::*;

#[test]
fn helmignore_decides_which_files_a_chart_has() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART).write(".helmignore", "templates/debug.yaml\nprod.yaml\n");
    world.repo.write("fleet.yaml", "helm: {valuesFiles: [prod.yaml]}").write("prod.yaml", "stage: prod");
    world.repo.write("files/.profile", "MODE=quiet").write("templates/debug.yaml", settings("debug"));
    world.repo.write("templates/a.yaml", config_map("a", "{{ .Files.Get `files/.profile` }} {{ .Values.stage }}"));
    world.deploy(json!({}));
    assert_eq!(world.value("a"), "MODE=quiet prod");
    assert!(world.value("debug").is_null());
}

#[test]
fn a_sloppy_chart_deploys_with_a_warning() {
    let world = World::new("admin");
    let env = json!([{"name": "MODE", "value": "default"}, {"name": "MODE", "value": "chosen"}]);
    let repeated = with_container(idle_workload("repeated"), "env", env);
    let unknown = with_container(idle_workload("unknown"), "securityContext", json!({"enabled": true}));
    world.repo.write("repeated/Chart.yaml", CHART).write("repeated/templates/web.yaml", repeated);
    world.repo.write("unknown/Chart.yaml", CHART).write("unknown/templates/web.yaml", unknown);
    world.deploy(json!({"paths": ["*"]}));

    let live = world.get("deployments/repeated");
    assert_eq!(list_at(&live, &format!("{CONTAINER}/env")).last().unwrap()["value"], "chosen");
    assert!(world.get("deployments/unknown").pointer(CONTAINER).unwrap()["securityContext"]["enabled"].is_null());
    wait_warning(&world, "app-repeated", &["MODE"]);
    wait_warning(&world, "app-unknown", &["enabled"]);
}

#[test]
fn a_null_means_unset() {
    let world = World::new("admin");
    let _definition = install_crd(&world, &typed_crd(&world, "Widget", &["size", "colour"]));
    let mut custom = widget(&world, "v1");
    custom["spec"] = json!({"size": "1", "colour": null});
    let mut selecting = service("web", json!({}));
    selecting["spec"]["selector"]["track"] = Value::Null;
    let resources = json!({"requests": {"cpu": "10m"}, "limits": {"cpu": null}});
    world.repo.write("custom/w.json", custom).write("selector/web.json", selecting);
    world.repo.write("limit/web.json", with_container(idle_workload("web"), "resources", resources));
    world.deploy(json!({"paths": ["*"]}));

    assert_eq!(live_widget(&world)["spec"], json!({"size": "1"}));
    assert_eq!(world.get("services/web")["spec"]["selector"], json!({"app": "web"}));
    assert!(world.get("deployments/web").pointer(CONTAINER).unwrap()["resources"]["limits"]["cpu"].is_null());
}

#[test]
fn a_kustomize_error_keeps_its_cause_and_shows_no_secret() {
    let world = World::new("admin");
    let manifest = |kind: &str, field: &str| {
        format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: ports}}\n{field}:\n  5432: private-marker\n")
    };
    let render = || run(world.command("towline", &["render"]).arg(&world.repo.directory), "").unwrap_err();
    world.repo.write("kustomization.yaml", "resources: [object.yaml]");
    world.repo.write("object.yaml", manifest("ConfigMap", "data")).commit();
    world.watch("app", json!({}));
    wait_message(&world, APP, &["ports", "unsupported type"]);
    assert_has(&render(), &["ports", "unsupported type"]);

    world.repo.write("object.yaml", manifest("Secret", "stringData"));
    let error = render();
    assert_has(&error, &["ports"]);
    assert!(!error.contains("private-marker"), "{error}");
}

#[test]
fn a_values_schema_may_not_refer_outside_itself() {
    let world = World::new("admin");
    let counting = GitServer::http(world.files.path());
    let file = world.files.path().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    let references = [("file", format!("file://{}", file.display())), ("url", format!("{}/schema.json", counting.url))];
    for (name, reference) in references {
        world.repo.write(&format!("{name}/Chart.yaml"), CHART);
        world.repo.write(&format!("{name}/templates/a.yaml"), settings(name));
        world.repo.write(&format!("{name}/values.schema.json"), json!({"$ref": reference})).commit();
        world.watch(name, json!({"paths": [name]}));
        let message = world.wait_reason(&format!("gitrepos/{name}"), "Ready", "InvalidChart");
        assert_has(&message, &["skipSchemaValidation"]);
        assert!(world.value(name).is_null());
    }
    assert!(counting.knobs().log.is_empty());
}

#[test]
fn block_scalars_equal_those_of_helm_template() {
    let world = World::new("admin");
    let block = |name: &str, text: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  v: {text}")
    };
    let two_documents = format!("{}---\n{}", block("first", "|\n    line\n"), block("second", "|\n    line\n"));
    world.repo.write("Chart.yaml", CHART).write("templates/two.yaml", two_documents);
    world.repo.write("templates/unended.yaml", block("unended", "|\n    line"));
    world.repo.write("templates/folded.yaml", block("folded", ">\n    one\n      deeper\n    two\n"));
    world.deploy(json!({}));

    let rendered = world.helm(&format!("template app {}", world.repo.directory.display()));
    let mut parse = world.command("kubectl", &["create", "--dry-run=client", "--output=json", "--filename=-"]);
    let parsed = run(&mut parse, &rendered).unwrap();
    let objects: Vec<Value> = serde_json::Deserializer::from_str(&parsed).into_iter().map(Result::unwrap).collect();
    assert_eq!(objects.len(), 4);
    for object in &objects {
        assert_eq!(world.value(name_of(object)), object["data"]["v"], "{}", name_of(object));
    }
}
