//! The command line, against the cluster.

use std::path::Path;
use std::process::Stdio;

use super::support::*;

fn towline(world: &World, line: &str) -> Result<String, String> {
    let arguments: Vec<_> = line.split(' ').collect();
    run(world.command("towline", &arguments).current_dir(&world.repo.directory), "")
}

#[test]
fn add_sync_status_logs_and_trace_follow_a_commit() {
    let world = World::new("admin");
    world.server.knobs().login = Some("me:token".into());
    let commit = world.repo.write("shop/web.json", healthy_workload("web")).commit();

    let add = [
        "add",
        "app",
        &world.url(),
        "--path=shop",
        "--target-namespace",
        &world.namespace,
        "--username=me",
        "--password-file=-",
    ];
    let exported = run(world.command("towline", &add).arg("--export"), "token\r\n").unwrap();
    world.assert_accepts(&exported);
    assert_has(&towline(&world, "status").unwrap(), &["No GitRepos"]);
    run(&mut world.command("towline", &add), "token\n").unwrap();

    assert_has(&towline(&world, "sync app").unwrap(), &["polling", &format!("healthy: commit {}", &commit[..7])]);
    let table = towline(&world, "status -A").unwrap();
    assert!(table.contains(&format!("{}/app", world.namespace)), "{table}");
    assert!(!table.contains('\x1b'), "{table}");
    assert_has(&towline(&world, "status app").unwrap(), &["change (Test)", "└─ app-shop  shop  1/1  Deployed"]);
    let status_json = towline(&world, "status app -o json").unwrap();
    let repo: Value = serde_json::from_str(&status_json).unwrap();
    assert_eq!(repo["status"]["commit"], commit);
    assert_has(&towline(&world, "logs app --follow").unwrap(), &["clone  ", "cloned", "apply  ", "published"]);

    let pod = world.names("pods?labelSelector=app=web").remove(0);
    for object in ["deploy/web".into(), format!("po/{pod}")] {
        assert_has(&towline(&world, &format!("trace {object}")).unwrap(), &["Deployment", "/app", "shop", &commit]);
    }
    assert_has(&towline(&world, "trace cm/kube-root-ca.crt").unwrap_err(), &["no inventory"]);

    let error = towline(&world, "status nope").unwrap_err();
    assert_has(&error, &["exit status: 1", "no GitRepo nope", "towline status -A"]);
}

#[test]
fn sync_fails_on_drift_that_nothing_corrects_and_force_mends_it() {
    let world = World::new("admin");
    world.repo.write("web.json", healthy_workload("web")).write("fleet.yaml", "kustomise: {}");
    world.deploy(json!({}));
    world.delete("deployments/web");
    world.unready("Drifted");

    let error = towline(&world, "sync app").unwrap_err();
    assert_has(&error, &["exit status: 1", "web is missing", "towline sync app --force"]);
    let forced = world.command("towline", &["sync", "app", "--force"]).output().unwrap();
    assert!(forced.status.success(), "{forced:?}");
    assert_has(&String::from_utf8(forced.stderr).unwrap(), &["warning", "kustomise"]);
    assert_eq!(world.get("deployments/web")["status"]["readyReplicas"], 1);
}

#[test]
fn add_takes_an_existing_secret_and_turns_on_rollback_and_drift_correction() {
    let world = World::new("own");
    towline(&world, &format!("add app {} --secret login --auto-rollback --correct-drift", world.url())).unwrap();
    let spec = &world.get(APP)["spec"];
    assert_eq!(spec["clientSecretName"], "login");
    assert!(spec["autoRollback"].is_object(), "{spec}");
    assert_eq!(spec["correctDrift"]["enabled"], true);
}

#[test]
fn sync_never_returns_on_an_older_ready_and_its_exit_code_tells_why() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    world.deploy(json!({"disablePolling": true}));

    let second = world.repo.set("a", "2");
    towline(&world, &format!("sync app --commit {}", &second[..8])).unwrap();
    assert_eq!(world.value("a"), "2");
    let error = towline(&world, "sync app --commit 0000000 --timeout 1s").unwrap_err();
    assert_has(&error, &["exit status: 3", "timed out"]);
    assert_has(&towline(&world, "sync app --timeout soon").unwrap_err(), &["exit status: 2"]);

    world.repo.write("b.yaml", "a: b: c").commit();
    assert_has(&towline(&world, "sync app").unwrap_err(), &["exit status: 1", "b.yaml:1"]);
    world.repo.write("b.yaml", job("migrate", "false")).commit();
    assert_has(&towline(&world, "sync app").unwrap_err(), &["exit status: 1", "migrate"]);
    let status = towline(&world, "status app").unwrap();
    assert_has(&status, &["HealthFailed", "└─ local  NotReady: Job", "BackoffLimitExceeded"]);

    world.repo.remove("b.yaml").commit();
    towline(&world, "sync app").unwrap();
}

#[test]
fn status_watches_and_gives_the_place_in_the_queue() {
    let world = World::new("own");
    let _controller = world.start("controller", &["--max-concurrent-jobs=1"]);
    world.repo.set("a", "1");
    world.server.knobs().hold_pods = true;
    for (name, kind, reason) in
        [("running", "PodsReady", "Started"), ("ahead", "Admitted", "Queued"), ("app", "Admitted", "Queued")]
    {
        world.watch(name, json!({}));
        world.wait_reason(&format!("gitrepos/{name}"), kind, reason);
    }

    // The viewer sees only this namespace, so other tests' queues do not concern it.
    world.create("serviceaccounts", "viewer", json!({}));
    grant(&world, "view", &world, "viewer");
    let viewer = world.as_token(&world.token("viewer"));
    let watch = Daemon::start(&mut viewer.command("towline", &["status", "app", "--watch"]));
    until("it is second", || watch.log().contains("place 2 of 2"));
    world.patch(APP, json!({"spec": {"priority": 1}}));
    until("it is first", || watch.log().contains("place 1 of 2"));
}

#[test]
fn history_rollback_pause_and_resume_edit_the_spec() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    let first = world.deploy(json!({}));
    assert_has(&towline(&world, "rollback app").unwrap_err(), &["no earlier healthy Snapshot"]);

    let second = world.repo.set("a", "2");
    world.deployed(&second);
    towline(&world, "rollback app").unwrap();
    world.deployed(&first);
    let history = towline(&world, "history app").unwrap();
    assert_has(history.lines().nth(2).unwrap(), &[&first[..7], "Healthy (in force) (pinned)", "Test", "change"]);
    assert_has(&towline(&world, "sync app").unwrap_err(), &["pinned", "towline resume app"]);

    towline(&world, "pause app").unwrap();
    towline(&world, &format!("rollback app {second}")).unwrap();
    world.unready("Paused");
    towline(&world, "resume app").unwrap();
    assert_eq!(condition(&world.deployed(&second), "Ready")["reason"], "Deployed");
}

#[test]
fn diff_groups_clusters_masks_secrets_and_writes_nothing() {
    let world = World::new("admin");
    let secret = |value: &str| secret_manifest("s", json!({"same": "marker", "other": value}));
    world.repo.write("s.json", secret("marker-1")).write("gone.yaml", config_map("gone", "1")).set("a", "1");
    let commit = world.repo.commit();
    world.create("clusters", "edge", resource("Cluster", json!({}), json!({})));
    world.watch("app", json!({"targets": [{"clusterName": "local"}, {"clusterName": "edge"}]}));
    world.wait(APP, |repo| repo["status"]["summary"]["ready"] == 1 && repo["status"]["fetchedCommit"] == commit);
    until("nothing differs", || towline(&world, "diff app --exit-code") == Ok("edge, local: no changes\n".into()));

    world.repo.remove("gone.yaml");
    world.repo.write("s.json", secret("marker-2"));
    world.repo.write("new.yaml", config_map("new", "``` \\e[31m"));
    let proxy = Proxy::start(&world);
    let kubeconfig = proxy.kubeconfig.to_str().unwrap();
    let mut diff = world.command("towline", &["diff", "app", "-o", "markdown", "--kubeconfig", kubeconfig]);
    let markdown = run(diff.arg(&world.repo.directory), "").unwrap();
    assert_has(
        &markdown,
        &[
            "### edge, local: 1 to create, 1 to change, 1 to delete",
            "````diff",
            "# delete ConfigMap",
            "+  other: \"*** (after)\"",
            "   same: \"***\"",
        ],
    );
    for hidden in ["marker", "bWFya2Vy", "\x1b"] {
        assert!(!markdown.contains(hidden), "{markdown}");
    }
    assert!(proxy.take_writes().is_empty(), "{markdown}");
    assert_has(&towline(&world, "diff app --exit-code").unwrap_err(), &["exit status: 4"]);
}

#[test]
fn check_completions_and_a_closed_pipe() {
    let world = World::new("own");
    let report = towline(&world, "check").unwrap();
    assert_has(&report, &["ok    controller: 2 of 2", "ok    agent", "ok    admission policy"]);
    let report = towline(&world, "check --system-namespace default").unwrap_err();
    assert_has(&report, &["FAIL  controller: not in the namespace default"]);
    let proxy = Proxy::start(&world);
    proxy.inject("GET", "/v1alpha1/gitrepos", usize::MAX, Fault::Fail);
    let mut check = world.command("towline", &["check", "--kubeconfig", proxy.kubeconfig.to_str().unwrap()]);
    assert_has(&run(&mut check, "").unwrap(), &["GitRepos cannot be listed: "]);
    assert_has(&towline(&world, "status --context nope").unwrap_err(), &["nope"]);
    assert_has(&towline(&world, "completions zsh").unwrap(), &["rollback"]);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = world.command("towline", &["schema", "crds"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert_eq!(output.stderr, b"");
}

#[test]
fn the_examples_deploy() {
    let world = World::new("admin");
    run_in(Path::new("."), &format!("cp -r examples/. {}", world.repo.directory.display()));
    world.create("clusters", "local", resource("Cluster", json!({"env": "prod"}), json!({})));
    let commit = world.deploy(json!({"paths": ["*"]}));

    let repo = world.deployed(&commit);
    assert_eq!(repo["status"]["summary"]["display"], "3/3");
    assert_eq!(world.get("configmaps/greeter")["data"], json!({"cluster": "local", "greeting": "Good day"}));
    assert_eq!(world.get("configmaps/settings")["data"]["logLevel"], "warn");
    assert!(world.list("snapshots")[0]["spec"]["warnings"].is_null());
}
