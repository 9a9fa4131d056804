//! Argo CD itself, or the marks that it leaves.

use std::path::Path;
use std::process::Command;

use super::super::*;

pub fn argo_resource(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "spec": spec})
}

/// Runs Redis, and Argo CD's repository server and controllers, for one namespace.
pub fn start_argo_cd(world: &World, directory: &Path) -> Vec<Daemon> {
    world.apply_crds(&std::fs::read_to_string(directory.join("crds.yaml")).unwrap());
    let labelled = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
    world.create("configmaps", "argocd-cm", labelled.clone());
    world.create("secrets", "argocd-secret", with(labelled, json!({"stringData": {"server.secretkey": "test"}})));
    let anywhere = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    world.create("appprojects", "default", argo_resource("AppProject", anywhere));

    let redis = free_port();
    let repositories = free_port();
    let start = |program: &str, flags: &str| {
        let mut command = Command::new(directory.join("argocd"));
        command.env("ARGOCD_BINARY_NAME", format!("argocd-{program}")).env("KUBECONFIG", &world.kubeconfig);
        command.env("ARGOCD_FAKE_IN_CLUSTER", "true").env("ARGOCD_GPG_ENABLED", "false");
        // Git asks `argocd` for a repository's login.
        command.env("PATH", format!("{}:{}", directory.display(), std::env::var("PATH").unwrap()));
        command.env("ARGOCD_ASK_PASS_SOCK", world.files.path().join("ask-pass"));
        for variable in ["ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH"] {
            command.env(variable, world.files.path());
        }
        Daemon::start(command.args(flags.split(' ')))
    };
    let namespace = &world.namespace;
    let cache = format!("--redis=127.0.0.1:{redis} --metrics-port={}", free_port());
    let own_cache = format!("--redis=127.0.0.1:{redis} --metrics-port={}", free_port());
    let sets = format!("--metrics-addr=0 --probe-addr=0 --webhook-addr=127.0.0.1:{}", free_port());
    vec![
        Daemon::serving(
            Command::new(directory.join("redis-server"))
                .args(["--port", &redis.to_string(), "--save", ""])
                .current_dir(world.files.path()),
            redis,
        ),
        start("repo-server", &format!("--port={repositories} {own_cache}")),
        start("application-controller", &format!("-n={namespace} --repo-server=127.0.0.1:{repositories} {cache}")),
        start(
            "applicationset-controller",
            &format!("-n={namespace} --argocd-repo-server=127.0.0.1:{repositories} {sets}"),
        ),
    ]
}

pub fn imitate_crd(world: &World, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({"group": "argoproj.io", "names": {"kind": kind, "plural": plural}});
    let mut definition = with(crd(world), json!({"metadata": {"name": format!("{plural}.argoproj.io")}, "spec": spec}));
    let version = with(definition["spec"]["versions"][0].take(), json!({"name": "v1alpha1"}));
    definition["spec"]["versions"] = json!([version]);
    world.apply_crds(&definition.to_string());
}

/// Argo CD applies on the client's side unless it is told otherwise.
pub fn imitate_sync(destination: &Kube, application: &str, objects: &[Value]) {
    for object in objects {
        let tracking = json!({"argocd.argoproj.io/tracking-id": format!("{application}:{}", name_of(object))});
        apply_as(destination, &["--field-manager=argocd-controller"], &annotated(object.clone(), tracking));
    }
}
