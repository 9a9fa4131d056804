//! Moving from Fleet. The releases here are made by Helm, with the annotations that Fleet's agent gives them.

use super::support::*;

fn fleet(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": kind, "metadata": {"name": name, "namespace": namespace, "labels": {"fleet.cattle.io/repo-name": "shop"}}, "spec": spec})
}

#[test]
fn import_writes_out_the_defaults_and_reports_what_is_lost() {
    let world = World::new("own");
    let own = &world.namespace;
    let input = [
        fleet(
            "GitRepo",
            own,
            "shop",
            json!({"repo": "https://h/shop", "helmSecretName": "charts", "ociRegistrySecret": "o", "correctDrift": {"enabled": true, "keepFailHistory": true}}),
        ),
        fleet("Bundle", own, "shop-web", json!({"helm": {"repo": "https://charts.acme.test/stable", "chart": "web"}})),
        fleet(
            "Cluster",
            own,
            "edge",
            json!({"clientID": "x", "kubeConfigSecret": "k", "hostNetwork": true, "templateValues": {"a": 1}}),
        ),
        fleet("ClusterGroup", own, "default", json!({"selector": {}})),
        fleet("Schedule", own, "nights", json!({})),
        fleet("GitRepo", "fleet-local", "base", json!({"repo": "https://h/base", "revision": "v1", "paths": null})),
    ];
    let file = scratch_file(&crate::manifest::to_yaml_stream(&input).replace('\n', "\r\n"));
    let output =
        world.command("towline", &["import", "fleet", "-o", "json", "-f", file.to_str().unwrap()]).output().unwrap();
    let items = serde_json::from_slice::<Value>(&output.stdout).unwrap()["items"].take();
    assert_eq!(
        (&items[0]["spec"]["branch"], &items[0]["spec"]["targets"]),
        (&json!("master"), &json!([{"clusterGroup": "default"}]))
    );
    assert_eq!(items[1]["metadata"]["labels"], input[2]["metadata"]["labels"]);
    assert_eq!(
        items[3]["spec"],
        json!({"repo": "https://h/base", "revision": "v1", "targets": [{"clusterName": "local"}]})
    );
    let said = [
        "spec.ociRegistrySecret does not",
        "keepFailHistory does not",
        "spec.hostNetwork does not",
        "nights does not",
        r"'(https://charts\.acme\.test)(/|$)'",
        "adminNamespaces={towline-system,fleet-local}",
        "Pause Fleet",
    ];
    assert_has(&String::from_utf8_lossy(&output.stderr), &said);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items.as_array().unwrap()[..3]});
    run(&mut world.command("kubectl", &["apply", "--dry-run=server", "-f", "-"]), &list.to_string()).unwrap();
}

#[test]
fn taking_over_restarts_no_pod_and_leaves_fleet_nothing_to_uninstall() {
    let world = World::new("admin");
    for name in ["plain", "chart"] {
        let chart = json!({"apiVersion": "v2", "name": "c", "version": "1.0.0"});
        let annotations = json!({"fleet.cattle.io/bundle-id": format!("app-{name}"), "fleet.cattle.io/agent-namespace": "cattle-fleet-system"});
        let marked = with(workload(name, true), json!({"metadata": {"labels": {"objectset.rio.cattle.io/hash": "0"}}}));
        let files = [
            ("Chart.yaml", with(chart.clone(), json!({"annotations": annotations})).to_string()),
            ("templates/w.json", marked.to_string()),
            ("templates/old.yaml", config_map(name, "1")),
        ];
        let directory = crate::testing::tree(&files);
        world.helm(&format!("install app-{name} {} --wait", directory.path().display()));
        world.repo.write(&format!("{name}/templates/w.json"), workload(name, true)).write("chart/Chart.yaml", chart);
    }
    let pods = || world.list("pods?labelSelector=app").iter().map(uid).collect::<Vec<_>>();
    let before = pods();
    world.deploy(json!({"paths": ["*"]}));
    assert_eq!((pods(), world.helm("list --short")), (before, "app-chart\n".into()));
    assert_eq!(
        (world.value("plain"), world.value("chart")),
        (Value::Null, Value::Null),
        "what left git meanwhile is pruned"
    );
    assert!(world.get("deployments/plain")["metadata"]["labels"].is_null());
    assert!(["1", "2"].iter().all(|revision| {
        !world.helm(&format!("get metadata app-chart --revision {revision}")).contains("fleet.cattle.io")
    }));
}
