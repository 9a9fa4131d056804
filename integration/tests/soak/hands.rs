//! What people do with kubectl to objects that git has.

use fastrand::Rng;

use super::model::Model;
use super::stage::Stage;
use crate::integration::support::*;

/// Edits or deletes one object, and says what it did. Drift correction can undo each of these.
pub fn meddle(stage: &Stage, model: &mut Model, rng: &mut Rng) -> String {
    let (cluster, kube) = rng.choice(stage.clusters()).unwrap();
    let deeds = [
        ("PATCH", "configmaps", json!({"data": {"fixed": "by hand"}})),
        ("PATCH", "configmaps", json!({"data": {"fixed": null}})),
        ("PATCH", "services", json!({"spec": {"ports": [{"name": "http", "port": 9}]}})),
        ("DELETE", "services", Value::Null),
        ("PATCH", "deployments", json!({"spec": {"replicas": 0}})),
        ("DELETE", "deployments", Value::Null),
    ];
    let (method, plural, body) = rng.choice(deeds).unwrap();
    // The number is drawn whatever the cluster holds, so that the steps after this one stay the same.
    let pick = rng.usize(..);
    let mut names = kube.names(plural);
    names.retain(|name| name.starts_with('o'));
    let Some(name) = names.get(pick % names.len().max(1)) else { return format!("find no {plural} on {cluster}") };
    if method == "DELETE" {
        model.deletions_by_hand.add(&format!("{cluster} {plural}/{name}"));
    }
    // The webhook may be dead, or the object may just have gone.
    let is_done = kube.send(method, &format!("{plural}/{name}"), &body).is_ok();
    format!("{method} {plural}/{name} on {cluster} by hand: {body}{}", if is_done { "" } else { ", in vain" })
}

/// Deletes the ReplicaSets whose Deployment has gone. If one is deleted and made again while the garbage collector's
/// watch is down, Kubernetes takes that for an update, and leaves the old ReplicaSet running for good.
pub fn delete_forgotten_replica_sets(kube: &Kube) {
    let replica_sets = kube.list("replicasets");
    let deployments: Vec<_> = kube.list("deployments").iter().map(uid).collect();
    for replica_set in replica_sets {
        let owner = replica_set["metadata"]["ownerReferences"][0]["uid"].as_str();
        if owner.is_some_and(|owner| deployments.iter().all(|uid| uid != owner)) {
            // The garbage collector may have been quicker.
            let _ = kube.send("DELETE", &format!("replicasets/{}", name_of(&replica_set)), &Value::Null);
        }
    }
}
