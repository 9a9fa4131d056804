//! What must hold once the faults have stopped.

use std::collections::{BTreeMap, BTreeSet};

use super::companions::{self, Operator};
use super::faults::Rig;
use super::model::Commit;
use crate::integration::support::*;

const OWN_JOBS: &str = "jobs?labelSelector=towline.dev/gitrepo";
const OWN_PODS: &str = "pods?labelSelector=towline.dev/gitrepo";

#[track_caller]
fn settle(rig: &mut Rig, mut look: impl FnMut(&Rig) -> Result<(), String>) {
    eventually(|| {
        rig.revive();
        look(rig)
    });
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: T, wanted: T) -> Result<(), String> {
    if found == wanted { Ok(()) } else { Err(format!("{what}: found {found:?}, wanted {wanted:?}")) }
}

fn is_deployed(kube: &Kube, commit: &Commit) -> Result<(), String> {
    let repo = kube.get(APP);
    let ready = condition(&repo, "Ready");
    let found = (&repo["status"]["deployedCommit"], &ready["status"], &ready["observedGeneration"]);
    same(&ready.to_string(), found, (&json!(commit.id), &json!("True"), &repo["metadata"]["generation"]))
}

fn objects(kube: &Kube) -> BTreeMap<String, Value> {
    let ours = kube.list("configmaps").into_iter().filter(|object| object["data"]["v"].is_string());
    ours.map(|object| (text_at(&object, "/metadata/name").to_owned(), object)).collect()
}

/// The specs of the workloads, less what the server allocates.
fn workloads(kube: &Kube, group: &str) -> Vec<Value> {
    let all = companions::PLURALS.iter().flat_map(|plural| kube.list(plural)).chain(companions::widgets(kube, group));
    let allocated = json!({"clusterIP": null, "clusterIPs": null, "volumeName": null});
    all.map(|object| json!([name_of(&object), with(object["spec"].clone(), allocated.clone())])).collect()
}

/// The status of each release's last revision.
fn releases(kube: &Kube) -> BTreeMap<String, String> {
    let mut records = kube.list("secrets?labelSelector=owner%3Dhelm");
    let label = |record: &Value, name: &str| text_at(&record["metadata"]["labels"][name], "").to_owned();
    records.sort_by_key(|record| label(record, "version").parse::<u32>().unwrap());
    records.iter().map(|record| (label(record, "name"), label(record, "status"))).collect()
}

/// Each inventory lists just what its directory holds, with the UIDs that are live.
fn check_inventories(kube: &Kube, commit: &Commit) -> Result<(), String> {
    let live = objects(kube);
    let entry =
        |(name, (home, _)): (&String, &(&str, _))| (format!("app-apps-{home}"), name.clone(), live.get(name).map(uid));
    let mut listed = BTreeSet::new();
    for deployment in kube.list("bundledeployments") {
        let entries =
            list_at(&deployment, "/status/inventory/entries").iter().filter(|entry| entry["kind"] == "ConfigMap");
        listed.extend(entries.map(|entry| {
            let bundle = text_at(&deployment, "/spec/bundle").to_owned();
            (bundle, text_at(entry, "/name").to_owned(), entry["uid"].as_str().map(str::to_owned))
        }));
    }
    same("inventories", listed, commit.objects.iter().map(entry).collect())
}

fn check_litter(kube: &Kube, commit: &Commit) -> Result<(), String> {
    let bundles: Vec<_> = commit.directories().iter().map(|home| format!("app-apps-{home}")).collect();
    same("Bundles", &kube.names("bundles"), &bundles)?;
    same("BundleDeployments", &kube.names("bundledeployments"), &bundles)?;
    same(
        "surplus Jobs and pods",
        [OWN_JOBS, OWN_PODS].map(|own| kube.list(own)).map(|all| all.len().saturating_sub(1)),
        [0, 0],
    )?;
    let snapshots = kube.list("snapshots");
    same("surplus Snapshots", snapshots.len().saturating_sub(10), 0)?;
    let named = json!(snapshots).to_string();
    same(
        "unnamed Contents",
        kube.names("contents").into_iter().filter(|name| !named.contains(name)).collect(),
        Vec::new(),
    )
}

pub fn converges(world: &World, rig: &mut Rig, commit: &Commit) {
    settle(rig, |_| {
        is_deployed(world, commit)?;
        check_inventories(world, commit)?;
        same(
            "bundles with objects in use",
            world.list("bundledeployments").iter().any(|found| found["status"]["inUse"] == true),
            false,
        )?;
        check_litter(world, commit)
    });
    // Longer than a Lease, so that a process which has yet to lead gets its say.
    settle(rig, |rig| {
        rig.take_writes();
        world.server.await_polls(10);
        same("writes at rest", rig.take_writes(), Vec::new())
    });
    let log = rig.log();
    assert!(!log.contains("panicked"), "{:?}", log.lines().find(|line| line.contains("panicked")));
}

pub fn equals_a_fresh_deploy(world: &World, rig: &mut Rig, commit: &Commit, group: &str) {
    let fresh = World::named(&format!("{}-fresh", world.namespace));
    let _operator = Operator::start(&fresh, group);
    fresh.watch("app", json!({"repo": world.url(), "paths": ["apps"]}));
    settle(rig, |_| is_deployed(&fresh, commit));
    let contents = |kube: &Kube| {
        let part =
            |object: &Value| json!([object["data"], object["metadata"]["labels"], object["metadata"]["annotations"]]);
        let text = |object| part(object).to_string().replace(&kube.namespace, "NAMESPACE");
        objects(kube).iter().map(|(name, object)| (name.clone(), text(object))).collect::<BTreeMap<_, _>>()
    };
    assert_eq!(contents(world), contents(&fresh));
    assert_eq!(workloads(world, group), workloads(&fresh, group));
    assert_eq!(releases(world), releases(&fresh));
    assert!(objects(world).keys().eq(commit.objects.keys()));
    fresh.delete(APP);
    settle(rig, |_| same("the fresh GitRepo", fresh.get(APP), Value::Null));
}

pub fn leaves_nothing_behind(world: &World, rig: &mut Rig, group: &str) {
    world.delete(APP);
    settle(rig, |_| {
        for plural in
            ["gitrepos", "bundles", "bundledeployments", "snapshots", "contents", OWN_JOBS, OWN_PODS, "secrets"]
        {
            same(plural, world.names(plural), Vec::new())?;
        }
        same("workloads", workloads(world, group), Vec::new())?;
        same("objects", objects(world), BTreeMap::new())
    });
}
