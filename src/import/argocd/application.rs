//! Converts an Application: where it goes, and how it is kept in step.

use serde_json::{Value, json};

use super::installation::{Destination, GROUP, Installation};
use super::source::add_sources;
use super::tools::detected_tool;
use crate::import::draft::{Draft, cluster, deletion_patch};
use crate::import::fields::{Fields, Refusal};
use crate::import::resource::Resource;
use crate::manifest::{list_at, text_at};

/// Towline does as these ask, whether or not it is told to.
const USUAL_OPTIONS: [&str; 8] = [
    "ApplyOutOfSyncOnly=true",
    "CreateNamespace=true",
    "FailOnSharedResource=true",
    "Prune=true",
    "PruneLast=true",
    "RespectIgnoreDifferences=true",
    "ServerSideApply=true",
    "SkipDryRunOnMissingResource=true",
];

pub fn convert(application: &Resource<'_>, installation: &Installation<'_>) -> Result<Draft, Refusal> {
    let mut fields = Fields::new("spec", application.manifest["spec"].clone());
    fields.refuse(&["/sourceHydrator"])?;
    let mut draft = Draft::new(application.namespace, application.name);
    add_sources(application, &mut fields, installation, &mut draft)?;
    leave_argo_cd_out(application, &mut draft);

    let destination = installation.destination(fields.text("/destination/name"), fields.text("/destination/server"));
    if !destination.is_local() {
        draft.set_spec(json!({"targets": [{"clusterName": destination.towline_name()}]}));
        add_cluster(&destination, &mut draft);
    }
    draft.set_keys(json!({
        "defaultNamespace": fields.take("/destination/namespace"),
        "namespaceLabels": fields.take("/syncPolicy/managedNamespaceMetadata/labels"),
        "namespaceAnnotations": fields.take("/syncPolicy/managedNamespaceMetadata/annotations"),
    }));
    add_sync_policy(application, &mut fields, &mut draft);
    add_ignored_fields(&mut fields, &mut draft);

    let project = fields.text("/project");
    if !matches!(project.as_str(), "" | "default") {
        draft.warn(format!(
            "the limits of its project {project} do not carry over; use a Policy and spec.serviceAccount"
        ));
    }
    let annotations = application.manifest["metadata"]["annotations"].as_object().into_iter().flatten();
    for (key, _) in annotations.filter(|(key, _)| is_a_setting(key)) {
        draft.warn(format!("its annotation {key} does not carry over"));
    }
    draft.warnings.extend(fields.leftovers());
    Ok(draft)
}

pub fn add_cluster(destination: &Destination, draft: &mut Draft) {
    draft.clusters.push(cluster(&draft.namespace, &destination.towline_name(), &destination.labels, &json!({})));
}

/// Waves between Applications, notifications and the image updater are set by annotations.
fn is_a_setting(annotation: &str) -> bool {
    let is_bookkeeping = ["/tracking-id", "/refresh", "/manifest-generate-paths", "notified."]
        .iter()
        .any(|part| annotation.contains(part));
    annotation.contains(GROUP) && !is_bookkeeping
}

fn add_sync_policy(application: &Resource<'_>, fields: &mut Fields, draft: &mut Draft) {
    let is_automated = fields.has("/syncPolicy/automated") && fields.take("/syncPolicy/automated/enabled") != false;
    if !is_automated {
        draft.warn("it is synced by hand, so its GitRepo is paused, and takes nothing over until `towline unpause`");
    }
    let mut prunes = fields.flag("/syncPolicy/automated/prune");
    let finalizers = list_at(application.manifest, "/metadata/finalizers");
    let mut cascades = finalizers.iter().any(|finalizer| text_at(finalizer, "").starts_with("resources-finalizer."));
    let mut replaces = false;
    for option in fields.texts("/syncPolicy/syncOptions") {
        match option.as_str() {
            "Prune=false" | "Prune=confirm" => prunes = false,
            "Delete=false" | "Delete=confirm" => cascades = false,
            "Force=true" => replaces = true,
            "CreateNamespace=false" => draft.set_keys(json!({"createNamespace": false})),
            usual if USUAL_OPTIONS.contains(&usual) => {}
            _ => draft.warn(format!("the sync option {option} does not carry over")),
        }
    }
    draft.set_spec(json!({
        "paused": (!is_automated).then_some(true),
        "allowEmpty": fields.flag("/syncPolicy/automated/allowEmpty").then_some(true),
    }));
    draft.set_keys(json!({
        "prune": (!prunes).then_some(false),
        "keepResources": (prunes && !cascades).then_some(true),
        "correctDrift": {"enabled": fields.flag("/syncPolicy/automated/selfHeal").then_some(true), "force": replaces.then_some(true)},
    }));
    // Towline has a back-off of its own.
    fields.pass(&["/syncPolicy/retry"]);
}

fn add_ignored_fields(fields: &mut Fields, draft: &mut Draft) {
    for mut rule in fields.items("/ignoreDifferences") {
        let api_version = match rule.text("/group").as_str() {
            "" => "v1".to_owned(),
            group => format!("{group}/*"),
        };
        let patch = json!({
            "apiVersion": api_version,
            "kind": rule.take("/kind"),
            "namespace": rule.take("/namespace"),
            "name": rule.take("/name"),
            "jsonPointers": rule.take("/jsonPointers"),
        });
        draft.add_to_list("/diff/comparePatches", patch["jsonPointers"].is_array().then_some(patch.clone()));
        draft.warnings.extend(rule.leftovers());
    }
}

/// Whether its status tells something that the conversion needs, and that no template of a set can give.
pub fn is_more_than_its_spec(application: &Resource<'_>) -> bool {
    let deployed = list_at(application.manifest, "/status/resources");
    detected_tool(application.manifest) == "Plugin"
        || deployed.iter().any(|one| is_argo_cds(one) || is_argo_cd_itself(one))
}

fn is_argo_cds(deployed: &Value) -> bool {
    deployed["group"] == GROUP && text_at(deployed, "/kind").starts_with("App")
}

fn is_argo_cd_itself(deployed: &Value) -> bool {
    deployed["kind"] == "ConfigMap" && deployed["name"] == "argocd-cm"
}

/// An app of apps would otherwise make its Applications again. Only its status tells that it is one.
fn leave_argo_cd_out(application: &Resource<'_>, draft: &mut Draft) {
    let deployed = list_at(application.manifest, "/status/resources");
    if deployed.iter().any(is_argo_cd_itself) {
        draft.warn("it deploys Argo CD itself, so its GitRepo would undo an uninstall; take that out of git first");
    }
    if deployed.iter().any(is_argo_cds) {
        draft.add_to_list("/kustomize/patches", [deletion_patch(&json!({"group": r"argoproj\.io", "kind": "App.*"}))]);
        draft.set_spec(json!({"allowEmpty": deployed.iter().all(is_argo_cds).then_some(true)}));
        draft.warn("the Applications that it deploys are left out, so edits to them in git have no effect");
    }
}
