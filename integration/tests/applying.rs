//! Order, dry runs, immutable fields, namespaces and adoption.

use super::support::*;
use crate::testing::tree;

/// A webhook that nobody serves, so that no ConfigMap can be created in this namespace once it is there.
fn blocking_webhook(namespace: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]});
    let hook = json!({
        "name": "a.towline.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [rule],
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [hook],
    })
}

#[test]
fn namespaces_and_crds_go_first_and_webhooks_last() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    let inner = format!("{}-inner", world.namespace);
    world.repo.write("a.json", blocking_webhook(&inner));
    world.repo.write("b.json", widget(&world, "v1"));
    world.repo.write("c.yaml", config_map("a", "1"));
    world.repo.write("y.json", crd(&world));
    world.repo.write("z.json", namespace(&inner));
    world.repo.write("fleet.yaml", format!("{{defaultNamespace: {inner}, deleteCRDResources: true}}"));
    world.deploy(json!({"targetNamespace": null}));

    let writes = agent.proxy.take_writes();
    let applied: Vec<_> = writes
        .iter()
        .filter(|call| call.path.contains("force=true") && !call.path.contains("dryRun"))
        .map(|call| text_at(&call.body, "/kind"))
        .collect();
    assert_eq!(applied.len(), 5, "all in one sync");
    assert_eq!(applied[2..], ["ConfigMap", "Widget", "ValidatingWebhookConfiguration"], "all in one sync");

    world.delete(APP);
    world.wait_gone(APP);
    world.wait_gone(&format!("namespaces/{inner}"));
}

#[test]
fn an_invalid_object_changes_nothing_in_its_bundle() {
    let world = World::new("admin");
    let fresh = format!("{}-fresh", world.namespace);
    world.repo.write("fleet.yaml", format!("defaultNamespace: {}", world.namespace)).set("a", "1");
    world.deploy(json!({"targetNamespace": null}));

    world.repo.write("a.yaml", config_map("a", "2")).write("ns.json", namespace(&fresh));
    for (patch, cause) in [
        (json!({"spec": {"replicaz": 1}}), "replicaz"),
        (json!({"spec": {"replicas": -1}}), "spec.replicas"),
        (json!({"metadata": {"namespace": fresh}, "spec": {"pausd": true}}), "pausd"),
    ] {
        world.repo.write("web.json", with(healthy_workload("web"), patch)).commit();
        world.wait(APP, |repo| {
            let message = message_of(repo, "Ready");
            condition(repo, "Ready")["reason"] == "Invalid" && message.contains(cause) && message.contains("web.json")
        });
        assert_eq!(world.value("a"), "1");
        assert!(world.get(&format!("namespaces/{fresh}")).is_null());
    }
}

#[test]
fn an_immutable_field_is_an_error_unless_replacement_is_asked_for() {
    let world = World::new("admin");
    world.repo.write("job.json", job("once", "true"));
    world.deploy(json!({}));
    let first = uid(&world.get("jobs/once"));

    world.repo.write("job.json", job("once", "echo again")).commit();
    assert_has(&world.unready("ImmutableField"), &["Job", "towline.dev/replace"]);
    assert_eq!(uid(&world.get("jobs/once")), first);

    let replaceable = json!({"metadata": {"annotations": {"towline.dev/replace": "enabled"}}});
    world.repo.write("job.json", with(job("once", "echo again"), replaceable));
    world.push();
    assert_ne!(uid(&world.get("jobs/once")), first);
}

#[test]
fn failed_writes_and_lost_replies_are_retried_and_lose_nothing() {
    let world = World::new("own");
    let _controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    agent.proxy.inject("PATCH", "/bundledeployments/app/status", 1, Fault::LoseReply);
    agent.proxy.inject("PATCH", "/configmaps/a?", 2, Fault::Fail);
    world.repo.set("a", "1");
    world.deploy(json!({}));

    // The dry run passes. The apply does too, but the agent never hears of it, and so never learns the UID.
    agent.proxy.race("PATCH", "/configmaps/b?", || {});
    agent.proxy.inject("PATCH", "/configmaps/b?", usize::MAX, Fault::LoseReply);
    world.repo.set("b", "1");
    world.wait_value("b", "1");
    world.repo.remove("b.yaml");
    world.push();
    assert!(world.value("b").is_null());
}

#[test]
fn the_namespace_options_work() {
    let world = World::new("admin");
    let name = format!("{}-made", world.namespace);
    let made = world.within(&name);
    let object = format!("namespaces/{name}");
    let options = "{namespace: overruled, namespaceLabels: {a: b, c: d}, namespaceAnnotations: {e: f}}";
    world.repo.write("fleet.yaml", options);
    world.repo.write("a.yaml", config_map("a", "1").replace("name: a", "name: a\n  namespace: elsewhere"));
    world.deploy(json!({"targetNamespace": name, "deleteNamespace": true}));
    assert_eq!(made.value("a"), "1");

    world.patch(&object, json!({"metadata": {"labels": {"theirs": "x"}}}));
    world.repo.write("fleet.yaml", "namespaceLabels: {a: b}");
    world.push();
    let metadata = world.get(&object)["metadata"].take();
    assert_eq!(metadata["labels"], json!({"a": "b", "theirs": "x", "kubernetes.io/metadata.name": name}));
    assert_eq!(metadata["annotations"], Value::Null);

    world.repo.write("ns.json", namespace("other")).commit();
    assert_has(&world.unready("ClusterScopedObject"), &["Namespace other"]);
    world.delete(APP);
    world.wait_gone(&object);
}

#[test]
fn objects_of_kubectl_and_helm_are_adopted_and_lose_the_fields_that_git_lacks() {
    let world = World::new("admin");
    let old = |name: &str| config_map(name, "old") + "  dropped: x\n";
    run(&mut world.command("kubectl", &["apply", "-f", "-"]), &old("client")).unwrap();
    run(&mut world.command("kubectl", &["apply", "--server-side", "-f", "-"]), &old("server")).unwrap();
    let chart = tree(&[("Chart.yaml", CHART), ("templates/a.yaml", &old("helm"))]);
    world.helm(&format!("install old {}", chart.path().display()));
    world.kubectl("annotate configmap client by=hand");
    let names = ["client", "server", "helm"];
    let before = names.map(|name| uid(&world.get(&format!("configmaps/{name}"))));

    for name in names {
        world.repo.set(name, "new");
    }
    world.deploy(json!({}));

    let after = names.map(|name| world.get(&format!("configmaps/{name}")));
    assert_eq!(after.each_ref().map(uid), before);
    assert!(after.iter().all(|object| object["data"] == json!({"v": "new"})), "{after:?}");
    assert_eq!(after[0]["metadata"]["annotations"], json!({"by": "hand"}));
}
