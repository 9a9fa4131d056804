//! Whether an object may be deleted and made again, because an immutable field differs.

use serde_json::Value;

use super::prepare::PreparedObject;
use crate::agent::pass::Inputs;
use crate::api::names::REPLACE_ANNOTATION;
use crate::api::{Failure, ObjectId, Options, Reason, is_built_in_group};
use crate::manifest::{list_at, text_at};
use crate::render::marks::Marks;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about, failure};

/// An operator's resource owns a claim directly, or through a workload or two.
const MAX_OWNER_DEPTH: usize = 4;

/// Fails, with the way out, unless the object may be replaced. `difference` names the field.
pub async fn check_allowed(inputs: &Inputs<'_>, object: &PreparedObject, difference: &str) -> Result<(), Failure> {
    let mut advice = objection(&object.id, &object.manifest, &inputs.spec.options);
    if advice.is_none()
        && let Some(claim) = owned_claim(&inputs.client, &object.address).await?
    {
        advice = Some(format!(
            "it is not replaced, because the claim {claim} would go too; delete it by hand with --cascade=orphan"
        ));
    }
    match advice {
        Some(advice) => Err(Failure::permanent(
            Reason::ImmutableField,
            format!("an immutable field differs; {advice}. {difference}"),
        )),
        None => Ok(()),
    }
}

fn objection(id: &ObjectId, manifest: &Value, options: &Options) -> Option<String> {
    if id.is_claim() {
        let is_annotated = manifest["metadata"]["annotations"][REPLACE_ANNOTATION] == "enabled";
        let advice = format!("to delete and recreate it, and lose its data, annotate it {REPLACE_ANNOTATION}: enabled");
        return (!is_annotated).then_some(advice);
    }
    if id.holds_data() {
        return Some("it holds data and is never replaced, so undo the change or delete it by hand".into());
    }
    let is_asked = Marks::of(manifest).replaces || options.replaces();
    (!is_asked).then(|| format!("to delete and recreate it, annotate it {REPLACE_ANNOTATION}: enabled"))
}

/// Names a claim that the garbage collector would delete after the object.
pub async fn owned_claim(client: &ObjectClient, address: &ObjectAddress) -> Result<Option<String>, Failure> {
    let id = address.id();
    let may_own_claims = id.is("apps", "StatefulSet") || !is_built_in_group(&id.group);
    if !may_own_claims {
        return Ok(None);
    }
    let Some(live) = client.get(address).await.map_err(about(address))? else { return Ok(None) };
    // With no namespace, this lists the claims of the whole cluster.
    let claims = ObjectAddress::core("PersistentVolumeClaim", &address.namespace, "").resource;
    for claim in client.list_metadata(&claims, &address.namespace, "").await.map_err(about(address))? {
        if descends_from(client, &claim, &live["metadata"]["uid"]).await.map_err(|error| failure(&error))? {
            return Ok(Some(text_at(&claim, "/name").to_owned()));
        }
    }
    Ok(None)
}

async fn descends_from(client: &ObjectClient, metadata: &Value, uid: &Value) -> kube::Result<bool> {
    let namespace = text_at(metadata, "/namespace");
    let mut references = list_at(metadata, "/ownerReferences").to_vec();
    for _ in 0..MAX_OWNER_DEPTH {
        // A claim that a pod owns is scratch space.
        references.retain(|reference| reference["kind"] != "Pod");
        if references.iter().any(|reference| reference["uid"] == *uid) {
            return Ok(true);
        }
        for reference in std::mem::take(&mut references) {
            let owner = client.owner(&reference, namespace).await?.unwrap_or_default();
            references.extend_from_slice(list_at(&owner, "/metadata/ownerReferences"));
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn only_its_own_annotation_replaces_a_claim_and_nothing_replaces_a_volume() {
        let own = json!({REPLACE_ANNOTATION: "enabled"});
        let flux = json!({"kustomize.toolkit.fluxcd.io/force": "enabled"});
        let force = json!({"correctDrift": {"force": true}, "helm": {"force": true}});
        let none = json!({});
        for (kind, annotations, options, is_replaced) in [
            ("Service", &none, &none, false),
            ("Service", &none, &force, true),
            ("Service", &flux, &none, true),
            ("PersistentVolumeClaim", &flux, &force, false),
            ("PersistentVolumeClaim", &own, &none, true),
            ("PersistentVolume", &own, &force, false),
            ("Namespace", &own, &force, false),
        ] {
            let manifest = json!({"metadata": {"annotations": annotations}});
            let objection = objection(&ObjectId::new("", kind, "", "a"), &manifest, &from_json(options.clone()));
            assert_eq!(objection.is_none(), is_replaced, "{kind} {annotations} {options}");
        }
    }
}
