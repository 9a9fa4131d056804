//! Clears fields of a live object that make a valid manifest invalid once the two are merged.

use serde_json::{Map, Value, json};

use super::prepare::PreparedObject;
use crate::manifest::{list_at, text_at};
use crate::runtime::objects::ObjectClient;

/// Repairs are written under this name, and their fields are then adopted.
pub const REPAIR_MANAGER: &str = "towline-repair";

/// A merge patch that the server accepts, and that takes away what it found in the way.
pub async fn find(client: &ObjectClient, object: &PreparedObject, refusal: &kube::Error) -> Option<Value> {
    let kube::Error::Api(status) = refusal else { return None };
    let fields: Vec<_> = status.details.as_ref()?.causes.iter().map(|cause| cause.field.as_str()).collect();
    // The smaller patch goes first, because a chart's hooks have yet to run.
    for base in [parts_holding(&object.manifest, &fields), object.manifest.clone()] {
        let patch = without_leftovers(base, &fields);
        if client.dry_run_merge(&object.address, &patch).await.is_ok() {
            return Some(patch);
        }
    }
    None
}

/// The keys that lead to a field, as far as the first list.
fn keys_of(field: &str) -> Vec<&str> {
    field.split('[').next().unwrap_or_default().split('.').collect()
}

/// The parts of a manifest, such as `spec.ports`, that hold these fields.
fn parts_holding(manifest: &Value, fields: &[&str]) -> Value {
    let mut parts = json!({});
    for field in fields {
        if let [section, part, ..] = keys_of(field)[..] {
            parts[section][part] = manifest[section][part].clone();
        }
    }
    parts
}

/// Adds a null for each of the fields that the patch does not set.
fn without_leftovers(mut patch: Value, fields: &[&str]) -> Value {
    for field in fields {
        let mut place = Some(&mut patch);
        for key in keys_of(field) {
            place =
                place.and_then(Value::as_object_mut).map(|map: &mut Map<_, _>| map.entry(key).or_insert(Value::Null));
        }
    }
    patch
}

/// A patch that moves a Service off its node ports. The server keeps a port's number only while its name stays.
pub fn off_node_ports(service: &Value) -> Value {
    let moved = |(index, port): (usize, &Value)| {
        let mut port = port.clone();
        let name = if text_at(&port, "/name").starts_with("moving-") { "moved" } else { "moving" };
        json_patch::merge(&mut port, &json!({"name": format!("{name}-{index}"), "nodePort": null}));
        port
    };
    let ports: Vec<_> = list_at(service, "/spec/ports").iter().enumerate().map(moved).collect();
    json!({"spec": {"ports": ports}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_the_part_of_the_manifest_and_a_null_for_what_git_lacks() {
        let manifest = json!({"spec": {"strategy": {"type": "Recreate"}, "ports": [{"port": 80}], "replicas": 2}});
        for (field, expected) in [
            ("spec.strategy.rollingUpdate", json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}})),
            ("spec.ports[1].name", json!({"spec": {"ports": [{"port": 80}]}})),
            ("spec.externalName.deeper", json!({"spec": {"externalName": null}})),
        ] {
            assert_eq!(without_leftovers(parts_holding(&manifest, &[field]), &[field]), expected, "{field}");
        }
    }
}
