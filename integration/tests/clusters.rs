//! A fleet: the local cluster, one reached by kubeconfig, and one that runs the agent's chart.

use super::support::*;

/// Cluster `pushed` is reached by kubeconfig, and `pulling` dials out. Each does so over a line that can be cut.
struct Fleet {
    pushed: Downstream,
    pulling: Downstream,
    to_pushed: Line,
    to_hub: Line,
    agent: Daemon,
    world: World,
}

fn start_agent(downstream: &Kube) -> Daemon {
    run_installed_agent(downstream, &Build::current())
}

impl Fleet {
    fn start() -> Self {
        let world = World::new("admin");
        let [pushed, pulling] = [(); 2].map(|()| Downstream::start(&world.namespace));
        let (to_pushed, to_hub) = (Line::to(pushed.port), Line::to(6443));
        world.secret("pushed", json!({"value": kubeconfig_for(to_pushed.port)}));
        world.create(
            "clusters",
            "pushed",
            resource("Cluster", json!({"env": "test"}), json!({"kubeConfigSecret": "pushed"})),
        );
        world.create("clusters", "local", resource("Cluster", json!({"env": "dev"}), json!({})));
        let agent = join(&world, &pulling.kube, "pulling", to_hub.port, &Build::current());
        for cluster in ["clusters/pushed", "clusters/pulling"] {
            world.wait_reason(cluster, "Reachable", "Heartbeat");
        }
        Self { pushed, pulling, to_pushed, to_hub, agent, world }
    }

    fn values(&self, name: &str) -> Value {
        [&self.world, &self.pushed.kube, &self.pulling.kube].map(|kube: &Kube| kube.value(name)).into_iter().collect()
    }

    #[track_caller]
    fn wait_values(&self, name: &str, expected: Value) {
        eventually(|| {
            Some(self.values(name))
                .filter(|found| *found == expected)
                .ok_or_else(|| format!("{} {}", self.values(name), self.world.get(APP)["status"]))
        });
    }
}

#[test]
fn each_cluster_gets_its_own_values_and_a_bad_commit_stops_at_the_canary() {
    let fleet = Fleet::start();
    let world = &fleet.world;
    let options = json!({
        "helm": {"values": {"who": "${ .ClusterName }-${ .ClusterValues.size }", "tier": "plain"}},
        "targetCustomizations": [{"clusterSelector": {"matchLabels": {"env": "prod"}}, "helm": {"values": {"tier": "gold"}}}],
        "rolloutStrategy": {"partitions": [{"name": "canary", "clusterName": "pushed"}]},
    });
    let version = |text: &str| {
        world
            .repo
            .write("templates/a.yaml", config_map("a", &format!("{text} {{{{ .Values.who }}}} {{{{ .Values.tier }}}}")))
    };
    let size =
        |cluster: &str| world.patch(&format!("clusters/{cluster}"), json!({"spec": {"templateValues": {"size": 1}}}));
    let all = |text: &str| {
        json!([format!("{text} local-1 plain"), format!("{text} pushed-1 plain"), format!("{text} pulling-1 gold")])
    };
    world.create("clustergroups", "all", resource("ClusterGroup", json!({}), json!({"selector": {}})));
    let commit = version("v1").write("Chart.yaml", CHART).write("fleet.yaml", &options).commit();
    drop((size("pushed"), size("pulling")));
    world.watch("app", json!({"targets": [{"clusterGroup": "all"}]}));
    fleet.wait_values("a", json!([null, "v1 pushed-1 plain", "v1 pulling-1 gold"]));
    assert_has(&world.unready("TemplateError"), &["helm.values.who", "size"]);
    size("local");
    assert_eq!(world.deployed(&commit)["status"]["summary"]["display"], "3/3");
    world.wait("clustergroups/all", |group| {
        group["status"]["summary"]["display"] == "3/3" && condition(group, "Ready")["status"] == "True"
    });
    assert_has(&world.kubectl("get tlcluster pulling"), &["True", "1/1"]);

    // No controller runs downstream, so a claim never binds there.
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    let bad = version("v2").write("templates/claim.json", json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "c", "annotations": {"towline.dev/prune": "disabled"}}, "spec": claim})).commit();
    world.wait(APP, |repo| {
        ["cluster pushed", "it is not bound", "waits for partition canary"]
            .iter()
            .all(|part| text_at(condition(repo, "Ready"), "/message").contains(part))
    });
    world.server.await_polls(2);
    assert_eq!(fleet.values("a"), json!(["v1 local-1 plain", "v2 pushed-1 plain", "v1 pulling-1 gold"]));
    world.edit(json!({"autoRollback": {"timeout": "1s"}}));
    assert_has(&world.unready("RolledBack"), &[&bad[..7]]);
    fleet.wait_values("a", all("v1"));

    world.edit(json!({"autoRollback": {"timeout": "1h"}}));
    world.deployed(&version("v3").remove("templates/claim.json").commit());
    assert_eq!(fleet.values("a"), all("v3"));

    version("v4");
    let diff = run(world.command("towline", &["diff", "app"]).arg(&world.repo.directory), "").unwrap();
    assert_has(
        &diff,
        &["pulling: 0 to create, 1 to change", "+  v: \"v4 pulling-1 gold\"", "-  v: \"v3 local-1 plain\""],
    );
}

#[test]
fn a_cut_line_deletes_nothing_holds_up_no_other_and_is_recovered_from() {
    let mut fleet = Fleet::start();
    fleet.world.repo.write("old.yaml", config_map("old", "1")).set("a", "1");
    let first = fleet.world.deploy(json!({"targets": [{"clusterSelector": {}}], "autoRollback": {"timeout": "1s"}}));
    fleet.to_hub.cut();
    fleet.to_pushed.cut();
    let world = &fleet.world;
    world.wait(APP, |repo| repo["status"]["summary"]["unreachable"] == 2);
    assert_has(&world.unready("ClusterUnreachable"), &["no heartbeat", &first[..7]]);
    let second = world.repo.remove("old.yaml").set("a", "2");
    fleet.wait_values("old", json!([null, "1", "1"]));
    world.server.await_polls(3);
    assert_eq!(fleet.values("a"), json!(["2", "1", "1"]), "an outage causes no rollback");

    // It starts again while cut off, and after its join token is of no more use.
    fleet.agent.signal("TERM");
    assert!(fleet.agent.succeeded());
    fleet.pulling.kube.within(SYSTEM).secret("towline-hub", json!({"token": "expired"}));
    fleet.agent = start_agent(&fleet.pulling.kube);
    world.edit(json!({"autoRollback": null}));
    fleet.to_hub.mend();
    fleet.to_pushed.mend();
    world.deployed(&second);
    assert_eq!((fleet.values("a"), fleet.values("old")), (json!(["2", "2", "2"]), json!([null, null, null])));

    fleet.to_hub.cut();
    world.delete(APP);
    fleet.wait_values("a", json!([null, null, "2"]));
    world.wait(APP, |repo| text_at(condition(repo, "Ready"), "/message").contains("cluster pulling"));
    world.delete("clusters/pulling");
    world.wait_gone(APP);
    assert_eq!(fleet.pulling.kube.value("a"), "2", "deleting a Cluster leaves its workloads");
}

#[test]
fn an_agents_credential_reaches_only_its_own_and_ends_with_its_cluster() {
    let world = World::new("admin");
    let credential = |name: &str| {
        let command = run(&mut world.command("towline", &["cluster", "add", name]), "").unwrap();
        let hub = text_at(&world.get(&format!("clusters/{name}")), "/status/namespace").to_owned();
        let join = world.as_token(command.split_once("token: ").unwrap().1.lines().next().unwrap()).within(&hub);
        (join.as_token(&join.token("agent")), join)
    };
    let ((one, renewal), (two, _)) = (credential("one"), credential("two"));
    let customize = |name| json!({"clusterName": name, "helm": {"values": {"secret": name}}});
    world
        .repo
        .write("Chart.yaml", CHART)
        .write("fleet.yaml", json!({"targetCustomizations": [customize("one"), customize("two")]}))
        .commit();
    world.watch("app", json!({"targets": [{"clusterSelector": {}}]}));
    let [own, other] = [&one, &two].map(|agent| agent.wait("bundledeployments/app", Value::is_object));
    assert!(!own.to_string().contains(text_at(&other, "/spec/values/0")));
    assert!(one.within(&world.namespace).get(&format!("contents/{}", text_at(&own, "/spec/values/0"))).is_object());

    let code = |kube: &Kube, method, object: &str| {
        kube.send(method, object, &json!({})).map_or_else(|error| crate::runtime::http_status(&error), |_| 200)
    };
    assert_eq!(code(&one, "PATCH", "bundledeployments/app/status"), 200);
    for (kube, method, object) in [
        (&one, "PATCH", "bundledeployments/app"),
        (&renewal, "GET", "bundledeployments"),
        (&one, "POST", "serviceaccounts/agent/token"),
        (&one.within(&two.namespace), "GET", "bundledeployments/app"),
        (&renewal.within(&two.namespace), "POST", "serviceaccounts/agent/token"),
        (&one.within(&world.namespace), "GET", "contents"),
        (&one.within(&world.namespace), "GET", "bundles/app"),
        (&one.within(&world.namespace), "GET", "secrets"),
    ] {
        assert_eq!(code(kube, method, object), 403, "{method} {object}");
    }
    world.delete("clusters/one");
    until("both tokens are dead", || [&one, &renewal].iter().all(|kube| code(kube, "GET", "bundledeployments") == 401));
    world.wait_gone(&format!("namespaces/{}", one.namespace));
}

#[test]
fn a_kubeconfig_that_runs_a_program_or_reads_a_file_is_refused() {
    let world = World::new("admin");
    world.create("clusters", "odd", resource("Cluster", json!({}), json!({"kubeConfigSecret": "odd"})));
    let trap = world.files.path().join("ran");
    for (key, value) in
        [("exec", json!({"command": "touch", "args": [trap]})), ("tokenFile", json!(trap)), ("client-key", json!(trap))]
    {
        let mut config = world.kubeconfig_with("t");
        config["users"][0]["user"][key] = value;
        world.secret("odd", json!({"value": config.to_string()}));
        world.wait("clusters/odd", |cluster| {
            text_at(condition(cluster, "Reachable"), "/message").contains(&format!("uses {key}, which is refused"))
        });
    }
}

#[test]
fn labels_and_groups_retarget_with_no_job() {
    let world = World::new("admin");
    let relabel = |env: &str| world.patch("clusters/local", json!({"metadata": {"labels": {"env": env}}}));
    world
        .repo
        .write(
            "a/fleet.yaml",
            "targetCustomizations: [{clusterSelector: {matchLabels: {env: lab}}, doNotDeploy: true}]",
        )
        .set("a/a", "1");
    let commit = world.repo.write("b/fleet.yaml", "overrideTargets: [{clusterName: Shown}]").set("b/b", "1");
    world.watch("app", json!({"targets": [{"clusterGroupSelector": {"matchLabels": {"chosen": "yes"}}}]}));
    assert_has(&world.unready("NoClusters"), &["match no cluster"]);
    let selector = json!({"matchExpressions": [{"key": "env", "operator": "In", "values": ["dev", "lab"]}]});
    world.create(
        "clustergroups",
        "g",
        resource("ClusterGroup", json!({"chosen": "yes"}), json!({"selector": selector})),
    );
    world.create(
        "clusters",
        "local",
        resource("Cluster", json!({"env": "dev", "management.cattle.io/cluster-display-name": "Shown"}), json!({})),
    );
    for name in ["a", "b"] {
        world.wait_value(name, "1");
    }
    world.deployed(&commit);

    world.patch("clusters/local", json!({"spec": {"paused": true}}));
    relabel("lab");
    assert_has(&world.unready("Paused"), &["the Cluster is paused"]);
    assert_eq!(world.value("a"), "1", "a removal obeys a pause");
    world.patch("clusters/local", json!({"spec": {"paused": false}}));
    world.wait_gone("configmaps/a");
    relabel("dev");
    world.wait_value("a", "1");
    assert_eq!(world.server.clones(), 1);

    world.delete("clusters/local");
    until("its BundleDeployments go", || world.list("bundledeployments").is_empty());
    assert_eq!((world.value("a"), world.value("b")), (json!("1"), json!("1")));
}

#[test]
fn without_targets_a_default_group_of_other_clusters_stops_everything() {
    let world = World::new("admin");
    world.repo.set("a", "1");
    world.deploy(json!({}));
    world.create("clusters", "edge", resource("Cluster", json!({}), json!({})));
    world.create("clustergroups", "default", resource("ClusterGroup", json!({}), json!({"selector": {}})));
    assert_has(&world.unready("TargetsRequired"), &["spec.targets"]);
    let commit = world.repo.set("a", "2");
    world.wait(APP, |repo| repo["status"]["fetchedCommit"] == commit);
    world.server.await_polls(1);
    assert_eq!(world.value("a"), "1");
}

/// The clusters are all the local one, reached by kubeconfig, so they share the one object.
#[test]
fn many_clusters_share_few_status_writes_and_a_bounded_status() {
    let world = World::new("own");
    let (controller, _agent) = (world.start("controller", &[]), world.start("agent", &[]));
    world.secret("kubeconfig", json!({"value": kubeconfig_for(6443)}));
    for number in 0..60 {
        world.create(
            "clusters",
            &format!("c{number}"),
            resource("Cluster", json!({}), json!({"kubeConfigSecret": "kubeconfig"})),
        );
    }
    world.repo.set("a", "1");
    world.deploy(json!({"targets": [{"clusterSelector": {}}]}));
    controller.proxy.take_calls();
    world.repo.write("a.yaml", config_map("a", "2") + "unknown: field").commit();
    world.wait(APP, |repo| repo["status"]["summary"]["errApplied"] == 60);
    assert_eq!(list_at(&world.get("bundles/app"), "/status/notReady").len(), 10);
    let writes = controller
        .proxy
        .take_writes()
        .iter()
        .filter(|call| call.path.contains("/gitrepos/") && call.status == 200)
        .count();
    assert!(writes < 40, "{writes} writes for 60 reports");
}
