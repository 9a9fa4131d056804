//! An Application with a chart, and an ApplicationSet for each generator: of directories, of a list and of clusters.
//!
//! It is one test, because the import reads all namespaces. The repository needs a login.

mod tool;

use std::path::PathBuf;

use self::tool::{argo_resource, imitate_crd, imitate_sync, start_argo_cd};
use super::super::workloads::fixtures::Cleanup;
use super::*;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const IN_CLUSTER: &str = "https://kubernetes.default.svc";
const TEAMS: [&str; 2] = ["red", "blue"];

fn write_repository(world: &World) {
    write_chart(world);
    world.repo.write("charts/shop/prod.yaml", "notes: {obsolete: 'yes'}");
    world.repo.write("apps/web/web.yaml", old_workload("web"));
    world.repo.write("apps/web/drafts/a.yaml", config_map("draft", "1"));
    for team in TEAMS {
        world.repo.write(&format!("teams/{team}/service.yaml"), old_service(team));
    }
    world.repo.write("edge/gateway.yaml", old_service("gateway")).commit();
    world.server.knobs().login = Some(format!("argo:{PASSWORD}"));
}

fn server_of(cluster: &Downstream) -> String {
    format!("https://{NODE}:{}", cluster.port)
}

/// Tells Argo CD of the repository's login, and of the cluster `edge`.
fn create_argo_secrets(world: &World, edge: &Downstream) {
    let create = |name: &str, labels: Value, data: Value| {
        world.create("secrets", name, json!({"metadata": {"labels": labels}, "stringData": data}));
    };
    let login = json!({"url": world.url(), "username": "argo", "password": PASSWORD});
    create("login", json!({"argocd.argoproj.io/secret-type": "repository"}), login);

    let kubeconfig: Value = serde_yaml::from_str(&kubeconfig_for(edge.port)).unwrap();
    let user = &kubeconfig["users"][0]["user"];
    let config = json!({"tlsClientConfig": {
        "caData": kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"],
        "certData": user["client-certificate-data"],
        "keyData": user["client-key-data"],
    }});
    let cluster = json!({"name": "edge", "server": server_of(edge), "config": config.to_string()});
    create("edge", json!({"argocd.argoproj.io/secret-type": "cluster", "tier": "edge"}), cluster);
}

/// The name and the spec of an Application.
fn template(world: &World, name: &str, path: &str, server: &str) -> Value {
    let spec = json!({
        "project": "default",
        "source": {"repoURL": world.url(), "targetRevision": "main", "path": path},
        "destination": {"server": server, "namespace": world.namespace},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
    });
    json!({"metadata": {"name": name}, "spec": spec})
}

fn create_application(world: &World, template: Value) {
    let name = name_of(&template).to_owned();
    let usual = with(argo_resource("Application", json!({})), json!({"metadata": {"finalizers": [FINALIZER]}}));
    world.create("applications", &name, with(usual, template));
}

fn create_argo_resources(world: &World) {
    let values = json!({"spec": {"source": {"helm": {"valueFiles": ["prod.yaml"]}}}});
    create_application(world, with(template(world, "shop", "charts/shop", IN_CLUSTER), values));

    let create_set = |name: &str, generator: Value, template: Value| {
        let spec = json!({"generators": [generator], "template": template});
        world.create("applicationsets", name, argo_resource("ApplicationSet", spec));
    };
    let directories = json!({"repoURL": world.url(), "revision": "main", "directories": [{"path": "apps/*"}]});
    create_set("apps", json!({"git": directories}), template(world, "{{path.basename}}", "{{path}}", IN_CLUSTER));
    let list = json!({"elements": TEAMS.map(|team| json!({"team": team}))});
    create_set("teams", json!({"list": list}), template(world, "{{team}}", "teams/{{team}}", IN_CLUSTER));
    let clusters = json!({"selector": {"matchLabels": {"tier": "edge"}}});
    create_set("gateways", json!({"clusters": clusters}), template(world, "gateway-{{name}}", "edge", "{{server}}"));
}

/// Makes the Applications that the sets would, and the objects of all.
fn imitate_controllers(world: &World, edge: &Downstream) {
    let generate = |set: &str, template: Value| {
        let set = world.get(&format!("applicationsets/{set}"));
        let owner =
            json!({"apiVersion": set["apiVersion"], "kind": set["kind"], "name": name_of(&set), "uid": uid(&set)});
        let application = format!("applications/{}", name_of(&template));
        create_application(world, with(template, json!({"metadata": {"ownerReferences": [owner]}})));
        set_status(world, &application, json!({"sourceType": "Directory"}));
    };
    generate("apps", template(world, "web", "apps/web", IN_CLUSTER));
    imitate_sync(world, "web", &[old_workload("web")]);
    for team in TEAMS {
        generate("teams", template(world, team, &format!("teams/{team}"), IN_CLUSTER));
        imitate_sync(world, team, &[old_service(team)]);
    }
    generate("gateways", template(world, "gateway-edge", "edge", &server_of(edge)));
    imitate_sync(&edge.kube, "gateway-edge", &[old_service("gateway")]);

    set_status(world, "applications/shop", json!({"sourceType": "Helm"}));
    imitate_sync(world, "shop", &[old_workload("shop"), service("shop", json!({}))]);
}

/// Returns Argo CD's programs, if the real ones run.
fn deploy_with_argo_cd(world: &World, edge: &Downstream) -> Vec<Daemon> {
    create_argo_secrets(world, edge);
    let Some(directory) = std::env::var_os("TOWLINE_ARGOCD") else {
        imitate_crd(world, "Application");
        imitate_crd(world, "ApplicationSet");
        create_argo_resources(world);
        imitate_controllers(world, edge);
        return Vec::new();
    };
    let programs = start_argo_cd(world, &PathBuf::from(directory));
    create_argo_resources(world);
    for name in ["shop", "web", "red", "blue", "gateway-edge"] {
        world.wait(&format!("applications/{name}"), |found| found["status"]["operationState"]["phase"] == "Succeeded");
    }
    programs
}

/// The collector learns of new kinds only every 30 seconds. Until it has read the Applications, it cannot orphan them.
fn await_garbage_collector(world: &World) {
    let owner =
        json!({"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "00000000-0000-0000-0000-000000000000"});
    let ownerless = json!({"metadata": {"ownerReferences": [owner]}});
    let probe = with(argo_resource("Application", json!({})), template(world, "probe", "nothing", IN_CLUSTER));
    world.create("applications", "probe", with(probe, ownerless));
    world.wait_gone("applications/probe");
}

/// Says for one object of each GitRepo whether it has the field that git drops.
fn obsolete_fields(world: &World, edge: &Kube) -> Vec<bool> {
    let local =
        ["deployments/web", "deployments/shop", "services/red", "services/blue"].map(|object| world.get(object));
    local.into_iter().chain([edge.get(GATEWAY)]).map(|object| object.pointer(OBSOLETE).is_some()).collect()
}

#[test]
fn taking_over_restarts_nothing_and_owns_every_field() {
    let world = World::new("admin");
    let edge = Downstream::start(&world.namespace);
    edge.kube.create("namespaces", &world.namespace, json!({}));
    write_repository(&world);
    let _cleanups = ["applications", "applicationsets"]
        .map(|plural| Cleanup::of(&world, "customresourcedefinitions", &format!("{plural}.argoproj.io")));
    let _programs = deploy_with_argo_cd(&world, &edge);
    let before = running_objects(&world, &["web", "shop"]);
    let gateway_before = uid(&edge.kube.get(GATEWAY));
    await_garbage_collector(&world);

    let mut agents = Vec::new();
    let steps = import_and_follow(&world, &["argocd"], |step| match step {
        ByHand::Compare { file } => assert_has(&live_diff(&world, "apps", file), &["0 to create", "0 to delete"]),
        ByHand::Join { install } => agents.push(install_agent(&edge.kube, install, &Build::current())),
        ByHand::Unpause => panic!("every Application is synced automatically"),
    });
    assert_has(&steps, &["Argo CD made no Helm release", "Uninstall Argo CD"]);
    assert!(world.list("applications").is_empty() && world.list("applicationsets").is_empty());
    assert_eq!(world.names("gitrepos"), ["apps", "blue", "gateways", "red", "shop"]);
    assert_eq!(running_objects(&world, &["web", "shop"]), before);
    assert_eq!(uid(&edge.kube.get(GATEWAY)), gateway_before);
    assert_eq!(obsolete_fields(&world, &edge.kube), [true; 5]);
    assert_eq!(world.value("draft"), Value::Null, "Argo CD does not look into subdirectories");

    world.repo.write("apps/web/web.yaml", healthy_workload("web")).write("charts/shop/prod.yaml", "notes: {a: b}");
    world.repo.write("apps/new/service.yaml", service("new", json!({})));
    for team in TEAMS {
        world.repo.write(&format!("teams/{team}/service.yaml"), service(team, json!({})));
    }
    world.repo.write("edge/gateway.yaml", service("gateway", json!({})));
    push_to(&world, &["apps", "blue", "gateways", "red", "shop"]);
    assert_eq!(obsolete_fields(&world, &edge.kube), [false; 5]);
    assert_eq!(world.names("services"), ["blue", "new", "red", "shop"]);

    // Its objects can be removed only while the agent runs.
    world.delete("gitrepos/gateways");
    world.wait_gone("gitrepos/gateways");
}
