//! Status says what is wrong with a workload's pods.

use crate::integration::support::*;
use crate::integration::workloads::fixtures::*;

fn running(script: &str) -> Value {
    with_container(healthy_workload("web"), "command", json!(["sh", "-c", script]))
}

fn with_pod_spec(workload: Value, spec: Value) -> Value {
    with(workload, json!({"spec": {"template": {"spec": spec}}}))
}

/// Commits the workload, and waits until the GitRepo's `Ready` has all these parts. Returns the whole message.
#[track_caller]
fn cause_of(world: &World, workload: Value, parts: &[&str]) -> String {
    world.repo.write("templates/web.json", workload).commit();
    if world.get(APP).is_null() {
        world.watch("app", json!({}));
    }
    let repo = world.wait(APP, |repo| parts.iter().all(|part| message_of(repo, "Ready").contains(part)));
    message_of(&repo, "Ready").to_owned()
}

#[test]
fn a_wrong_image_is_blamed_on_the_new_pod_with_an_event() {
    let world = World::new("admin");
    world.repo.write("templates/web.json", healthy_workload("web"));
    world.deploy(json!({}));
    let old_pod = world.names("pods?labelSelector=app=web").remove(0);

    let typo = with_container(healthy_workload("web"), "image", json!("towline.test/busybox:typo"));
    let message = cause_of(&world, with_container(typo, "imagePullPolicy", json!("Never")), &["ErrImageNeverPull"]);
    let new_pod = world.names("pods?labelSelector=app=web").into_iter().find(|name| *name != old_pod).unwrap();
    assert_has(&message, &[&new_pod, "container main", "towline.test/busybox:typo"]);
    until("there is a warning", || {
        let warnings = world.list("events?fieldSelector=involvedObject.kind=GitRepo,type=Warning");
        warnings.iter().any(|event| text_at(event, "/message").contains(&new_pod))
    });
}

#[test]
fn a_crash_loop_shows_its_last_words_but_no_secret_and_causes_no_more_writes() {
    let world = World::new("admin");
    world.secret("db", json!({"PASSWORD": "planted-marker"}));
    // It is ready for a moment each time, and its words are never the same.
    let crashing = running("sleep 1; echo $(date +%s) cannot log in with $PASSWORD; exit 3");
    let crashing = with_container(crashing, "envFrom", json!([{"secretRef": {"name": "db"}}]));
    let message = cause_of(&world, crashing, &["CrashLoopBackOff", "exit code 3", "cannot log in with ***"]);
    assert!(!message.contains("planted-marker"));

    let restarts = || {
        world.list("pods?labelSelector=app=web")[0]["status"]["containerStatuses"][0]["restartCount"].as_u64().unwrap()
    };
    let version = || world.get("bundledeployments/app")["metadata"]["resourceVersion"].take();
    let version_before = version();
    let restarts_before = restarts();
    until("it has crashed again", || restarts() > restarts_before);
    world.server.await_polls(3);
    assert_eq!(version(), version_before);

    world.repo.write("templates/web.json", healthy_workload("web"));
    world.push();
}

#[test]
fn a_container_that_runs_out_of_memory_is_named_with_its_limit() {
    let greedy = running("exec dd if=/dev/zero of=/dev/null bs=200M");
    let greedy = with_container(greedy, "resources", json!({"limits": {"memory": "24Mi"}}));
    cause_of(&World::new("admin"), greedy, &["OOMKilled", "24Mi"]);
}

#[test]
fn what_keeps_a_pod_from_starting_is_named() {
    let world = World::new("admin");
    let nowhere = with_pod_spec(healthy_workload("web"), json!({"nodeSelector": {"disk": "gold"}}));
    cause_of(&world, nowhere, &["Unschedulable", "node affinity/selector"]);

    let needs_key = with_container(healthy_workload("web"), "envFrom", json!([{"secretRef": {"name": "keys"}}]));
    cause_of(&world, needs_key, &["CreateContainerConfigError", r#"secret "keys" not found"#]);

    let volumes = json!({"volumes": [{"name": "tls", "secret": {"secretName": "certificate"}}]});
    let mounts = json!([{"name": "tls", "mountPath": "/tls"}]);
    let needs_volume = with_container(with_pod_spec(healthy_workload("web"), volumes), "volumeMounts", mounts);
    cause_of(&world, needs_volume, &["FailedMount", r#"secret "certificate" not found"#]);
}

#[test]
fn a_failing_probe_is_named_with_what_it_said() {
    let probe = json!({"exec": {"command": ["sh", "-c", "echo warming up; false"]}, "periodSeconds": 3});
    let workload = with_container(healthy_workload("web"), "readinessProbe", probe);
    cause_of(&World::new("admin"), workload, &["readiness probe is failing", "warming up"]);
}

#[test]
fn a_quota_that_refuses_the_pod_is_named_for_each_kind_of_workload() {
    let world = World::new("admin");
    let of_the_workloads = json!({"hard": {"pods": "0"}, "scopes": ["BestEffort"]});
    world.create("resourcequotas", "none", json!({"spec": of_the_workloads}));
    world.wait("resourcequotas/none", |quota| quota["status"]["used"].is_object());
    let of_kind = |kind: &str| with(healthy_workload("web"), json!({"kind": kind, "spec": {"replicas": null}}));
    for workload in [of_kind("Deployment"), of_kind("StatefulSet"), of_kind("DaemonSet"), job("web", "true")] {
        let kind = format!("{} ", text_at(&workload, "/kind"));
        cause_of(&world, workload, &[&kind, "pod creation is refused", "exceeded quota: none"]);
    }
}

#[test]
fn a_failed_job_ends_a_sync_with_its_exit_code_and_its_log() {
    let world = World::new("admin");
    world.repo.write("job.json", job("migrate", "echo no such column; exit 7")).commit();
    world.watch("app", json!({}));
    let output = run(&mut world.command("towline", &["sync", "app"]), "").unwrap_err();
    assert_has(output.lines().last().unwrap(), &["BackoffLimitExceeded", "exit code 7", "no such column"]);
}

#[test]
fn a_chart_that_helm_waits_for_names_the_cause_and_masks_its_values() {
    let world = World::new("admin");
    world.repo.write("Chart.yaml", CHART);
    world.repo.write("fleet.yaml", "helm: {timeoutSeconds: 600, values: {token: planted-marker}}");
    let crashing = with_container(
        running("echo bad token {{ .Values.token }}; exit 2"),
        "readinessProbe",
        json!({"exec": {"command": ["false"]}}),
    );
    cause_of(&world, crashing, &["Helm is waiting for Deployment", "exit code 2", "bad token ***"]);
}

#[test]
fn an_account_that_may_not_read_pods_is_told_nothing_of_them() {
    let world = World::new("tenant");
    world.kubectl("create role deployer --verb * --resource deployments.apps");
    world.kubectl(&format!("create rolebinding deployer --role deployer --serviceaccount {}:default", world.namespace));
    let needs_key = with_container(healthy_workload("web"), "envFrom", json!([{"secretRef": {"name": "keys"}}]));
    cause_of(&world, needs_key, &["0 of 1 replicas are ready"]);
    until("the pod shows the fault", || {
        json!(world.list("pods?labelSelector=app=web")).to_string().contains("not found")
    });
    world.server.await_polls(5);
    assert_has(&world.unready("NotHealthy"), &["0 of 1 replicas are ready"]);

    grant(&world, "view", &world, "default");
    wait_message(&world, APP, &[r#"secret "keys" not found"#]);
}
