//! What must hold once the faults have stopped.

use std::collections::{BTreeMap, BTreeSet};

use super::faults::Rig;
use super::model::{Commit, Directory, GIT_REPOS};
use super::stage::{OPERATOR_BUNDLE, Stage};
use super::{companions, hands};
use crate::integration::support::*;

const HELM_MARKS: [&str; 3] =
    ["app.kubernetes.io/managed-by", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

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
    for name in GIT_REPOS {
        let repo = kube.get(&format!("gitrepos/{name}"));
        let ready = condition(&repo, "Ready");
        let found = [&repo["status"]["deployedCommit"], &ready["status"], &ready["observedGeneration"]];
        same(&format!("{name}: {ready}"), found, [&json!(commit.id), &json!("True"), &repo["metadata"]["generation"]])?;
    }
    Ok(())
}

fn main_objects(kube: &Kube) -> Vec<Value> {
    kube.list("configmaps").into_iter().filter(|object| object["data"]["v"].is_string()).collect()
}

/// A ConfigMap's labels and annotations. On a shared one, Helm's marks are as the last bundle to write left them.
fn marks(object: &Value, shared: &BTreeSet<String>) -> [BTreeMap<String, Value>; 2] {
    let depends_on_order = |key: &str| shared.contains(name_of(object)) && HELM_MARKS.contains(&key);
    ["labels", "annotations"].map(|field| {
        let pairs = object["metadata"][field].as_object().cloned().unwrap_or_default();
        pairs.into_iter().filter(|(key, _)| !depends_on_order(key)).collect()
    })
}

/// All that the GitRepos have put on both clusters, less what a server allocates.
fn deployed_state(stage: &Stage, shared: &BTreeSet<String>) -> BTreeMap<String, Value> {
    let allocated = json!({"clusterIP": null, "clusterIPs": null, "volumeName": null});
    let mut state = BTreeMap::new();
    for (cluster, kube) in stage.clusters() {
        let mut note = |kind: &str, name: &str, value: Value| state.insert(format!("{cluster} {kind} {name}"), value);
        for object in kube.list("configmaps").into_iter().filter(|object| name_of(object) != "kube-root-ca.crt") {
            note("ConfigMap", name_of(&object), json!([object["data"], marks(&object, shared)]));
        }
        for plural in companions::PLURALS {
            for object in kube.list(plural) {
                note(plural, name_of(&object), with(object["spec"].clone(), allocated.clone()));
            }
        }
        for widget in companions::widgets(kube, &stage.operator.group).unwrap() {
            note("Widget", name_of(&widget), widget["spec"].clone());
        }
        for (name, status) in releases(kube) {
            note("release", &name, status.into());
        }
        let webhook = kube.get(&format!("validatingwebhookconfigurations/{}", kube.namespace));
        if webhook.is_object() {
            note("webhook", "", webhook["webhooks"].clone());
        }
    }
    state
}

/// The status of each release's last revision.
fn releases(kube: &Kube) -> BTreeMap<String, String> {
    let mut records = kube.list("secrets?labelSelector=owner%3Dhelm");
    let label = |record: &Value, name: &str| text_at(&record["metadata"]["labels"][name], "").to_owned();
    records.sort_by_key(|record| label(record, "version").parse::<u32>().unwrap());
    records.iter().map(|record| (label(record, "name"), label(record, "status"))).collect()
}

/// Each inventory lists just what its directory holds, with the UIDs that are live.
fn check_inventories(stage: &Stage, commit: &Commit) -> Result<(), String> {
    let mut wanted = BTreeSet::new();
    for (cluster, kube) in stage.clusters() {
        let uids: BTreeMap<_, _> =
            main_objects(kube).iter().map(|live| (name_of(live).to_owned(), uid(live))).collect();
        same(&format!("the ConfigMaps on {cluster}"), uids.keys().collect::<Vec<_>>(), commit.items.keys().collect())?;
        for (name, item) in &commit.items {
            wanted.insert(format!("{cluster} {} {name} {}", item.home.bundle(), uids[name]));
        }
    }
    let mut listed = BTreeSet::new();
    for deployment in stage.world.list("bundledeployments") {
        same(&format!("whether {} is in use", name_of(&deployment)), &deployment["status"]["inUse"], &Value::Null)?;
        same(&format!("what {} has yet to prune", name_of(&deployment)), &deployment["status"]["stale"], &Value::Null)?;
        let place = format!("{} {}", text_at(&deployment, "/spec/cluster"), text_at(&deployment, "/spec/bundle"));
        let is_main =
            |entry: &&Value| entry["kind"] == "ConfigMap" && commit.items.contains_key(text_at(entry, "/name"));
        for entry in list_at(&deployment, "/status/inventory/entries").iter().filter(is_main) {
            listed.insert(format!("{place} {} {}", text_at(entry, "/name"), text_at(entry, "/uid")));
        }
    }
    same("inventories", listed, wanted)
}

/// Ten are the newest, and each of ten releases keeps its first, its first healthy and its last judged.
const MOST_SNAPSHOTS: usize = 40;

fn check_litter(kube: &Kube, commit: &Commit) -> Result<(), String> {
    let mut bundles: Vec<_> = commit.directories().iter().map(Directory::bundle).collect();
    same("BundleDeployments", kube.list("bundledeployments").len(), 2 * bundles.len() + 1)?;
    bundles.push(OPERATOR_BUNDLE.to_owned());
    bundles.sort();
    same("Bundles", kube.names("bundles"), bundles)?;
    for name in GIT_REPOS {
        let standbys = kube.list(&format!("jobs?labelSelector=towline.dev/standby={name},!towline.dev/gitrepo")).len();
        same(&format!("surplus standbys of {name}"), standbys.saturating_sub(1), 0)?;
        for (plural, kept) in [("jobs", 1), ("pods", 1 + standbys), ("snapshots", MOST_SNAPSHOTS)] {
            let count = kube.list(&format!("{plural}?labelSelector=towline.dev/gitrepo={name}")).len();
            same(&format!("surplus {plural} of {name}"), count.saturating_sub(kept), 0)?;
        }
    }
    let snapshots = json!(kube.list("snapshots")).to_string();
    let unnamed = kube.names("contents").into_iter().filter(|name| !snapshots.contains(name));
    same("unnamed Contents", unnamed.collect(), Vec::new())
}

pub fn converges(stage: &Stage, rig: &mut Rig, commit: &Commit) {
    settle(rig, |_| {
        hands::delete_forgotten_replica_sets(&stage.world);
        is_deployed(&stage.world, commit)?;
        check_inventories(stage, commit)?;
        check_litter(&stage.world, commit)
    });
    // Longer than a Lease, so that a process which has yet to lead gets its say.
    settle(rig, |rig| {
        rig.take_writes();
        stage.world.server.await_polls(10);
        same("writes at rest", rig.take_writes(), Vec::new())?;
        is_deployed(&stage.world, commit)
    });
    let log = rig.log();
    assert!(!log.contains("panicked"), "{:?}", log.lines().find(|line| line.contains("panicked")));
}

/// Removes everything, deploys the last commit onto the empty clusters, and compares.
pub fn equals_a_fresh_deploy(stage: &Stage, rig: &mut Rig, commit: &Commit, shared: &BTreeSet<String>) {
    let after_the_faults = deployed_state(stage, shared);
    leaves_nothing_behind(stage, rig);
    stage.create_git_repos();
    settle(rig, |_| is_deployed(&stage.world, commit));
    let fresh = deployed_state(stage, shared);
    for name in fresh.keys().chain(after_the_faults.keys()) {
        assert_eq!(after_the_faults.get(name), fresh.get(name), "{name}");
    }
    leaves_nothing_behind(stage, rig);
}

fn leaves_nothing_behind(stage: &Stage, rig: &mut Rig) {
    let world = &stage.world;
    for name in GIT_REPOS {
        let repo = format!("gitrepos/{name}");
        world.delete(&repo);
        settle(rig, |_| same(&repo, &world.get(&repo)["status"], &Value::Null));
    }
    settle(rig, |_| {
        // The hooks of a chart stay, as they do after `helm uninstall`.
        let runs = ["jobs?labelSelector=towline.dev/gitrepo", "pods?labelSelector=towline.dev/gitrepo"];
        for plural in ["gitrepos", "bundles", "bundledeployments", "snapshots", "contents"].into_iter().chain(runs) {
            same(plural, world.names(plural), Vec::new())?;
        }
        same("what was deployed", deployed_state(stage, &BTreeSet::new()), BTreeMap::new())
    });
}
