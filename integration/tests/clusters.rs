//! A fleet: the local cluster, one reached by kubeconfig, and one that runs the agent's chart.

use super::support::*;
use crate::runtime::http_status;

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
        let pushed = Downstream::start(&world.namespace);
        let pulling = Downstream::start(&world.namespace);
        let to_pushed = Line::to(pushed.port);
        let to_hub = Line::to(6443);

        world.secret("pushed", json!({"value": kubeconfig_for(to_pushed.port)}));
        let pushed_cluster = resource("Cluster", json!({"env": "test"}), json!({"kubeConfigSecret": "pushed"}));
        world.create("clusters", "pushed", pushed_cluster);
        world.create("clusters", "local", resource("Cluster", json!({"env": "dev"}), json!({})));
        let agent = join(&world, &pulling.kube, "pulling", to_hub.port, &Build::current());
        for cluster in ["clusters/pushed", "clusters/pulling"] {
            world.wait_reason(cluster, "Reachable", "Heartbeat");
        }
        Self { pushed, pulling, to_pushed, to_hub, agent, world }
    }

    /// A ConfigMap's value on `local`, `pushed` and `pulling`, in that order.
    fn values(&self, name: &str) -> Value {
        json!([self.world.value(name), self.pushed.kube.value(name), self.pulling.kube.value(name)])
    }

    #[track_caller]
    fn wait_values(&self, name: &str, expected: Value) {
        eventually(|| {
            if self.values(name) == expected {
                return Ok(());
            }
            Err(format!("{} {}", self.values(name), self.world.get(APP)["status"]))
        });
    }
}

/// No controller runs downstream, so this claim never binds there.
fn unbound_claim() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "c", "annotations": {"towline.dev/prune": "disabled"}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
    })
}

#[test]
fn each_cluster_gets_its_own_values_and_a_bad_commit_stops_at_the_canary() {
    let fleet = Fleet::start();
    let world = &fleet.world;
    let gold = json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "helm": {"values": {"tier": "gold"}}});
    let options = json!({
        "helm": {"values": {"who": "${ .ClusterName }-${ .ClusterValues.size }", "tier": "plain"}},
        "targetCustomizations": [gold],
        "rolloutStrategy": {"partitions": [{"name": "canary", "clusterName": "pushed"}]},
    });
    let write_version = |text: &str| {
        let value = format!("{text} {{{{ .Values.who }}}} {{{{ .Values.tier }}}}");
        world.repo.write("templates/a.yaml", config_map("a", &value))
    };
    let set_size = |cluster: &str| {
        world.patch(&format!("clusters/{cluster}"), json!({"spec": {"templateValues": {"size": 1}}}));
    };
    let everywhere = |text: &str| {
        json!([format!("{text} local-1 plain"), format!("{text} pushed-1 plain"), format!("{text} pulling-1 gold")])
    };

    world.create("clustergroups", "all", resource("ClusterGroup", json!({}), json!({"selector": {}})));
    let commit = write_version("v1").write("Chart.yaml", CHART).write("fleet.yaml", &options).commit();
    set_size("pushed");
    set_size("pulling");
    world.watch("app", json!({"targets": [{"clusterGroup": "all"}]}));
    fleet.wait_values("a", json!([null, "v1 pushed-1 plain", "v1 pulling-1 gold"]));
    assert_has(&world.unready("TemplateError"), &["helm.values.who", "size"]);

    set_size("local");
    assert_eq!(world.deployed(&commit)["status"]["summary"]["display"], "3/3");
    world.wait("clustergroups/all", |group| {
        group["status"]["summary"]["display"] == "3/3" && condition(group, "Ready")["status"] == "True"
    });
    assert_has(&world.kubectl("get tlcluster pulling"), &["True", "1/1"]);

    let bad = write_version("v2").write("templates/claim.json", unbound_claim()).commit();
    world.wait(APP, |repo| {
        let message = message_of(repo, "Ready");
        ["cluster pushed", "it is not bound", "waits for partition canary"].iter().all(|part| message.contains(part))
    });
    world.server.await_polls(2);
    assert_eq!(fleet.values("a"), json!(["v1 local-1 plain", "v2 pushed-1 plain", "v1 pulling-1 gold"]));

    world.edit(json!({"autoRollback": {"timeout": "1s"}}));
    assert_has(&world.unready("RolledBack"), &[&bad[..7]]);
    fleet.wait_values("a", everywhere("v1"));

    world.edit(json!({"autoRollback": {"timeout": "1h"}}));
    let mended = write_version("v3").remove("templates/claim.json").commit();
    world.deployed(&mended);
    assert_eq!(fleet.values("a"), everywhere("v3"));

    write_version("v4");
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
    assert_eq!(fleet.values("a"), json!(["2", "2", "2"]));
    assert_eq!(fleet.values("old"), json!([null, null, null]));

    fleet.to_hub.cut();
    world.delete(APP);
    fleet.wait_values("a", json!([null, null, "2"]));
    world.wait(APP, |repo| message_of(repo, "Ready").contains("cluster pulling"));
    world.delete("clusters/pulling");
    world.wait_gone(APP);
    assert_eq!(fleet.pulling.kube.value("a"), "2", "deleting a Cluster leaves its workloads");
}

/// The hub, as seen with each of the two tokens that a cluster's agent holds.
struct Credentials {
    agent: Kube,
    /// The join token, with which the agent renews its own.
    renewal: Kube,
}

fn add_cluster(world: &World, name: &str) -> Credentials {
    let install = run(&mut world.command("towline", &["cluster", "add", name]), "").unwrap();
    let cluster = world.get(&format!("clusters/{name}"));
    let (_, from_token) = install.split_once("token: ").unwrap();
    let join_token = from_token.lines().next().unwrap();
    let renewal = world.as_token(join_token).within(text_at(&cluster, "/status/namespace"));
    let agent = renewal.as_token(&renewal.token("agent"));
    Credentials { agent, renewal }
}

fn status_of(kube: &Kube, method: &str, object: &str) -> u16 {
    match kube.send(method, object, &json!({})) {
        Ok(_) => 200,
        Err(error) => http_status(&error),
    }
}

#[test]
fn an_agents_credential_reaches_only_its_own_and_ends_with_its_cluster() {
    let world = World::new("admin");
    let Credentials { agent: one, renewal } = add_cluster(&world, "one");
    let two = add_cluster(&world, "two").agent;
    let customize = |name| json!({"clusterName": name, "helm": {"values": {"secret": name}}});
    world.repo.write("Chart.yaml", CHART);
    world.repo.write("fleet.yaml", json!({"targetCustomizations": [customize("one"), customize("two")]}));
    world.repo.commit();
    world.watch("app", json!({"targets": [{"clusterSelector": {}}]}));

    let own = one.wait("bundledeployments/app", Value::is_object);
    let other = two.wait("bundledeployments/app", Value::is_object);
    assert!(!own.to_string().contains(text_at(&other, "/spec/values/0")));
    let own_values = format!("contents/{}", text_at(&own, "/spec/values/0"));
    assert!(one.within(&world.namespace).get(&own_values).is_object());

    assert_eq!(status_of(&one, "PATCH", "bundledeployments/app/status"), 200);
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
        assert_eq!(status_of(kube, method, object), 403, "{method} {object}");
    }

    world.delete("clusters/one");
    let is_dead = |kube: &Kube| status_of(kube, "GET", "bundledeployments") == 401;
    until("both tokens are dead", || is_dead(&one) && is_dead(&renewal));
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
        let refusal = format!("uses {key}, which is refused");
        world.wait("clusters/odd", |cluster| message_of(cluster, "Reachable").contains(&refusal));
    }
}

#[test]
fn labels_and_groups_retarget_with_no_job() {
    let world = World::new("admin");
    let relabel = |env: &str| world.patch("clusters/local", json!({"metadata": {"labels": {"env": env}}}));
    let not_in_the_lab = "targetCustomizations: [{clusterSelector: {matchLabels: {env: lab}}, doNotDeploy: true}]";
    world.repo.write("a/fleet.yaml", not_in_the_lab).set("a/a", "1");
    let commit = world.repo.write("b/fleet.yaml", "overrideTargets: [{clusterName: Shown}]").set("b/b", "1");
    world.watch("app", json!({"targets": [{"clusterGroupSelector": {"matchLabels": {"chosen": "yes"}}}]}));
    assert_has(&world.unready("NoClusters"), &["match no cluster"]);

    let selector = json!({"matchExpressions": [{"key": "env", "operator": "In", "values": ["dev", "lab"]}]});
    let group = resource("ClusterGroup", json!({"chosen": "yes"}), json!({"selector": selector}));
    world.create("clustergroups", "g", group);
    let labels = json!({"env": "dev", "management.cattle.io/cluster-display-name": "Shown"});
    world.create("clusters", "local", resource("Cluster", labels, json!({})));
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
    assert_eq!(world.value("a"), "1");
    assert_eq!(world.value("b"), "1");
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
    world.fetched_by("app", &commit);
    world.server.await_polls(1);
    assert_eq!(world.value("a"), "1");
}

/// The clusters are all the local one, reached by kubeconfig, so they share the one object.
#[test]
fn many_clusters_share_few_status_writes_and_a_bounded_status() {
    let world = World::new("own");
    let controller = world.start("controller", &[]);
    let _agent = world.start("agent", &[]);
    world.secret("kubeconfig", json!({"value": kubeconfig_for(6443)}));
    for number in 0..60 {
        let cluster = resource("Cluster", json!({}), json!({"kubeConfigSecret": "kubeconfig"}));
        world.create("clusters", &format!("c{number}"), cluster);
    }
    world.repo.set("a", "1");
    world.deploy(json!({"targets": [{"clusterSelector": {}}]}));

    controller.proxy.take_calls();
    world.repo.write("a.yaml", config_map("a", "2") + "unknown: field").commit();
    world.wait(APP, |repo| repo["status"]["summary"]["errApplied"] == 60);
    assert_eq!(list_at(&world.get("bundles/app"), "/status/notReady").len(), 10);
    let calls = controller.proxy.take_writes();
    let writes = calls.iter().filter(|call| call.path.contains("/gitrepos/") && call.status == 200).count();
    assert!(writes < 40, "{writes} writes for 60 reports");
}
