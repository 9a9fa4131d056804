//! Health, `dependsOn` and drift.

use std::time::Instant;

use super::support::*;

/// A later write to any object has a higher number.
fn resource_version(world: &World, object: &str) -> u64 {
    text_at(&world.get(object), "/metadata/resourceVersion").parse().unwrap()
}

/// A Job that ends when the test creates the ConfigMap that it mounts, which has the same name.
fn gated_job(name: &str) -> Value {
    let mut gated = job(name, "true");
    let pod = &mut gated["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "gate", "configMap": {"name": name}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "gate", "mountPath": "/gate"}]);
    gated
}

#[test]
fn health_names_the_object_and_follows_it_with_no_commit() {
    let world = World::new("admin");
    let commit = world.repo.write("web.json", unhealthy_workload("web")).commit();
    world.watch("app", json!({}));
    world.wait(APP, |repo| message_of(repo, "Ready").contains("its readiness probe is failing"));
    assert!(world.get(APP)["status"]["deployedCommit"] != commit);

    world.repo.write("web.json", healthy_workload("web"));
    let commit = world.push();

    world.create("resourcequotas", "none", json!({"spec": {"hard": {"pods": "0"}}}));
    world.kubectl("delete pods --selector app=web --wait=false");
    assert_has(&world.unready("NotHealthy"), &["Deployment"]);
    world.delete("resourcequotas/none");
    world.deployed(&commit);
}

#[test]
fn a_custom_resource_is_judged_by_its_conditions_unless_they_are_ignored() {
    let world = World::new("admin");
    let options = json!({"defaultNamespace": world.namespace, "deleteCRDResources": true});
    world.repo.write("crd.json", crd(&world)).write("w.json", widget(&world, "v1")).write("fleet.yaml", &options);
    world.deploy(json!({"targetNamespace": null}));

    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Sulking"}]}});
    let widgets = format!("widgets.{}.test", world.namespace);
    world.kubectl(&format!("patch {widgets} w --subresource status --type merge --patch {status}"));
    assert_has(&world.unready("NotHealthy"), &["Widget", "Sulking"]);

    world.repo.write("fleet.yaml", with(options, json!({"ignore": {"conditions": [{"reason": "Sulking"}]}})));
    world.push();
}

#[test]
fn a_dependant_waits_for_the_job_of_the_current_revision() {
    let world = World::new("admin");
    world.repo.write("db/fleet.yaml", "labels: {tier: data}");
    world.repo.write("empty/fleet.yaml", "");
    world.repo.write("empty/README.md", "");
    world.repo.write("web/fleet.yaml", "dependsOn: [{selector: {matchLabels: {tier: data}}}, {name: app-empty}]");
    world.watch("app", json!({}));

    for (name, before) in [("first", Value::Null), ("second", json!("first"))] {
        let commit = world.repo.write("db/job.json", gated_job(name)).set("web/a", name);
        world.wait(&format!("jobs/{name}"), Value::is_object);
        world.wait("bundles/app-web", |bundle| {
            message_of(bundle, "Ready") == "waits for bundle app-db, which is NotReady"
        });
        assert_eq!(world.value("a"), before);

        world.create("configmaps", name, json!({}));
        world.deployed(&commit);
        let gate_opened = resource_version(&world, &format!("configmaps/{name}"));
        assert!(resource_version(&world, "configmaps/a") > gate_opened);
    }
}

#[test]
fn dependencies_cross_gitrepos_take_other_states_and_report_cycles() {
    let world = World::new("admin");
    world.repo.write("base/web.json", unhealthy_workload("web"));
    world.repo.write("top/fleet.yaml", "dependsOn: [{name: other-base, acceptedStates: [NotReady]}]");
    let commit = world.repo.set("top/a", "1");
    world.watch("app", json!({"paths": ["top"]}));
    assert_has(&world.unready("WaitingForDependency"), &["other-base, which is not deployed"]);
    world.watch("other", json!({"paths": ["base"]}));
    world.deployed(&commit);

    world.repo.write("top/fleet.yaml", "dependsOn: [{name: other-base}]");
    world.repo.write("base/fleet.yaml", "dependsOn: [{name: app-top}]");
    world.repo.write("base/b.yaml", config_map("b", "1"));
    world.repo.set("top/a", "2");
    assert_has(&world.unready("DependencyCycle"), &["app-top -> other-base -> app-top"]);
}

#[test]
fn a_finished_job_that_its_ttl_removed_is_neither_missing_nor_run_again() {
    let world = World::new("admin");
    let short_lived = with(job("once", "true"), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    world.repo.write("job.json", short_lived).set("a", "1");
    world.deploy(json!({"correctDrift": {"enabled": true}}));
    world.wait_gone("jobs/once");

    let commit = world.repo.set("a", "2");
    world.deployed(&commit);
    assert_eq!(world.list("events?fieldSelector=involvedObject.name=once,reason=SuccessfulCreate").len(), 1);
}

#[test]
fn drift_is_reported_by_field_and_mended_on_request() {
    for is_chart in [false, true] {
        let world = World::new("admin");
        if is_chart {
            world.repo.write("Chart.yaml", CHART);
        }
        let mut web = healthy_workload("web");
        web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": 0.5}});
        web["spec"]["template"]["spec"]["hostNetwork"] = json!(false);
        let secret = secret_manifest("s", json!({"password": "git-marker"}));
        world.repo.write("templates/web.json", web);
        world.repo.write("templates/s.json", secret);
        world.repo.write("templates/a.yaml", config_map("a", "1"));
        let commit = world.deploy(json!({}));

        world.kubectl("annotate deployment web someone=else");
        world.secret("s", json!({"password": "live-marker"}));
        let message = world.unready("Drifted");
        assert!(message.ends_with("/s differs in data.password"), "{message}");
        world.delete("configmaps/a");
        world.wait("bundledeployments/app", |deployment| list_at(deployment, "/status/problems").len() == 2);

        world.edit(json!({"correctDrift": {"enabled": true}}));
        world.deployed(&commit);
        assert_eq!(world.value("a"), "1");
        assert_eq!(world.get("secrets/s")["data"]["password"], "Z2l0LW1hcmtlcg==");
        let revisions = world.list("secrets?labelSelector=owner=helm");
        assert_eq!(revisions.len(), usize::from(is_chart), "correcting adds no revision");
    }
}

#[test]
fn a_release_that_someone_else_changed_is_drift() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART).write("templates/a.yaml", config_map("a", "1"));
    let commit = world.deploy(json!({}));

    world.helm("uninstall app");
    world.unready("Drifted");

    world.edit(json!({"correctDrift": {"enabled": true}}));
    world.deployed(&commit);
    assert_eq!(world.value("a"), "1");
    assert_eq!(world.helm("list --short"), "app\n");
}

#[test]
fn correction_backs_off_when_something_fights_back() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    world.deploy(json!({"correctDrift": {"enabled": true}}));

    let start = Instant::now();
    for _ in 0..3 {
        world.patch("configmaps/a", json!({"data": {"v": "mine"}}));
        world.wait_value("a", "1");
    }
    // The second and third corrections wait at least 1.5 s and 3 s. A slow machine only adds to that.
    assert!(start.elapsed().as_millis() >= 4500);
}

#[test]
fn an_autoscaler_keeps_its_replicas_and_compare_patches_hide_the_rest() {
    let world = World::new("admin");
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3},
    });
    world.repo.write("scaler.json", scaler);
    let patches = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "jsonPointers": ["/data/v"]},
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "b", "operations": [{"op": "remove", "path": "/data"}]},
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "^c$", "operations": [{"op": "ignore"}]},
    ]);
    world.repo.write("web.json", healthy_workload("web"));
    world.repo.write("fleet.yaml", json!({"diff": {"comparePatches": patches}}));
    for name in ["a", "b", "c"] {
        world.repo.set(name, "1");
    }
    world.deploy(json!({"correctDrift": {"enabled": true}}));

    let scaled = world.wait("deployments/web", |web| web["spec"]["replicas"] == 2);
    for name in ["a", "b"] {
        world.patch(&format!("configmaps/{name}"), json!({"data": {"v": "mine"}}));
    }
    world.delete("configmaps/c");

    world.server.await_polls(2);
    world.repo.write("web.json", with(healthy_workload("web"), json!({"spec": {"minReadySeconds": 1}})));
    world.push();
    let web = world.get("deployments/web");
    let generation = |object: &Value| object["metadata"]["generation"].as_i64().unwrap();
    assert_eq!(web["spec"]["replicas"], 2);
    assert_eq!(generation(&web), generation(&scaled) + 1);
    assert_eq!(["a", "b", "c"].map(|name| world.value(name)), [json!("mine"), json!("mine"), Value::Null]);
}

#[test]
fn an_edited_job_is_refused_with_the_field_that_differs() {
    let world = World::new("admin");
    world.repo.write("job.json", job("migrate", "true"));
    world.deploy(json!({}));

    world.repo.write("job.json", job("migrate", "echo changed")).commit();
    let message = world.unready("ImmutableField");
    assert!(message.ends_with("differs in spec.template.spec.containers[0].command[2]"), "{message}");
}
