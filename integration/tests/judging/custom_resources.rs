//! Custom resources are judged by the user's rule, the built-in one, or their `Ready` column.

use crate::integration::support::*;
use crate::integration::workloads::fixtures::*;

/// Installs a CRD of any shape, and returns an object `w` of its kind.
fn install_kind(world: &World, group: &str, kind: &str) -> (Cleanup, Value) {
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({"group": group, "names": {"kind": kind, "plural": plural}});
    let definition = with(crd(world), json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec}));
    let object = with(widget(world, "v1"), json!({"apiVersion": format!("{group}/v1"), "kind": kind}));
    (install_crd(world, &definition), object)
}

/// Writes the status of the object `w`, as its controller would.
fn set_status(world: &World, definition: &Cleanup, status: Value) {
    let resource = definition.object.split_once('/').unwrap().1;
    let patch = json!({"status": status}).to_string();
    let arguments = ["patch", resource, "w", "--subresource=status", "--type=merge", "--patch", &patch];
    eventually(|| run(&mut world.command("kubectl", &arguments), ""));
}

fn ready(status: &str, generation: u64) -> Value {
    json!({"type": "Ready", "status": status, "reason": "Because", "observedGeneration": generation})
}

#[test]
fn a_certificate_is_healthy_only_once_its_controller_says_so_of_this_generation() {
    let world = World::new("admin");
    let (definition, certificate) = install_kind(&world, "cert-manager.io", "Certificate");
    let commit = world.repo.write("w.json", &certificate).commit();
    world.watch("app", json!({}));
    assert_has(&world.unready("NotHealthy"), &["Certificate", "no status yet"]);
    set_status(&world, &definition, json!({"conditions": [ready("True", 1)]}));
    world.deployed(&commit);

    let commit = world.repo.write("w.json", with(certificate, json!({"spec": {"replicas": 2}}))).commit();
    world.unready("NotHealthy");
    let given_up = json!({"type": "Issuing", "status": "False", "message": "the order is invalid"});
    set_status(&world, &definition, json!({"conditions": [ready("False", 2), given_up]}));
    assert_has(&world.unready("HealthFailed"), &["the order is invalid"]);
    assert_eq!(world.get("bundles/app")["status"]["failed"], true);
    set_status(&world, &definition, json!({"conditions": [ready("True", 2)]}));
    world.deployed(&commit);
}

#[test]
fn a_failure_that_usually_passes_is_not_rolled_back() {
    let world = World::new("admin");
    let (definition, secret) = install_kind(&world, "external-secrets.io", "ExternalSecret");
    let (_monitors, monitor) = install_kind(&world, "monitoring.coreos.com", "ServiceMonitor");
    world.repo.write("monitor.json", monitor);
    world.deploy(json!({"autoRollback": {}}));

    let commit = world.repo.write("w.json", secret).commit();
    set_status(&world, &definition, json!({"conditions": [ready("False", 1)]}));
    world.unready("HealthFailed");
    world.server.await_polls(3);
    set_status(&world, &definition, json!({"conditions": [ready("True", 1)]}));
    world.deployed(&commit);
}

#[test]
fn a_kind_that_prints_its_ready_condition_needs_one_even_for_a_tenant() {
    let world = World::new("tenant");
    let mut definition = crd(&world);
    let column =
        json!({"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"});
    definition["spec"]["versions"][0]["additionalPrinterColumns"] = json!([column]);
    let definition = install_crd(&world, &definition);
    grant(&world, "cluster-admin", &world, "default");
    let commit = world.repo.write("w.json", widget(&world, "v1")).commit();
    world.watch("app", json!({}));
    assert_has(&world.unready("NotHealthy"), &["it is not Ready yet"]);
    set_status(&world, &definition, json!({"conditions": [ready("True", 1)]}));
    world.deployed(&commit);
}

fn rule(world: &World, current: &str) -> Value {
    json!({"apiVersion": format!("{}.test/v9", world.namespace), "current": current})
}

#[test]
fn the_rule_of_a_gitrepo_counts_until_a_fleet_yaml_has_one() {
    let world = World::new("admin");
    let definition = install_crd(&world, &crd(&world));
    let commit = world.repo.write("w.json", widget(&world, "v1")).commit();
    let own = with(rule(&world, "status.up == spec.replicas"), json!({"failed": "status.phase == 'Broken'"}));
    world.watch("app", json!({"healthChecks": [own]}));
    assert_has(&world.unready("NotHealthy"), &["status is not there yet"]);
    set_status(&world, &definition, json!({"phase": "Running", "up": 1}));
    world.deployed(&commit);
    set_status(&world, &definition, json!({"phase": "Broken"}));
    assert_has(&world.unready("HealthFailed"), &["status.phase is Broken"]);

    let digest = || world.get("bundledeployments/app")["spec"]["digest"].take();
    let before = digest();
    world.repo.write("fleet.yaml", json!({"healthChecks": [rule(&world, "true")]}));
    world.push();
    assert_eq!(digest(), before);
}

#[test]
fn a_rule_that_does_not_compile_stops_the_deploy() {
    let world = World::new("admin");
    world.repo.write("fleet.yaml", "healthChecks:\n- apiVersion: v1\n  current: data.v = '1'\n").set("a", "1");
    world.watch("app", json!({}));
    assert_has(&world.unready("InvalidFleetYAML"), &["fleet.yaml:3", "does not compile"]);

    world.edit(json!({"healthChecks": [rule(&world, "has(")]}));
    let commit = world.repo.remove("fleet.yaml").commit();
    assert_has(&world.unready("InvalidSpec"), &["healthChecks", "does not compile"]);
    assert!(world.value("a").is_null());
    world.edit(json!({"healthChecks": null}));
    world.deployed(&commit);
}

#[test]
fn a_rule_that_wants_too_much_time_or_memory_is_stopped() {
    let endless = "lists.range(9999).all(a, lists.range(9999).all(b, lists.range(9999).all(c, true)))";
    let doubling = format!("size(['0123456789']{}) > 0", ".map(s, s + s + s + s + s + s + s + s)".repeat(12));
    for expression in [endless, &doubling] {
        let world = World::new("admin");
        world.repo.set("a", "1");
        world.watch("app", json!({"healthChecks": [{"apiVersion": "v1", "kind": "ConfigMap", "current": expression}]}));
        assert_has(&world.unready("HealthFailed"), &["past the limit of 2 seconds or 128 MiB"]);
    }
}
