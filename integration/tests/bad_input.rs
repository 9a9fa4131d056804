//! Bad input names its cause, changes nothing, and is recovered from.

use super::support::*;
use crate::runtime::describe;

#[test]
fn the_schema_refuses_bad_values() {
    let world = World::new("own");
    let create = |name: &str, spec: Value| {
        let spec = with(json!({"repo": "https://h/r"}), spec);
        let body =
            json!({"apiVersion": "towline.dev/v1alpha1", "kind": "GitRepo", "metadata": {"name": name}, "spec": spec});
        world.send("POST", "gitrepos?dryRun=All", &body).map_err(|error| describe(&error))
    };

    for (spec, cause) in [
        (json!({"repo": "/srv/git"}), "local paths"),
        (json!({"repo": "file:///srv/git"}), "local paths"),
        (json!({"repo": "not a url"}), "must be an https://"),
        (json!({"repo": "https://user:secret@h/r"}), "password"),
        (json!({"pollingInterval": "5 minutes"}), "spec.pollingInterval"),
        (json!({"pollingInterval": "-1s"}), "spec.pollingInterval"),
        (json!({"branch": "a", "revision": "b"}), "at most one"),
        (json!({"revision": "a", "semver": "1.x"}), "at most one"),
        (json!({"caBundle": "not base64!"}), "spec.caBundle"),
        (
            json!({"targets": [{"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "Like"}]}}]}),
            "operator",
        ),
    ] {
        assert_has(&create("a", spec).unwrap_err(), &[cause]);
    }
    assert_has(&create(&"a".repeat(64), json!({})).unwrap_err(), &["at most 63"]);

    for repo in [
        "git@h:a/b.git",
        "ssh://git@h:2222/a",
        "git://h/a",
        "https://org@dev.azure.com/o/My%20P/_git/r",
        "http://[::1]:80/r",
    ] {
        let created = create("a", json!({"repo": repo, "pollingInterval": "1h30m15s"})).unwrap();
        assert_eq!(created["status"]["observedGeneration"], -1);
    }
}

#[test]
fn each_fault_is_named_and_what_is_deployed_stays() {
    let world = World::new("admin");
    world.repo.set("app/a", "1");
    world.repo.set("app/b", "1");
    let good = world.deploy(json!({"paths": ["app"]}));
    let assert_intact = || {
        assert_eq!(world.value("a"), "1");
        assert_eq!(world.value("b"), "1");
        assert_eq!(world.get(APP)["status"]["deployedCommit"], good);
    };

    world.edit(json!({"repo": format!("http://{NODE}:{}/repo", free_port())}));
    assert_has(&world.unready("RemoteUnreachable"), &["Connection refused"]);
    world.edit(json!({"repo": world.url(), "branch": "nope"}));
    assert_has(&world.unready("RefNotFound"), &["no branch \"nope\""]);
    world.edit(json!({"branch": null, "paths": ["app", "ap"]}));
    assert_has(&world.unready("Empty"), &["\"ap\" matches no directory", "allowEmpty"]);
    assert_intact();

    world.edit(json!({"paths": ["app"]}));
    world.deployed(&good);
    world.repo.remove("app/b.yaml").write("app/c.yaml", "kind: ConfigMap\nmetadata:\n  name: a: b\n").commit();
    assert_has(&world.unready("InvalidYAML"), &["app/c.yaml:3"]);
    assert_eq!(condition(&world.get(APP), "Stalled")["status"], "True");
    let clones = world.server.clones();
    world.server.await_polls(3);
    assert_eq!(world.server.clones(), clones, "a fault in the commit is not retried");
    assert_intact();

    let commit = world.repo.set("app/c", "1");
    world.deployed(&commit);
    assert_eq!(world.value("b"), Value::Null);
    assert_eq!(world.value("c"), "1");
}

#[test]
fn a_commit_without_objects_needs_allow_empty() {
    let world = World::new("admin");
    world.repo.write("fleet.yaml", "").set("a", "1");
    world.deploy(json!({}));

    let empty = world.repo.remove("a.yaml").commit();
    assert_has(&world.unready("Empty"), &["no objects"]);
    assert_eq!(world.value("a"), "1");

    world.edit(json!({"allowEmpty": true}));
    world.deployed(&empty);
    assert!(world.value("a").is_null());
}
