//! From manifests to exactly what is sent: each object with its kind, namespace and digest.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::api::text::wildcard;
use crate::api::{DeploymentSpec, Failure, ObjectId, Reason, digest};
use crate::manifest::{Object, list_at, text_at};
use crate::render::finish::{defined_kinds, normalise, place_in_namespace};
use crate::runtime::objects::{ObjectAddress, ObjectClient, ServedKind, about, failure};

#[derive(Clone, Debug)]
pub struct PreparedObject {
    pub id: ObjectId,
    pub place: ObjectAddress,
    pub file: String,
    pub value: Value,
    pub hash: String,
    /// The CRD in the same bundle that defines its kind.
    pub defined_by: Option<String>,
    /// The server knows its kind already.
    pub is_served: bool,
}

impl PreparedObject {
    /// Names the object and its file in a failure.
    pub fn blame(&self, failure: Failure) -> Failure {
        failure.at(format_args!("{} ({})", self.id, self.file))
    }
}

pub fn check_namespace(namespace: &str, spec: &DeploymentSpec) -> Result<(), Failure> {
    if spec
        .allowed_namespaces
        .iter()
        .all(|patterns| !namespace.is_empty() && patterns.iter().any(|pattern| wildcard(pattern, namespace)))
    {
        return Ok(());
    }
    let what =
        if namespace.is_empty() { "cluster-scoped objects".into() } else { format!("the namespace {namespace}") };
    Err(Failure::permanent(Reason::PolicyViolation, format!("a Policy does not allow {what}")))
}

pub async fn prepare(
    session: &ObjectClient,
    objects: Vec<Object>,
    spec: &DeploymentSpec,
    key: &str,
) -> Result<Vec<PreparedObject>, Failure> {
    let (defined, mut targets, mut places) = (defined_kinds(&objects), Vec::<PreparedObject>::new(), HashMap::new());
    for mut object in objects {
        let (id, version) = (object.id(), object.group_version().1.to_owned());
        let blame = |failure: Failure| failure.at(format_args!("{id} ({})", object.file));
        let served = session.resource(&id.group, &version, &id.kind).await.map_err(|error| blame(failure(&error)))?;
        let definition = defined.iter().find(|kind| kind.is_kind_of(&id));
        let resource = served.clone().or_else(|| {
            definition.map(|own| {
                Arc::new(ServedKind {
                    group: own.group.clone(),
                    version,
                    kind: own.kind.clone(),
                    plural: own.plural.clone(),
                    namespaced: own.namespaced,
                })
            })
        });
        // Another bundle may be about to install it.
        let unknown = || {
            Failure::transient(
                Reason::UnknownKind,
                format!("the cluster has no kind {} in {}", id.kind, text_at(&object.value, "/apiVersion")),
            )
        };
        let resource = resource.ok_or_else(|| blame(unknown()))?;
        place_in_namespace(&mut object.value, resource.namespaced, &spec.options).map_err(blame)?;
        normalise(&mut object.value);
        let place = ObjectAddress {
            resource,
            namespace: text_at(&object.value, "/metadata/namespace").into(),
            name: id.name.clone(),
        };
        check_namespace(if id.is_namespace() { &place.name } else { &place.namespace }, spec).map_err(blame)?;
        let Object { file, value } = object;
        let (hash, defined_by) = (hash(&value, key), definition.map(|own| own.crd.clone()));
        let target =
            PreparedObject { id: place.id(), place, file, value, hash, defined_by, is_served: served.is_some() };
        match targets.get(*places.entry(target.id.clone()).or_insert(targets.len())) {
            None => targets.push(target),
            Some(first) if first.hash == target.hash => {}
            Some(first) => {
                return Err(target.blame(Failure::permanent(
                    Reason::InvalidManifest,
                    format!("it is also in {}, with other content", first.file),
                )));
            }
        }
    }
    Ok(targets)
}

/// More people can read an inventory than a Secret, and a plain digest would let them guess a weak password.
/// So a Secret's is keyed with something of the cluster's that the `view` role cannot read.
fn hash(value: &Value, key: &str) -> String {
    digest(&(value, if value["kind"] == "Secret" { key } else { "" }))[..16].to_owned()
}

/// Leaves `replicas` to an autoscaler that has the object as its target.
pub async fn yield_replicas(
    session: &ObjectClient,
    place: &ObjectAddress,
    value: &mut Value,
    live: Option<&Value>,
) -> Result<(), Failure> {
    if value["spec"]["replicas"].is_null() || place.namespace.is_empty() {
        return Ok(());
    }
    let fetched = if live.is_none() { session.get(place).await.map_err(about(place))? } else { None };
    let Some(current) = live
        .or(fetched.as_ref())
        .map(|live| &live["spec"]["replicas"])
        .filter(|n| n.is_number() && **n != value["spec"]["replicas"])
    else {
        return Ok(());
    };
    let scalers = match session
        .read(&format!("/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers", place.namespace))
        .await
    {
        Err(error) if crate::runtime::http_status(&error) == 403 => return Ok(()),
        other => other.map_err(about(place))?,
    };
    let aims_here = |scaler: &Value| {
        scaler["spec"]["scaleTargetRef"]["kind"] == *place.resource.kind
            && scaler["spec"]["scaleTargetRef"]["name"] == *place.name
    };
    if list_at(&scalers, "/items").iter().any(aims_here) {
        // Leaving the field out would reset it to 1 while we are its only owner.
        value["spec"]["replicas"] = current.clone();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    /// Inventories hold these. If one moved, a finished Job would run again and a shared object would be a conflict.
    #[test]
    fn manifest_hashes_are_the_released_ones() {
        let manifest = |kind| json!({"metadata": {"name": "é"}, "kind": kind, "apiVersion": "v1", "size": 1.5});
        let hashes = ["Service", "Secret"].map(|kind| super::hash(&manifest(kind), "cluster key"));
        assert_eq!(hashes, ["e63607832c2ec3e1", "cd331905f8032edb"]);
    }
}
