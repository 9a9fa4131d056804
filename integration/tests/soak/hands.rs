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
