//! Leadership, shutdown, what can be observed, and the chart.

use super::support::*;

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
    let odd = json!({"type": "Odd", "status": "True", "reason": "Odd", "message": "", "lastTransitionTime": "9999-12-31T23:59:59-23:59"});
    let stored = world.patch("gitrepos/odd/status", json!({"status": {"conditions": [odd]}}));
    assert!(serde_json::from_value::<crate::api::GitRepo>(stored).is_err());
    world.watch("app", json!({}));
    world.deployed(&commit);
    world.patch("gitrepos/odd/status", json!({"status": {"conditions": null}}));
    world.wait_reason("gitrepos/odd", "Ready", "Paused");
}

#[test]
fn events_logs_and_metrics_tell_what_happened() {
    let world = World::new("own");
    let (controller, agent) = (world.start("controller", &[]), world.start("agent", &[]));
    world.repo.write("fleet.yaml", "defaultNamspace: x").set("a", "1");
    let commit = world.deploy(json!({}));
    world.repo.write("b.yaml", "a: b: c").commit();
    world.unready("InvalidYAML");
    let reasons = || {
        world
            .list("events?fieldSelector=involvedObject.kind=GitRepo")
            .iter()
            .map(|event| format!("{} {}", event["reason"], event["message"]))
            .collect::<Vec<_>>()
            .join("\n")
    };
    until("the failure is announced", || reasons().contains("InvalidYAML"));
    assert_has(&reasons(), &["Published", "Deployed", "the nearest is defaultNamespace"]);

    for log in [controller.daemon.log(), agent.daemon.log()] {
        let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(
            lines.iter().any(|line| line["span"]["gitrepo"] == format!("{}/app", world.namespace)
                && line["span"]["commit"] == commit),
            "{log}"
        );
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

#[test]
fn chart_values_reach_the_job_and_the_optional_objects() {
    let world = World::new("own");
    let values = json!({
        "image": {"tag": "test"},
        "jobs": {"deadlineSeconds": 77, "nodeSelector": {"a": "b"}, "tolerations": [{"operator": "Exists"}], "priorityClassName": "p",
                 "imagePullSecrets": [{"name": "pull"}], "resources": {"limits": {"memory": "333Mi"}}},
        "proxy": {"httpsProxy": "http://127.0.0.1:9"},
        "metrics": {"serviceMonitor": {"enabled": true}, "alerts": {"enabled": true}},
        "webhook": {"ingress": {"enabled": true, "host": "hooks.towline.test", "tlsSecretName": "tls"}},
    });
    let template = |values: &Value| {
        run(
            &mut world.command(
                "helm",
                &["template", "charts/towline", "--values", scratch_file(&values.to_string()).to_str().unwrap()],
            ),
            "",
        )
    };
    assert_has(&template(&json!({"jobs": {"maxConcurent": 1}})).unwrap_err(), &["maxConcurent"]);
    let objects = crate::manifest::documents("", template(&values).unwrap().as_bytes(), &<_>::default()).unwrap();
    let find = |kind: &str| &objects.iter().rfind(|object| object.value["kind"] == kind).unwrap().value;
    assert!(find("ServiceMonitor").is_object() && list_at(find("PrometheusRule"), "/spec/groups/0/rules").len() == 4);
    run(&mut world.command("kubectl", &["apply", "--dry-run=server", "-f", "-"]), &find("Ingress").to_string())
        .unwrap();

    let container = &find("Deployment")["spec"]["template"]["spec"]["containers"][0];
    let flags: Vec<_> = list_at(container, "/args")
        .iter()
        .filter_map(Value::as_str)
        .filter(|flag| flag.starts_with("--job-"))
        .collect();
    let env: Vec<_> = list_at(container, "/env")
        .iter()
        .filter_map(|variable| variable["name"].as_str().zip(variable["value"].as_str()))
        .collect();
    let proxy = world.proxy("controller");
    let _controller = world.launch("controller", &proxy, &flags, &[env, vec![("NO_PROXY", "127.0.0.1")]].concat());
    world.repo.set("a", "1");
    world.watch("app", json!({}));
    let job = eventually(|| world.jobs().pop().ok_or("no Job".into()));
    let pod = &job["spec"]["template"]["spec"];
    assert_eq!((&job["spec"]["activeDeadlineSeconds"], &job["spec"]["backoffLimit"]), (&json!(77), &json!(0)));
    for field in ["nodeSelector", "tolerations", "priorityClassName", "imagePullSecrets"] {
        assert_eq!(pod[field], values["jobs"][field]);
    }
    assert_eq!(pod["containers"][1]["resources"]["limits"]["memory"], "333Mi");
    assert_eq!(pod["containers"][0]["env"][0], json!({"name": "HTTPS_PROXY", "value": "http://127.0.0.1:9"}));
}
