//! Namespaces that misbehave, each in its own way.

use std::net::TcpListener;

use crate::integration::support::*;
use crate::integration::workloads::fixtures::*;

/// Each is far past the agent's 8 workers or its 4 Helm slots, or fills the chart's default of 10 Jobs.
const MANY_BUNDLES: usize = 100;
const MANY_RELEASES: usize = 12;
const MANY_REPOS: usize = 10;

/// The faults last until this is dropped.
pub struct BadNeighbours {
    /// These go first, or the namespaces could not be deleted.
    cluster_objects: Vec<Cleanup>,
    /// It takes connections, and never answers.
    silent_server: TcpListener,
    worlds: Vec<World>,
}

impl BadNeighbours {
    /// Returns once every fault has taken hold, and the GitRepos at fault say why they are stuck.
    pub fn start() -> Self {
        let silent_server = TcpListener::bind((NODE, 0)).unwrap();
        let mut all = Self { cluster_objects: Vec::new(), silent_server, worlds: Vec::new() };
        let faults: [fn(&mut Self, &World); 9] = [
            Self::slow_webhook_on_pruning,
            Self::slow_webhook_on_applying,
            Self::hanging_hooks,
            Self::hanging_waits,
            Self::dead_api,
            Self::undecodable_cluster,
            Self::refused_starts,
            Self::slow_starts,
            Self::full_pod_quota,
        ];
        for fault in faults {
            let world = World::new("admin");
            fault(&mut all, &world);
            all.worlds.push(world);
        }
        all
    }

    fn create(&mut self, world: &World, plural: &str, name: &str, body: Value) {
        world.create(plural, name, body);
        self.cluster_objects.push(Cleanup::of(world, plural, name));
    }

    fn slow_down(&mut self, world: &World, group: &str, plural: &str, operations: &[&str]) {
        let webhook = json!({
            "name": "slow.towline.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            "clientConfig": {"url": format!("https://{}/", self.silent_server.local_addr().unwrap())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
            // Kubernetes' own controllers have few workers too, and are not under test.
            "matchConditions": [{"name": "towline", "expression": "request.userInfo.username.contains('towline')"}],
            "rules": [{"apiGroups": [group], "apiVersions": ["v1"], "resources": [plural], "operations": operations}],
        });
        self.create(world, "validatingwebhookconfigurations", &world.namespace, json!({"webhooks": [webhook]}));
    }

    fn slow_webhook_on_pruning(&mut self, world: &World) {
        self.slow_down(world, "", "configmaps", &["DELETE"]);
        let many: Vec<_> = (0..200).map(|number| config_map(&format!("c{number}"), "1")).collect();
        world.repo.write("many.yaml", many.join("---\n")).write("stays.json", settings("stays"));
        world.deploy(json!({}));
        world.repo.remove("many.yaml").commit();
        world.wait("bundledeployments/app", |deployment| deployment["spec"]["prune"] == true);
    }

    fn slow_webhook_on_applying(&mut self, world: &World) {
        self.slow_down(world, "", "configmaps", &["CREATE", "UPDATE"]);
        for number in 0..MANY_BUNDLES {
            world.repo.write(&format!("b{number}/a.json"), settings(&format!("a{number}")));
        }
        world.repo.commit();
        world.watch("app", json!({"paths": ["*"]}));
        until("the bundles wait for the agent", || world.list("bundledeployments").len() >= MANY_BUNDLES);
    }

    fn hanging_releases(world: &World, options: &str, template: impl Fn(&str) -> Value) {
        for name in (0..MANY_RELEASES).map(|number| format!("r{number}")) {
            world.repo.write(&format!("{name}/Chart.yaml"), CHART).write(&format!("{name}/fleet.yaml"), options);
            world.repo.write(&format!("{name}/templates/a.json"), template(&name));
        }
        world.repo.commit();
        world.watch("app", json!({"paths": ["*"]}));
        until("some wait for a slot, and say so", || {
            world.list("bundles").iter().any(|bundle| message_of(bundle, "Ready").contains("agent.maxConcurrentHelm"))
        });
    }

    fn hanging_hooks(_: &mut Self, world: &World) {
        Self::hanging_releases(world, "", |name| helm_hook(name, "pre-install", "sleep 9999"));
        wait_message(world, APP, &["waiting for"]);
    }

    fn hanging_waits(_: &mut Self, world: &World) {
        let nowhere = json!({"spec": {"template": {"spec": {"nodeSelector": {"disk": "gold"}}}}});
        Self::hanging_releases(world, "helm: {timeoutSeconds: 3000}", |name| {
            with(healthy_workload(name), nowhere.clone())
        });
    }

    fn dead_api(&mut self, world: &World) {
        let doomed = format!("{}-doomed", world.namespace);
        self.cluster_objects.push(Cleanup::of(world, "namespaces", &doomed));
        world.repo.write("namespace.json", namespace(&doomed)).write("a.json", settings("a"));
        world.repo.write("fleet.yaml", format!("defaultNamespace: {}", world.namespace));
        world.deploy(json!({"targetNamespace": null}));

        let service = json!({"namespace": world.namespace, "name": "missing"});
        let spec = json!({
            "group": "dead.towline.test", "version": "v1", "service": service, "insecureSkipTLSVerify": true,
            "groupPriorityMinimum": 100, "versionPriority": 100,
        });
        self.create(world, "apiservices", "v1.dead.towline.test", json!({"spec": spec}));
        world.wait("apiservices/v1.dead.towline.test", |api| condition(api, "Available")["status"] == "False");
        world.repo.remove("namespace.json");
        world.push();
        wait_warning(world, "app", &[&doomed, "cannot be shown to be empty"]);
    }

    fn undecodable_cluster(_: &mut Self, world: &World) {
        let nest = (0..130).fold(json!(1), |inner, _| json!({"a": inner}));
        let cluster = with(
            resource("Cluster", json!({}), json!({"templateValues": nest})),
            json!({"metadata": {"name": "deep"}}),
        );
        run(&mut world.command("kubectl", &["create", "--filename", "-"]), &cluster.to_string()).unwrap();
        world.repo.set("a", "1");
        world.watch("app", json!({}));
        wait_message(world, APP, &["Cluster deep cannot be read"]);
    }

    /// Returns the names of the GitRepos.
    fn many_repos(world: &World) -> Vec<String> {
        world.repo.set("a", "1");
        let create = |number| name_of(&world.watch(&format!("r{number}"), json!({"pollingInterval": "1m"}))).to_owned();
        (0..MANY_REPOS).map(|number| format!("gitrepos/{}", create(number))).collect()
    }

    fn refused_starts(&mut self, world: &World) {
        let name = &world.namespace;
        let rule = json!({"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"], "operations": ["CREATE", "UPDATE"]});
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let policy = json!({
            "matchConstraints": {"namespaceSelector": selector, "resourceRules": [rule]},
            "validations": [{"expression": "object.spec.suspend == true", "message": "no Job may run here"}],
        });
        self.create(world, "validatingadmissionpolicies", name, json!({"spec": policy}));
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        self.create(world, "validatingadmissionpolicybindings", name, binding);
        until("the policy holds", || world.send("POST", "jobs?dryRun=All", &job("probe", "true")).is_err());

        for repo in Self::many_repos(world) {
            assert_has(&world.wait_reason(&repo, "Admitted", "JobNotStarted"), &["no Job may run here"]);
            world.wait_reason(&repo, "Ready", "JobNotStarted");
        }
    }

    fn slow_starts(&mut self, world: &World) {
        self.slow_down(world, "batch", "jobs", &["UPDATE"]);
        let repos = Self::many_repos(world);
        until("one says that its start is slow", || {
            repos
                .iter()
                .any(|repo| message_of(&world.get(repo), "Ready").contains("an admission webhook may be the cause"))
        });
    }

    fn full_pod_quota(_: &mut Self, world: &World) {
        world.create("resourcequotas", "none", json!({"spec": {"hard": {"pods": "0"}}}));
        world.wait("resourcequotas/none", |quota| quota["status"]["used"].is_object());
        for repo in Self::many_repos(world) {
            assert_has(&world.wait_reason(&repo, "Ready", "FailedCreate"), &["exceeded quota"]);
        }
    }
}

/// Writes a plain bundle and a chart, each with a Service of this port and an object that the next call drops.
pub fn write_good_bundles(world: &World, port: u16) {
    let ports = json!({"ports": [{"name": "http", "port": port}]});
    world
        .repo
        .write("plain/web.json", service("plain", ports.clone()))
        .write("plain/a.json", settings(&format!("a{port}")));
    world.repo.write("chart/Chart.yaml", CHART).write("chart/templates/web.json", service("chart", ports));
}
