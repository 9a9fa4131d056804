//! What is deleted, and above all what is not.

use super::support::*;

fn annotated(name: &str, annotations: Value) -> Value {
    let metadata = json!({"name": name, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": "1"}})
}

#[test]
fn an_object_keeps_its_uid_wherever_it_moves() {
    let world = World::new("admin");
    world.repo.write("a/moving.yaml", config_map("moving", "0"));
    world.repo.write("a/x.yaml", config_map("x", "1"));
    world.repo.write("b/w.yaml", config_map("w", "1"));
    world.repo.write("h/Chart.yaml", CHART);
    world.repo.write("h/fleet.yaml", "helm: {releaseName: kept}");
    world.repo.write("h/templates/z.yaml", config_map("z", "1"));
    world.deploy(json!({"paths": ["*"]}));
    let uids = || ["moving", "x", "w", "z"].map(|name| uid(&world.get(&format!("configmaps/{name}"))));
    let before = uids();

    let moves = [
        ("a/moving.yaml b", "b/moving.yaml"),
        ("b renamed", "renamed/moving.yaml"),
        ("renamed/moving.yaml h/templates", "h/templates/moving.yaml"),
        ("h chart", "chart/templates/moving.yaml"),
        ("chart/templates/moving.yaml a", "a/moving.yaml"),
    ];
    for (number, (step, path)) in (1..).zip(moves) {
        world.repo.git(&format!("mv {step}"));
        world.repo.write(path, config_map("moving", &number.to_string()));
        world.push();
        assert_eq!(uids(), before, "after {step}");
        assert_eq!(world.value("moving"), number.to_string(), "after {step}");
    }
    assert!(world.get("configmaps/moving")["metadata"]["annotations"].is_null());
    assert_eq!(world.helm("list --short"), "kept\n");

    world.repo.write("chart/fleet.yaml", "helm: {releaseName: other}");
    world.push();
    assert_eq!(uids(), before);
    assert_eq!(world.helm("list --short"), "other\n");
    assert_eq!(world.names("bundledeployments"), ["app-a", "app-chart", "app-renamed"]);
}

#[test]
fn nothing_is_pruned_until_every_bundle_has_been_applied() {
    let world = World::new("admin");
    world.repo.write("a/x.yaml", config_map("x", "1"));
    world.repo.write("a/gone.yaml", config_map("gone", "1"));
    world.repo.write("c/z.yaml", config_map("z", "1"));
    world.repo.set("b/w", "1");
    world.deploy(json!({"paths": ["*"]}));

    world.repo.remove("a/gone.yaml").remove("c").write("a/x.yaml", config_map("x", "2"));
    world.repo.write("b/bad.json", with(healthy_workload("web"), json!({"spec": {"replicas": -1}}))).commit();
    world.unready("Invalid");
    world.wait_value("x", "2");
    world.server.await_polls(2);
    assert_eq!(world.value("gone"), "1");
    assert_eq!(world.value("z"), "1");

    world.repo.remove("b/bad.json");
    world.push();
    assert_eq!(world.value("gone"), Value::Null);
    assert_eq!(world.value("z"), Value::Null);
}

#[test]
fn marked_replaced_and_foreign_objects_stay() {
    for is_chart in [false, true] {
        let world = World::new("admin");
        let path = |name: &str| format!("a/templates/{name}.json");
        if is_chart {
            world.repo.write("a/Chart.yaml", CHART);
        }
        world.repo.write(&path("marked"), annotated("marked", json!({"towline.dev/prune": "disabled"})));
        world.repo.write(&path("helms"), annotated("helms", json!({"helm.sh/resource-policy": "keep"})));
        for name in ["marked-live", "remade", "plain"] {
            world.repo.write(&path(name), annotated(name, json!({})));
        }
        world.deploy(json!({"paths": ["a"]}));

        world.kubectl("annotate configmap marked-live helm.sh/resource-policy=keep");
        let mut copy = world.get("configmaps/remade");
        world.delete("configmaps/remade");
        copy["metadata"] =
            json!({"labels": copy["metadata"]["labels"], "annotations": copy["metadata"]["annotations"]});
        world.create("configmaps", "remade", copy.clone());
        world.create("configmaps", "look-alike", copy);

        world.delete(APP);
        world.wait_gone(APP);
        assert_eq!(
            world.names("configmaps"),
            ["helms", "kube-root-ca.crt", "look-alike", "marked", "marked-live", "remade"],
            "chart: {is_chart}"
        );
    }
}

#[test]
fn a_new_api_version_prunes_nothing_and_a_crd_stays_unless_asked() {
    let world = World::new("admin");
    let definition = format!("customresourcedefinitions/{}", name_of(&crd(&world)));
    let widget_uid =
        || world.kubectl(&format!("get widgets.{}.test w --output jsonpath={{.metadata.uid}}", world.namespace));
    world.repo.write("crd/crd.json", crd(&world));
    world.repo.write("use/w.json", widget(&world, "v1"));
    world.repo.write("use/fleet.yaml", format!("defaultNamespace: {}", world.namespace));
    world.deploy(json!({"targetNamespace": null, "paths": ["*"]}));
    let before = widget_uid();

    world.repo.write("use/w.json", widget(&world, "v2")).remove("crd");
    world.push();
    assert_eq!(widget_uid(), before);
    assert!(world.get(&definition).is_object());

    world.repo.write("crd/crd.json", crd(&world)).write("crd/fleet.yaml", "deleteCRDResources: true");
    world.push();
    world.delete(APP);
    world.wait_gone(APP);
    world.wait_gone(&definition);
}

#[test]
fn equal_objects_are_shared_and_otherwise_the_first_keeps_it() {
    let world = World::new("admin");
    world.repo.set("first/a", "1");
    world.repo.set("second/a", "1");
    let commit = world.deploy(json!({"paths": ["first"]}));
    world.watch("later", json!({"paths": ["second"], "correctDrift": {"enabled": true}}));
    world.deployed_by("later", &commit);
    let before = uid(&world.get("configmaps/a"));

    let commit = world.repo.set("first/a", "2");
    world.deployed(&commit);
    let conflict = world.wait_reason("gitrepos/later", "Ready", "OwnershipConflict");
    assert_has(&conflict, &["bundle app-first of GitRepo", "/app", "later-second"]);
    assert_eq!(world.value("a"), "2");

    world.delete(APP);
    world.wait_value("a", "1");
    assert_eq!(uid(&world.get("configmaps/a")), before);
    world.delete("gitrepos/later");
    world.wait_gone("configmaps/a");
}

#[test]
fn what_a_chart_shared_loses_helms_marks_at_its_next_change() {
    let world = World::new("admin");
    let metadata = || world.get("configmaps/a")["metadata"].clone();
    world.repo.set("plain/a", "1");
    world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/a.yaml", config_map("a", "1"));
    let commit = world.deploy(json!({"paths": ["plain"]}));
    let before = uid(&world.get("configmaps/a"));
    world.watch("later", json!({"paths": ["chart"]}));
    world.deployed_by("later", &commit);
    assert_eq!(metadata()["annotations"]["meta.helm.sh/release-name"], "later-chart");

    world.delete("gitrepos/later");
    world.wait_gone("gitrepos/later");
    world.deployed(&world.repo.set("plain/a", "2"));
    assert_eq!(metadata()["annotations"], Value::Null);
    assert_eq!(metadata()["labels"], Value::Null);
    assert_eq!(uid(&world.get("configmaps/a")), before);
}

#[test]
fn a_namespace_stays_while_anyone_claims_it_or_keeps_things_in_it() {
    let world = World::new("admin");
    let name = format!("{}-shared", world.namespace);
    let is_there = || world.get(&format!("namespaces/{name}"))["status"]["phase"] == "Active";
    let commit = world.repo.write("ns.json", namespace(&name)).commit();
    let add = |repo: &str| {
        world.watch(repo, json!({"targetNamespace": null}));
        world.deployed_by(repo, &commit);
    };
    let remove = |repo: &str| {
        world.delete(&format!("gitrepos/{repo}"));
        world.wait_gone(&format!("gitrepos/{repo}"));
    };

    add("one");
    add("two");
    remove("one");
    assert!(is_there());

    world.within(&name).create("configmaps", "by-hand", json!({}));
    remove("two");
    assert!(is_there());

    world.within(&name).delete("configmaps/by-hand");
    add("three");
    remove("three");
    assert!(!is_there());
}

#[test]
fn a_lost_or_corrupt_content_deletes_nothing_and_is_rebuilt() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    let commit = world.deploy(json!({"correctDrift": {"enabled": true}}));
    let content = world.list("contents").remove(0);
    let before = uid(&world.get("configmaps/a"));
    let name = name_of(&content);
    let object = format!("contents/{name}");

    world.server.fail(Some(503));
    world.unready("RemoteUnreachable");
    world.delete(&object);
    world.server.fail(None);
    world.wait(&object, Value::is_object);
    world.deployed(&commit);

    world.server.knobs().hold_pods = true;
    world.delete(&object);
    let corruption = json!({"metadata": {"resourceVersion": null, "uid": null}, "spec": {"data": "AAAA"}});
    world.create("contents", name, with(content.clone(), corruption));
    world.patch("configmaps/a", json!({"data": {"v": "drifted"}}));
    world.server.knobs().hold_pods = false;
    world.wait_value("a", "1");
    assert_eq!(uid(&world.get("configmaps/a")), before);
    assert_eq!(world.get(&object)["spec"], content["spec"]);
}

#[test]
fn deleting_the_whole_namespace_does_not_hang() {
    let world = World::new("tenant");
    let elsewhere = World::new("tenant");
    for place in [&world, &elsewhere] {
        grant(place, "edit", &world, "default");
    }
    world.repo.write("a/Chart.yaml", CHART);
    world.repo.write("a/templates/a.yaml", config_map("a", "1"));
    world.repo.write("a/fleet.yaml", format!("namespace: {}", world.namespace));
    world.repo.write("b/fleet.yaml", format!("namespace: {}", elsewhere.namespace)).set("b/b", "1");
    world.deploy(json!({"targetNamespace": null}));

    elsewhere.delete("rolebindings/default");
    world.delete(&format!("namespaces/{}", world.namespace));
    // Nothing of ours may hold it. When it then goes is up to the namespace controller, which other tests keep busy.
    world.wait_gone(APP);
    until("no BundleDeployment is left", || world.list("bundledeployments").is_empty());
    assert_eq!(elsewhere.value("b"), "1", "what the account may no longer delete is left");
}

#[test]
fn a_removal_that_is_called_off_deploys_again() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    world.repo.set("a", "1");
    let commit = world.deploy(json!({}));

    // The hub never hears that the removal is complete, so the same BundleDeployment is used again.
    controller.proxy.hold_watches(Some("/bundledeployments"));
    world.edit(json!({"targets": [{"clusterName": "elsewhere"}]}));
    let removed = world.wait("bundledeployments/app", |deployment| deployment["status"]["removed"] == true);

    world.edit(json!({"targets": null}));
    world.wait("bundledeployments/app", |deployment| deployment["spec"]["removal"].is_null());
    controller.proxy.hold_watches(None);
    world.deployed(&commit);
    assert_eq!(world.value("a"), "1");
    assert_eq!(uid(&world.get("bundledeployments/app")), uid(&removed));
}

#[test]
fn a_failed_atomic_install_leaves_what_it_took_over() {
    let world = World::new("admin");
    world.repo.set("templates/data", "1");
    world.deploy(json!({}));
    let before = uid(&world.get("configmaps/data"));

    world.repo.write("Chart.yaml", CHART).write("fleet.yaml", "helm: {atomic: true, timeoutSeconds: 2}");
    world.repo.write("templates/web.json", unhealthy_workload("web")).commit();
    assert_has(&world.unready("ReleaseFailed"), &["uninstalled"]);
    assert_eq!(uid(&world.get("configmaps/data")), before);

    world.repo.remove("templates/web.json");
    world.push();

    world.delete(APP);
    world.wait_gone("configmaps/data");
}

#[test]
fn a_kept_bundle_keeps_its_namespace_from_a_sibling_that_would_delete_it() {
    let world = World::new("admin");
    let name = format!("{}-both", world.namespace);
    world.repo.write("db/fleet.yaml", "keepResources: true").set("db/data", "1");
    world.repo.set("web/a", "1");
    world.deploy(json!({"targetNamespace": name, "deleteNamespace": true, "paths": ["*"]}));
    world.delete(APP);
    world.wait_gone(APP);
    assert_eq!(world.get(&format!("namespaces/{name}"))["status"]["phase"], "Active");
    assert_eq!(world.within(&name).value("data"), "1");
    assert_eq!(world.within(&name).value("a"), Value::Null);
}

#[test]
fn an_object_can_move_into_a_dependency_and_keeps_a_keep_that_it_gains() {
    let world = World::new("admin");
    world.repo.write("web/Chart.yaml", CHART);
    world.repo.write("web/fleet.yaml", "dependsOn: [{name: app-base}]");
    world.repo.set("web/templates/moving", "0");
    world.repo.write("web/templates/a.yaml", config_map("a", "1")).set("base/b", "1");
    world.deploy(json!({"paths": ["*"]}));
    let before = uid(&world.get("configmaps/moving"));

    let keep = json!({"helm.sh/resource-policy": "keep"});
    world.repo.remove("web/templates/moving.yaml").write("base/moving.json", annotated("moving", keep.clone()));
    world.push();
    let after = world.get("configmaps/moving");
    assert_eq!(uid(&after), before);
    assert_eq!(after["metadata"]["annotations"], keep);
}

#[test]
fn bundles_that_depend_on_each_other_leave_and_take_their_namespace_along() {
    let world = World::new("admin");
    let name = format!("{}-both", world.namespace);
    world.repo.write("web/fleet.yaml", "dependsOn: [{name: app-db}]").set("web/a", "1");
    world.repo.set("db/data", "1");
    world.deploy(json!({"targetNamespace": name, "deleteNamespace": true, "paths": ["*"]}));
    world.delete(APP);
    world.wait_gone(APP);
    assert_ne!(world.get(&format!("namespaces/{name}"))["status"]["phase"], "Active");
}
