//! From a push to the cluster, and back to nothing.

use super::support::*;
use crate::runtime::http_status;

#[test]
fn a_push_is_deployed_pruned_and_finally_removed() {
    let world = World::new("admin");
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    world.patch(&format!("namespaces/{}", world.namespace), restricted);
    world.repo.set("a", "1");
    let first = world.repo.set("b", "1");
    world.watch("app", json!({}));
    world.kubectl("wait --for=condition=Ready gitrepo/app --timeout=3m");
    assert_eq!(world.value("a"), "1");
    assert_eq!(world.value("b"), "1");
    assert_has(&world.kubectl("get tlrepo"), &[&world.url(), &first, "1/1", "is deployed"]);
    let listed = world.kubectl("get towline");
    assert_has(&listed, &["gitrepo.towline.dev/app", "snapshot.", "content.", "bundle.", "bundledeployment."]);

    world.repo.remove("b.yaml");
    let second = world.repo.set("a", "2");
    let repo = world.deployed(&second);
    assert_eq!(world.value("a"), "2");
    assert_eq!(world.value("b"), Value::Null);

    let snapshot = format!("snapshots/{}", text_at(&repo, "/status/snapshot"));
    let spec = &world.wait(&snapshot, |found| found["status"]["outcome"] == "Healthy")["spec"];
    assert_eq!(spec["author"], "Test");
    assert_eq!(spec["subject"], "change");
    assert_eq!(repo["status"]["fetchedCommit"], second);
    let refusal = world.send("PATCH", &snapshot, &json!({"spec": {"commit": "x"}})).unwrap_err();
    assert_has(&refusal.to_string(), &["immutable"]);

    world.delete(APP);
    world.wait_gone(APP);
    assert!(world.value("a").is_null());
    for kind in ["bundles", "bundledeployments", "snapshots", "contents", "jobs", "pods", "rolebindings"] {
        until(kind, || world.list(kind).is_empty());
    }
    assert_eq!(world.names("serviceaccounts"), ["default"]);
}

#[test]
fn the_final_keep_resources_counts_even_with_foreground_deletion() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    world.deploy(json!({}));

    world.edit(json!({"keepResources": true}));
    world.send("DELETE", APP, &json!({"propagationPolicy": "Foreground"})).unwrap();
    world.wait_gone(APP);
    assert_eq!(world.value("a"), "1");
    assert!(world.list("bundledeployments").is_empty());
}

#[test]
fn a_bundle_that_a_commit_leaves_unchanged_costs_no_write() {
    let world = World::new("admin");
    world.repo.set("one/a", "1");
    world.repo.set("two/b", "1");
    world.deploy(json!({"paths": ["one", "two"]}));

    let versions = || {
        ["bundles/app-two", "bundledeployments/app-two", "configmaps/b"]
            .map(|object| world.get(object)["metadata"]["resourceVersion"].take())
    };
    let before = versions();
    let commit = world.repo.set("one/a", "2");
    world.deployed(&commit);
    assert_eq!(versions(), before);
}

#[test]
fn only_clone_has_credentials_and_a_job_can_publish_only_its_own_snapshot() {
    let world = World::new("admin");
    world.secret("gitcredential", json!({"username": "u", "password": "p"}));
    world.server.knobs().login = Some("u:p".into());
    world.repo.set("a", "1");
    let commit = world.deploy(json!({}));

    let job = world.jobs().remove(0);
    let pod = world.list("pods").remove(0);
    assert_eq!(job["spec"]["template"]["metadata"]["annotations"]["towline.dev/commit"], commit);
    assert_eq!(mount_names(&pod, 0), ["request", "work", "git"]);
    assert_eq!(mount_names(&pod, 1), ["request", "work", "tmp", "token"]);

    let bound = json!({"spec": {"boundObjectRef": {"kind": "Pod", "name": pod["metadata"]["name"]}}});
    let token = world.send("POST", "serviceaccounts/towline-job/token", &bound).unwrap();
    let as_job = world.as_token(text_at(&token, "/status/token"));
    let forged = json!({
        "apiVersion": "towline.dev/v1alpha1",
        "kind": "Snapshot",
        "metadata": {"name": format!("{}0", name_of(&job))},
        "spec": {},
    });
    let refusal = as_job.send("POST", "snapshots", &forged).unwrap_err();
    assert_has(&refusal.to_string(), &["only the Snapshot that bears its name"]);
    for kind in ["contents", "secrets", "gitrepos"] {
        let refusal = as_job.send("GET", kind, &Value::Null).unwrap_err();
        assert_eq!(http_status(&refusal), 403);
    }
}

#[test]
fn the_controller_may_delete_no_pod_or_job_of_another() {
    let world = World::new("admin");
    world.create("jobs", "theirs", job("theirs", "true"));
    world.wait("jobs/theirs", |job| job["status"]["succeeded"] == 1);

    let system = world.within(SYSTEM);
    let as_controller = world.as_token(&system.token("towline-controller"));
    for object in [format!("pods/{}", world.names("pods")[0]), "jobs/theirs".into()] {
        let refusal = as_controller.send("DELETE", &object, &Value::Null).unwrap_err();
        assert_has(&refusal.to_string(), &["only its own objects"]);
    }
}

#[test]
fn a_bundle_name_that_another_gitrepo_has_is_an_error() {
    let world = World::new("admin");
    world.repo.write("fleet.yaml", "name: shared").set("a", "1");
    world.deploy(json!({}));
    world.watch("second", json!({}));
    assert_has(&world.wait_reason("gitrepos/second", "Ready", "NameTaken"), &["shared", "GitRepo app"]);
    assert_eq!(world.get("bundles/shared")["spec"]["gitRepo"], "app");
}
