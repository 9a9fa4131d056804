//! A commit that deploys on an empty cluster can be reached from whatever came before.

use super::super::support::*;
use super::fixtures::*;

/// A webhook with no server, which guards changes to the ConfigMap `a` in the test's own namespace.
fn dead_webhook(world: &World, failure_policy: &str) -> Value {
    let name = &world.namespace;
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]});
    let webhook = json!({
        "name": "gate.example.test",
        "failurePolicy": failure_policy,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 2,
        "clientConfig": {"service": {"namespace": name, "name": "gate"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "matchConditions": [{"name": "guarded", "expression": "object.metadata.name == 'a'"}],
        "rules": [rule],
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [webhook],
    })
}

/// Deploys the webhook and its ConfigMap, and waits until the webhook takes effect.
fn deploy_dead_webhook(world: &World) -> Cleanup {
    let cleanup = Cleanup::of(world, "validatingwebhookconfigurations", &world.namespace);
    world.repo.write("fleet.yaml", format!("defaultNamespace: {}", world.namespace));
    world.repo.write("templates/gate.yaml", dead_webhook(world, "Fail"));
    world.repo.write("templates/a.yaml", config_map("a", "1"));
    world.deploy(json!({"targetNamespace": null}));
    let change = json!({"data": {"v": "probe"}});
    until("the webhook refuses", || world.send("PATCH", "configmaps/a?dryRun=All", &change).is_err());
    cleanup
}

fn assert_webhook_can_be_mended(world: &World) {
    let webhook = deploy_dead_webhook(world);
    world.repo.write("templates/gate.yaml", dead_webhook(world, "Ignore"));
    world.deployed(&world.repo.set("templates/a", "2"));
    assert_eq!(world.value("a"), "2");
    assert_eq!(world.get(&webhook.object)["webhooks"][0]["failurePolicy"], "Ignore");
}

#[test]
fn a_dead_webhook_can_be_mended() {
    assert_webhook_can_be_mended(&World::new("admin"));
}

#[test]
fn a_dead_webhook_of_a_chart_can_be_mended() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART);
    assert_webhook_can_be_mended(&world);
}

#[test]
fn a_dead_webhook_can_be_removed() {
    let world = World::new("admin");
    let webhook = deploy_dead_webhook(&world);
    world.repo.remove("templates/gate.yaml");
    world.deployed(&world.repo.set("templates/a", "2"));
    assert_eq!(world.value("a"), "2");
    world.wait_gone(&webhook.object);
}

#[test]
fn a_quota_can_be_raised_together_with_what_needs_it() {
    let world = World::new("admin");
    let quota = |services: &str| {
        let spec = json!({"hard": {"services": services}});
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "limit"}, "spec": spec})
    };
    world.repo.write("quota.json", quota("0"));
    world.deploy(json!({}));
    world.wait("resourcequotas/limit", |found| found["status"]["used"]["services"] == "0");

    world.repo.write("quota.json", quota("1")).write("web.json", service("web", json!({})));
    world.push();
    assert_eq!(world.names("services"), ["web"]);
}

#[test]
fn a_deployment_can_change_to_recreate() {
    let world = World::new("admin");
    world.repo.write("web.json", idle_workload("web"));
    world.deploy(json!({}));
    let before = uid(&world.get("deployments/web"));

    world.repo.write("web.json", with(idle_workload("web"), json!({"spec": {"strategy": {"type": "Recreate"}}})));
    world.push();
    let after = world.get("deployments/web");
    assert_eq!(uid(&after), before);
    assert_eq!(after["spec"]["strategy"], json!({"type": "Recreate"}));
}

#[test]
fn a_port_that_was_edited_by_hand_does_not_block_a_commit() {
    let world = World::new("admin");
    world.repo.write("web.json", service("web", json!({})));
    world.deploy(json!({}));
    let patch = json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 8080}]);
    world.kubectl(&format!("patch service web --type json --patch {patch}"));
    world.unready("Drifted");

    world.repo.write("web.json", service("web", json!({"selector": {"app": "shop"}})));
    world.push();
    let web = world.get("services/web");
    assert_eq!(list_at(&web, "/spec/ports").len(), 1);
    assert_eq!(web["spec"]["ports"][0]["port"], 80);
    assert_eq!(web["spec"]["selector"], json!({"app": "shop"}));
}

#[test]
fn a_node_port_can_move_to_another_service() {
    let world = World::new("admin");
    world.repo.write("service.json", service("web", json!({"type": "NodePort"})));
    world.deploy(json!({}));
    let port = world.get("services/web")["spec"]["ports"][0]["nodePort"].take();
    let pinned = json!({"type": "NodePort", "ports": [{"name": "http", "port": 80, "nodePort": port}]});
    world.repo.write("service.json", service("web", pinned.clone()));
    world.push();

    world.repo.write("service.json", service("shop", pinned));
    world.push();
    assert_eq!(world.names("services"), ["shop"]);
    assert_eq!(world.get("services/shop")["spec"]["ports"][0]["nodePort"], port);
}

#[test]
fn a_service_that_stops_being_headless_is_reported_and_replaced_on_request() {
    let world = World::new("admin");
    world.repo.write("web.json", service("web", json!({"clusterIP": "None"})));
    world.deploy(json!({}));

    let commit = world.repo.write("web.json", service("web", json!({}))).commit();
    assert_has(&world.unready("ImmutableField"), &["clusterIP", "towline.dev/replace"]);
    world.edit(json!({"correctDrift": {"enabled": true, "force": true}, "forceSyncGeneration": 1}));
    world.deployed(&commit);
    world.wait("services/web", |web| web.is_object() && web["spec"]["clusterIP"] != "None");
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_ready() {
    let world = World::new("admin");
    let class = json!({"provisioner": "none.example.test", "volumeBindingMode": "WaitForFirstConsumer"});
    world.create("storageclasses", &world.namespace, class);
    let _class = Cleanup::of(&world, "storageclasses", &world.namespace);
    world.repo.write("claim.json", claim("data", &world.namespace));
    world.deploy(json!({}));
    assert_eq!(world.get("persistentvolumeclaims/data")["status"]["phase"], "Pending");
}

#[test]
fn a_bundle_whose_inventory_would_outgrow_etcd_can_change_its_namespace() {
    const OBJECTS: usize = 2250;
    let world = World::new("admin");
    let elsewhere = World::new("admin");
    let manifests: Vec<_> = (0..OBJECTS).map(|number| config_map(&format!("n{number:0>245}"), "1")).collect();
    world.repo.write("all.yaml", manifests.join("---\n"));
    let commit = world.deploy(json!({}));

    world.edit(json!({"targetNamespace": elsewhere.namespace}));
    world.deployed(&commit);
    let count = |kube: &Kube| kube.names("configmaps").iter().filter(|name| name.starts_with('n')).count();
    assert_eq!([count(&world), count(&elsewhere)], [0, OBJECTS]);
}

#[test]
fn two_services_can_swap_their_node_ports() {
    let world = World::new("admin");
    let with_port = |name, port: &Value| {
        service(name, json!({"type": "NodePort", "ports": [{"name": "http", "port": 80, "nodePort": port}]}))
    };
    let port_of = |name: &str| world.get(&format!("services/{name}"))["spec"]["ports"][0]["nodePort"].take();
    world.repo.write("a.json", with_port("a", &Value::Null)).write("b.json", with_port("b", &Value::Null));
    world.deploy(json!({}));
    let before = ["a", "b"].map(port_of);

    world.repo.write("a.json", with_port("a", &before[1])).write("b.json", with_port("b", &before[0]));
    world.push();
    assert_eq!(["b", "a"].map(port_of), before);
}
