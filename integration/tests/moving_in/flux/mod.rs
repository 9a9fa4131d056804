//! Flux's resources, and the marks that its controllers leave.

mod releases;
mod settings;

use std::process::Command;

use super::*;

fn flux_resource(plural: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": group_version_of(plural), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn create_git_repository(world: &World) {
    let source = json!({"url": world.url(), "ref": {"branch": "main"}, "interval": "1s"});
    world.create("gitrepositories", "repo", flux_resource("gitrepositories", "GitRepository", "repo", source));
}

/// `spec` is laid over what all the Kustomizations have in common.
fn kustomization(world: &World, name: &str, spec: Value) -> Value {
    let usual = json!({
        "sourceRef": {"kind": "GitRepository", "name": "repo"},
        "path": format!("./{name}"),
        "targetNamespace": world.namespace,
        "prune": true,
        "interval": "1h",
    });
    flux_resource("kustomizations", "Kustomization", name, with(usual, spec))
}

fn install_crds(world: &World) {
    let everything = run(Command::new("flux").args(["install", "--export"]), "").unwrap();
    let documents = everything.split("\n---\n").filter(|text| text.contains("\nkind: CustomResourceDefinition\n"));
    world.apply_crds(&documents.collect::<Vec<_>>().join("\n---\n"));
}

fn imitate_kustomization(world: &World, name: &str, objects: &[Value]) {
    imitate_kustomization_on(world, world, name, objects);
}

/// The Kustomization is in `world`, and its objects go to `target`.
fn imitate_kustomization_on(target: &Kube, world: &World, name: &str, objects: &[Value]) {
    let labels =
        json!({"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": world.namespace});
    let mut entries = Vec::new();
    for object in objects {
        let labelled = with(object.clone(), json!({"metadata": {"labels": labels}}));
        apply_as(target, &["--server-side", "--field-manager=kustomize-controller"], &labelled);
        let (group, version) = text_at(object, "/apiVersion").split_once('/').unwrap_or(("", "v1"));
        let id = format!("{}_{}_{group}_{}", world.namespace, name_of(object), text_at(object, "/kind"));
        entries.push(json!({"id": id, "v": version}));
    }
    set_status(world, &format!("kustomizations/{name}"), json!({"inventory": {"entries": entries}}));
}
