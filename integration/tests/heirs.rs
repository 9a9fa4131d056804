//! An object is handed over to a bundle that never gets to apply it. That bundle still prunes it.

use super::support::*;
use super::workloads::fixtures::{annotated, claim, create_volume, helm_hook, idle_workload, service, wait_warning};

const SERVICE: &str = "services/web";
const CLAIM: &str = "persistentvolumeclaims/data";
const HEIR: &str = "bundledeployments/heir-second";
const STUCK: &str = "bundledeployments/stuck-stuck-data";

fn failing_hook(name: &str) -> Value {
    helm_hook(name, "pre-install,pre-upgrade", "false")
}

fn wait_for_claims_entry(world: &World, deployment: &str, holds: impl Fn(&Value) -> bool) {
    world.wait(deployment, |deployment| {
        let entries = list_at(deployment, "/status/inventory/entries");
        entries.iter().any(|entry| entry["kind"] == "PersistentVolumeClaim" && holds(entry))
    });
}

fn delete_both_and_expect_the_claim_to_stay(world: &World, other: &str) {
    for repo in [APP, other] {
        world.delete(repo);
        world.wait_gone(repo);
    }
    assert_eq!(world.get(CLAIM)["status"]["phase"], "Bound");
    assert!(world.get(CLAIM)["metadata"]["deletionTimestamp"].is_null());
}

/// A chart of the GitRepo `app` has the Service first. That of `heir` wants it otherwise, and has an invalid object too.
fn contest(world: &World) {
    for chart in ["first", "second"] {
        world.repo.write(&format!("{chart}/Chart.yaml"), CHART);
        world.repo.write(&format!("{chart}/templates/stays.yaml"), config_map(chart, "1"));
        world.repo.write(&format!("{chart}/templates/web.yaml"), service("web", json!({"selector": {"app": chart}})));
    }
    world.repo.write("second/templates/invalid.yaml", service("invalid", json!({"type": "None of them"})));
    world.deploy(json!({"paths": ["first"]}));
    world.watch("heir", json!({"paths": ["second"]}));
    world.wait_reason("gitrepos/heir", "Ready", "OwnershipConflict");
}

fn drop_from_one_and_then_the_other(world: &World) {
    let before = uid(&world.get(SERVICE));
    world.repo.remove("first/templates/web.yaml");
    world.push();
    assert_eq!(uid(&world.get(SERVICE)), before);

    let commit = world.repo.remove("second/templates/web.yaml second/templates/invalid.yaml").commit();
    world.deployed_by("heir", &commit);
    assert_eq!(world.names("services"), [""; 0]);
}

#[test]
fn an_heir_that_waited_in_line_prunes_it() {
    let world = World::new("admin");
    contest(&world);
    drop_from_one_and_then_the_other(&world);
}

#[test]
fn an_heir_prunes_what_the_first_owner_has_made_again() {
    let world = World::new("admin");
    contest(&world);

    world.delete(SERVICE);
    world.repo.write("first/templates/stays.yaml", config_map("first", "2"));
    world.push();
    let made_again = uid(&world.get(SERVICE));
    world.wait(HEIR, |deployment| {
        let entries = deployment["status"]["inventory"]["entries"].as_array();
        entries.is_some_and(|entries| entries.iter().any(|entry| entry["uid"] == *made_again))
    });
    drop_from_one_and_then_the_other(&world);
}

#[test]
fn an_heir_that_never_applied_it_leaves_what_the_first_owner_keeps() {
    let world = World::new("admin");
    world.repo.write("first/fleet.yaml", "keepResources: true");
    contest(&world);
    for repo in [APP, "gitrepos/heir"] {
        world.delete(repo);
        world.wait_gone(repo);
    }
    assert_eq!(world.names("services"), ["web"]);
}

/// The GitRepo `app` has the claim first. `heir` wants it otherwise, behind a hook that fails.
fn contest_a_claim(world: &World) {
    world.repo.write("first/templates/stays.yaml", config_map("first", "1"));
    world.repo.write("first/templates/data.yaml", claim("data", &world.namespace));
    world.repo.write("second/templates/hook.yaml", failing_hook("migrate"));
    let labels = json!({"metadata": {"labels": {"tier": "second"}}});
    world.repo.write("second/templates/data.yaml", with(claim("data", &world.namespace), labels));
    world.deploy(json!({"paths": ["first"]}));
    world.watch("heir", json!({"paths": ["second"]}));
    world.wait_reason("gitrepos/heir", "Ready", "OwnershipConflict");
}

#[test]
fn an_heir_prunes_data_that_the_first_owner_has_dropped() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    contest_a_claim(&world);
    world.repo.remove("first/templates/data.yaml");
    world.push();
    assert!(world.get(CLAIM)["metadata"]["deletionTimestamp"].is_null());

    world.delete("gitrepos/heir");
    world.wait_gone(CLAIM);
}

#[test]
fn an_heir_leaves_data_that_the_first_owner_is_told_to_keep_at_the_last_moment() {
    for has_charts in [false, true] {
        let world = World::new("admin");
        let _volume = create_volume(&world);
        if has_charts {
            world.repo.write("first/Chart.yaml", CHART).write("second/Chart.yaml", CHART);
        }
        contest_a_claim(&world);
        let before = uid(&world.get(CLAIM));

        world.edit(json!({"keepResources": true}));
        world.delete(APP);
        world.wait_gone(APP);
        world.wait("gitrepos/heir", |repo| message_of(repo, "Ready").contains("exit code 1"));
        world.delete("gitrepos/heir");
        world.wait_gone("gitrepos/heir");
        let after = world.get(CLAIM);
        assert_eq!(uid(&after), before);
        assert!(after["metadata"]["deletionTimestamp"].is_null());
    }
}

/// The GitRepo `app`, with this spec, has the StatefulSet first. `heir` wants it otherwise, behind a hook that fails.
fn contest_a_statefulset(world: &World, spec: Value) {
    let database = with(idle_workload("db"), json!({"kind": "StatefulSet"}));
    world.repo.write("first/db.yaml", &database).write("first/stays.yaml", config_map("first", "1"));
    world.repo.write("second/db.yaml", annotated(database, json!({"tier": "second"})));
    world.repo.write("second/hook.yaml", failing_hook("migrate"));
    world.deploy(with(spec, json!({"paths": ["first"]})));
    world.watch("heir", json!({"paths": ["second"]}));
    world.wait_reason("gitrepos/heir", "Ready", "OwnershipConflict");
}

#[test]
fn an_heir_prunes_a_statefulset_that_the_first_owner_has_dropped() {
    let world = World::new("admin");
    contest_a_statefulset(&world, json!({}));
    world.repo.remove("first/db.yaml");
    world.push();
    assert_eq!(world.names("statefulsets"), ["db"]);

    world.delete("gitrepos/heir");
    world.wait_gone("statefulsets/db");
}

#[test]
fn an_heir_leaves_a_statefulset_that_the_first_owners_gitrepo_keeps() {
    let world = World::new("admin");
    contest_a_statefulset(&world, json!({"keepResources": true}));
    for repo in [APP, "gitrepos/heir"] {
        world.delete(repo);
        world.wait_gone(repo);
    }
    assert_eq!(world.names("statefulsets"), ["db"]);
    assert!(world.get("statefulsets/db")["metadata"]["deletionTimestamp"].is_null());
}

/// Both bundles drop the claim, and their hooks keep them from pruning it. The heir then has its UID.
fn drop_a_contested_claim_from_both(world: &World) {
    contest_a_claim(world);
    world.repo.remove("second/templates/data.yaml").commit();
    wait_for_claims_entry(world, HEIR, |entry| entry["stale"] == true);

    world.repo.write("first/templates/hook.yaml", failing_hook("mistake"));
    world.repo.remove("first/templates/data.yaml").commit();
    let claims_uid = uid(&world.get(CLAIM));
    wait_for_claims_entry(world, HEIR, |entry| entry["uid"] == *claims_uid);
}

#[test]
fn an_heir_leaves_data_that_the_first_owner_has_dropped_and_taken_back() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    drop_a_contested_claim_from_both(&world);

    world.repo.remove("first/templates/hook.yaml");
    world.repo.write("first/templates/data.yaml", claim("data", &world.namespace));
    world.push();
    wait_for_claims_entry(&world, HEIR, |entry| entry["uid"].is_null());

    world.edit(json!({"keepResources": true}));
    delete_both_and_expect_the_claim_to_stay(&world, "gitrepos/heir");
}

#[test]
fn an_heir_leaves_data_that_the_first_owner_has_dropped_before_it_was_told_not_to_prune() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    drop_a_contested_claim_from_both(&world);

    world.repo.write("first/fleet.yaml", "prune: false").remove("first/templates/hook.yaml");
    world.push();
    delete_both_and_expect_the_claim_to_stay(&world, "gitrepos/heir");
}

/// `STUCK` lists the claim, behind a hook that fails. Its sibling fails too, which holds back any removal.
fn list_a_claim_without_applying_it(world: &World) {
    for bundle in ["data", "sibling"] {
        world.repo.write(&format!("stuck/{bundle}/hook.yaml"), failing_hook(bundle));
    }
    world.repo.write("stuck/data/data.yaml", claim("data", &world.namespace));
    world.repo.commit();
    world.watch("stuck", json!({"paths": ["stuck/*"]}));
    world.wait_reason(STUCK, "Ready", "HookFailed");
}

fn make_the_claim_and_keep_it(world: &World) {
    world.repo.write("maker/data.yaml", claim("data", &world.namespace));
    world.deploy(json!({"paths": ["maker"], "keepResources": true}));
    wait_for_claims_entry(world, STUCK, |entry| entry["preexisting"] == true);
    delete_both_and_expect_the_claim_to_stay(world, "gitrepos/stuck");
}

#[test]
fn a_bundle_that_listed_data_first_but_never_applied_it_leaves_what_another_has_made() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    list_a_claim_without_applying_it(&world);
    make_the_claim_and_keep_it(&world);
}

#[test]
fn a_bundle_says_so_when_it_leaves_data_that_it_never_applied() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    world.create("persistentvolumeclaims", "data", claim("data", &world.namespace));
    list_a_claim_without_applying_it(&world);

    world.repo.remove("stuck/data/hook.yaml stuck/data/data.yaml stuck/sibling/hook.yaml");
    world.repo.set("stuck/data/a", "1");
    world.repo.set("stuck/sibling/b", "1");
    wait_warning(&world, "stuck-stuck-data", &["data has left git and stays", "not known to have applied it"]);
    assert!(world.get(CLAIM)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_bundle_that_waits_for_its_removal_leaves_data_that_another_has_made_meanwhile() {
    let world = World::new("admin");
    let _volume = create_volume(&world);
    list_a_claim_without_applying_it(&world);
    world.repo.remove("stuck/data/hook.yaml stuck/data/data.yaml").commit();
    world.wait(STUCK, |deployment| deployment["spec"]["removal"] == "Pending");
    make_the_claim_and_keep_it(&world);
}
