//! Reads the pods of a workload's newest revision, and the warnings about an object.

use std::cmp::Reverse;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use crate::manifest::{list_at, text_at};
use crate::runtime;
use crate::runtime::objects::{ObjectAddress, ObjectClient, ServedKind};

/// Of a larger workload, only this many pods are looked at.
const MAX_PODS: usize = 200;

pub struct Pods {
    /// The object whose controller creates the pods. For a Deployment that is its newest ReplicaSet.
    pub creator: Value,
    /// Those of the newest revision come first. Pods that are terminating are left out.
    pub items: Vec<Value>,
    /// There may be fewer than are wanted.
    pub are_missing: bool,
}

/// Returns `None` while the workload's controller has yet to act on its spec.
pub async fn of(client: &ObjectClient, workload: &Value) -> kube::Result<Option<Pods>> {
    let kind = text_at(workload, "/kind");
    if kind == "Pod" {
        return Ok(Some(Pods { creator: Value::Null, items: vec![workload.clone()], are_missing: false }));
    }
    // A StatefulSet whose pod is refused may never note the generation, so only a Deployment is waited for.
    let is_unseen = workload["status"]["observedGeneration"] != workload["metadata"]["generation"];
    if kind == "Deployment" && is_unseen {
        return Ok(None);
    }
    let creator =
        if kind == "Deployment" { newest_replica_set(client, workload).await? } else { Some(workload.clone()) };
    let Some(creator) = creator else { return Ok(None) };
    let mut pods = owned_by(client, &creator, &ObjectAddress::core("Pod", "any", "").resource).await?;
    // Only a Job keeps its failed pods as a record. Those of any other workload have been replaced.
    pods.retain(|pod| {
        pod["metadata"]["deletionTimestamp"].is_null() && (kind == "Job" || pod["status"]["phase"] != "Failed")
    });
    if kind == "Job" {
        pods.sort_by_key(|pod| Reverse(text_at(pod, "/metadata/creationTimestamp").to_owned()));
    }
    // A StatefulSet or a DaemonSet may be held up by a pod of an earlier revision, so those are kept.
    pods.sort_by_key(|pod| !is_of_newest_revision(pod, workload));
    let wanted = creator["spec"]["replicas"].as_u64().or(creator["status"]["desiredNumberScheduled"].as_u64());
    let are_missing = wanted.is_none_or(|wanted| (pods.len() as u64) < wanted.max(u64::from(kind == "DaemonSet")));
    Ok(Some(Pods { creator, items: pods, are_missing }))
}

fn is_of_newest_revision(pod: &Value, workload: &Value) -> bool {
    let labels = &pod["metadata"]["labels"];
    match text_at(workload, "/kind") {
        "StatefulSet" => labels["controller-revision-hash"] == workload["status"]["updateRevision"],
        "DaemonSet" => {
            labels["pod-template-generation"]
                == workload["metadata"]["annotations"]["deprecated.daemonset.template.generation"]
        }
        _ => true,
    }
}

async fn newest_replica_set(client: &ObjectClient, deployment: &Value) -> kube::Result<Option<Value>> {
    let revision =
        |set: &Value| text_at(set, "/metadata/annotations/deployment.kubernetes.io~1revision").parse::<u64>().ok();
    Ok(owned_by(client, deployment, &ServedKind::replica_sets()).await?.into_iter().max_by_key(revision))
}

async fn owned_by(client: &ObjectClient, owner: &Value, kind: &ServedKind) -> kube::Result<Vec<Value>> {
    let selector = LabelSelector::deserialize(&owner["spec"]["selector"]).map_err(kube::Error::SerdeError)?;
    let selector = Selector::try_from(selector).map_err(|error| runtime::error(error.to_string()))?.to_string();
    let query = format!("limit={MAX_PODS}&labelSelector={}", utf8_percent_encode(&selector, NON_ALPHANUMERIC));
    let mut objects = client.list(kind, text_at(owner, "/metadata/namespace"), &query).await?;
    let is_the_owner = |reference: &Value| reference["uid"] == owner["metadata"]["uid"];
    objects.retain(|object| list_at(object, "/metadata/ownerReferences").iter().any(is_the_owner));
    Ok(objects)
}

/// The warning Events about an object, the newest first. There are none if they cannot be read.
pub async fn warnings_about(client: &ObjectClient, object: &Value) -> Vec<Value> {
    let namespace = text_at(object, "/metadata/namespace");
    let query = format!("fieldSelector=type%3DWarning,involvedObject.uid%3D{}", text_at(object, "/metadata/uid"));
    let events = client.list(&ObjectAddress::core("Event", namespace, "").resource, namespace, &query).await;
    let mut events = events.unwrap_or_default();
    events.sort_by(|one, other| text_at(other, "/lastTimestamp").cmp(text_at(one, "/lastTimestamp")));
    events
}
