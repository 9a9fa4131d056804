//! The fields that Kustomizations and HelmReleases have in common.

use serde_json::{Value, json};

use super::unit::{Reference, Unit};
use crate::import::draft::{Draft, SecretName, cluster};
use crate::import::fields::{Fields, Refusal};
use crate::import::resource::Resource;
use crate::manifest::drop_nulls;
use crate::render::naming::normalise;

/// Takes the common fields, and reports all that are left then.
pub fn finish(resource: Resource<'_>, mut fields: Fields, mut draft: Draft) -> Result<Unit<'_>, Refusal> {
    draft.set_spec(json!({
        "serviceAccount": fields.take("/serviceAccountName"),
        "paused": fields.flag("/suspend").then_some(true),
        "healthChecks": fields.take("/healthCheckExprs"),
    }));
    if draft.is_paused() {
        draft.warn(
            "it or its source is suspended, so its GitRepo is paused, and takes nothing over until `towline unpause`",
        );
    }
    add_remote_cluster(&resource, &mut fields, &mut draft)?;
    let mut depends_on = Vec::new();
    for mut entry in fields.items("/dependsOn") {
        depends_on.push(Reference::of(
            &json!({"name": entry.take("/name"), "namespace": entry.take("/namespace")}),
            &resource,
        ));
        draft.warnings.extend(entry.leftovers());
    }
    // Towline watches for drift, and has a back-off of its own.
    fields.pass(&["/interval", "/retryInterval"]);
    draft.warnings.extend(fields.leftovers());
    Ok(Unit { resource, draft, depends_on, waits_for_health: true, history_copy: None })
}

fn add_remote_cluster(resource: &Resource<'_>, fields: &mut Fields, draft: &mut Draft) -> Result<(), Refusal> {
    fields.refuse(&["/kubeConfig/configMapRef"])?;
    let secret = fields.text("/kubeConfig/secretRef/name");
    if secret.is_empty() {
        return Ok(());
    }
    if fields.text("/kubeConfig/secretRef/key") != "value" {
        draft.warn(format!("see that the Secret {secret} has its kubeconfig under the key `value`"));
    }
    let name = normalise(secret.trim_end_matches("-kubeconfig"));
    // As in Flux, an account there is in the namespace that has the resource's name.
    let spec = json!({"kubeConfigSecret": secret, "agentNamespace": draft.namespace});
    draft.clusters.push(cluster(&draft.namespace, &name, &Value::Null, &spec));
    draft.set_spec(json!({"targets": [{"clusterName": name}]}));
    draft.secrets.insert(SecretName { namespace: resource.namespace.into(), name: secret });
    Ok(())
}

/// Kustomize's own `commonAnnotations` would go onto pod templates too, and restart the pods.
pub fn add_common_metadata(fields: &mut Fields, draft: &mut Draft) {
    let mut metadata = json!({"labels": fields.take("/commonMetadata/labels"), "annotations": fields.take("/commonMetadata/annotations")});
    drop_nulls(&mut metadata);
    if metadata != json!({}) {
        metadata["name"] = "any".into();
        let patch = json!({"apiVersion": "v1", "kind": "Any", "metadata": metadata});
        draft.add_to_list("/kustomize/patches", [json!({"target": {"name": ".*"}, "patch": patch.to_string()})]);
    }
}

/// A rule whose target has a pattern or a selector does not carry over.
pub fn add_ignored_fields(rules: Vec<Fields>, draft: &mut Draft) {
    for mut rule in rules {
        let [group, kind, namespace, name] =
            ["group", "kind", "namespace", "name"].map(|field| rule.text(&format!("/target/{field}")));
        let is_plain =
            [&group, &kind, &namespace, &name].iter().all(|text| !text.contains(['*', '|', '(', '[', '+', '?', '\\']));
        if !is_plain || rule.refuse(&["/target/labelSelector", "/target/annotationSelector"]).is_err() {
            draft.warn(format!("{} does not carry over", rule.path()));
            continue;
        }
        let mut patch = json!({"apiVersion": "", "kind": kind, "namespace": namespace, "name": name, "jsonPointers": rule.take("/paths")});
        if !group.is_empty() {
            patch["apiVersion"] = format!("{group}/*").into();
        }
        patch.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| field != ""));
        draft.add_to_list("/diff/comparePatches", [patch]);
    }
}
