//! Leadership, shutdown, what can be observed, and the chart.

use super::support::*;
use crate::api::GitRepo;
use crate::manifest::documents;

#[test]
fn a_leader_that_cannot_renew_stops_before_another_starts() {
    for component in ["controller", "agent"] {
        let world = World::new("own");
        let mut first = world.start(component, &["--lease-seconds=9"]);
        let proxy = world.proxy(component);
        let mut second = world.launch(component, &proxy, &["--lease-seconds=600"], &[]);
        until("the second has seen the Lease", || proxy.take_calls().iter().any(|call| call.path.contains("/leases/")));
        assert!(!second.log().contains("leading"));

        first.proxy.inject("PUT", "/leases/", usize::MAX, Fault::Hang);
        until("the second leads", || second.log().contains("leading"));
        assert_has(&first.daemon.log(), &["lost the lease"]);
        assert!(!first.daemon.succeeded());

        // Its lease would last ten minutes, were it not released.
        second.signal("TERM");
        assert!(second.succeeded());
        world.start(component, &[]);
    }
}

#[test]
fn a_resource_that_cannot_be_decoded_stops_no_watch() {
    let world = World::new("admin");
    let commit = world.repo.set("a", "1");

    // The schema allows a time that is past the range of the client's type.
    world.watch("odd", json!({"paused": true}));
    let odd = json!({
        "type": "Odd",
        "status": "True",
        "reason": "Odd",
        "message": "",
        "lastTransitionTime": "9999-12-31T23:59:59-23:59",
    });
    let stored = world.patch("gitrepos/odd/status", json!({"status": {"conditions": [odd]}}));
    assert!(serde_json::from_value::<GitRepo>(stored).is_err());

    world.watch("app", json!({}));
    world.deployed(&commit);
    assert_has(&world.wait_reason("gitrepos/odd", "Ready", "APIError"), &["this GitRepo cannot be read"]);

    world.patch("gitrepos/odd/status", json!({"status": {"conditions": null}}));
    world.wait_reason("gitrepos/odd", "Ready", "Paused");
}

/// The reason and the message of each event about a GitRepo, one a line.
fn gitrepo_events(world: &World) -> String {
    let events = world.list("events?fieldSelector=involvedObject.kind=GitRepo");
    let lines: Vec<_> = events.iter().map(|event| format!("{} {}", event["reason"], event["message"])).collect();
    lines.join("\n")
}

#[test]
fn events_logs_and_metrics_tell_what_happened() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let agent = world.start("agent", &[]);
    world.repo.write("fleet.yaml", "defaultNamspace: x").set("a", "1");
    let commit = world.deploy(json!({}));
    world.repo.write("b.yaml", "a: b: c").commit();
    world.unready("InvalidYAML");

    until("the failure is announced", || gitrepo_events(&world).contains("InvalidYAML"));
    assert_has(&gitrepo_events(&world), &["Published", "Deployed", "the nearest is defaultNamespace"]);

    let gitrepo = format!("{}/app", world.namespace);
    let names_the_commit = |line: &Value| line["span"]["gitrepo"] == gitrepo && line["span"]["commit"] == commit;
    for log in [controller.daemon.log(), agent.daemon.log()] {
        let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(lines.iter().any(names_the_commit), "{log}");
    }

    let expected = [
        "towline_leader 1",
        "towline_queue_depth 0",
        "towline_queue_wait_seconds_count 2",
        "towline_job_duration_seconds_count{result=\"succeeded\"} 1",
        "towline_job_duration_seconds_count{result=\"failed\"} 1",
        "towline_commit_to_ready_seconds_count 1",
        "towline_gitrepos{state=\"stalled\"} 1",
        "towline_reconcile_errors_total{controller=\"gitjob\"}",
        "towline_conflicts_total",
    ];
    assert_has(&controller.metrics(), &expected);
}

fn render_chart(world: &World, values: &Value) -> Result<String, String> {
    let file = scratch_file(&values.to_string());
    run(&mut world.command("helm", &["template", "charts/towline", "--values", file.to_str().unwrap()]), "")
}

/// Starts a controller with the Job flags and the environment that the chart gives this Deployment.
fn launch_like(deployment: &Value, world: &World, proxy: &Proxy) -> Daemon {
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let flags = list_at(container, "/args").iter().filter_map(Value::as_str);
    let job_flags: Vec<_> = flags.filter(|flag| flag.starts_with("--job-")).collect();
    let mut env = Vec::new();
    for variable in list_at(container, "/env") {
        if let Some(name) = variable["name"].as_str()
            && let Some(value) = variable["value"].as_str()
        {
            env.push((name, value));
        }
    }
    env.push(("NO_PROXY", "127.0.0.1"));
    world.launch("controller", proxy, &job_flags, &env)
}

#[test]
fn chart_values_reach_the_job_and_the_optional_objects() {
    let world = World::new("own");
    let values = json!({
        "image": {"tag": "test"},
        "jobs": {
            "deadlineSeconds": 77,
            "nodeSelector": {"a": "b"},
            "tolerations": [{"operator": "Exists"}],
            "priorityClassName": "p",
            "imagePullSecrets": [{"name": "pull"}],
            "resources": {"limits": {"memory": "333Mi"}},
        },
        "proxy": {"httpsProxy": "http://127.0.0.1:9"},
        "metrics": {"serviceMonitor": {"enabled": true}, "alerts": {"enabled": true}},
        "webhook": {"ingress": {"enabled": true, "host": "hooks.towline.test", "tlsSecretName": "tls"}},
    });
    let misspelt = json!({"jobs": {"maxConcurent": 1}});
    assert_has(&render_chart(&world, &misspelt).unwrap_err(), &["maxConcurent"]);

    let rendered = render_chart(&world, &values).unwrap();
    let objects = documents("", rendered.as_bytes(), &<_>::default()).unwrap();
    let find = |kind: &str| &objects.iter().rfind(|object| object.value["kind"] == kind).unwrap().value;
    assert!(find("ServiceMonitor").is_object());
    assert_eq!(list_at(find("PrometheusRule"), "/spec/groups/0/rules").len(), 4);
    world.assert_accepts(&find("Ingress").to_string());

    let proxy = world.proxy("controller");
    let _controller = launch_like(find("Deployment"), &world, &proxy);
    world.repo.set("a", "1");
    world.watch("app", json!({}));

    let job = eventually(|| world.jobs().pop().ok_or("no Job".into()));
    let pod = &job["spec"]["template"]["spec"];
    assert_eq!(job["spec"]["activeDeadlineSeconds"], 77);
    assert_eq!(job["spec"]["backoffLimit"], 0);
    for field in ["nodeSelector", "tolerations", "priorityClassName", "imagePullSecrets"] {
        assert_eq!(pod[field], values["jobs"][field]);
    }
    assert_eq!(pod["containers"][1]["resources"]["limits"]["memory"], "333Mi");
    assert_eq!(pod["containers"][0]["env"][0], json!({"name": "HTTPS_PROXY", "value": "http://127.0.0.1:9"}));
}
