//! What a bundle would deploy, worked out with no cluster to ask.

use std::collections::BTreeMap;

use serde_json::Value;

use super::chart_output::Output;
use super::customize::{ClusterFacts, Customized};
use super::finish::{defined_kinds, place_in_namespace};
use super::naming::release_name;
use super::program::Program;
use super::values::Values;
use crate::api::{Failure, Limits, Options};
use crate::content::{Blob, Payload, write_files};
use crate::manifest::{Object, to_yaml};

/// The built-in kinds that have no namespace. With no cluster to ask, all others are taken to have one.
const CLUSTER_SCOPED: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle \
    CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass \
    ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment \
    VolumeAttributesClass";

/// One bundle's objects for one cluster, and its chart's hooks.
pub async fn objects(
    blobs: &BTreeMap<String, Blob>,
    bundle: &str,
    fitted: &Customized,
    cluster: &ClusterFacts,
) -> Result<Output, Failure> {
    let payload = Payload::from_files(blobs[&fitted.content.clone()?].unpack()?)?;
    if payload.chart.is_empty() {
        return Ok(Output { objects: payload.objects, hooks: Vec::new() });
    }
    let options = &fitted.options;
    let limits = Limits::default();
    let layers = fitted.values.iter().map(|name| blobs[name].unpack()).collect::<Result<Vec<_>, _>>()?;
    let values = Values::from_layers(&layers)?;
    let values = if fitted.templated {
        values.for_cluster(&cluster.context(), !options.helm.disable_pre_process)?
    } else {
        values
    }
    .values;
    let home = tempfile::tempdir()?;
    write_files(&home.path().join("chart"), payload.chart.clone()).await?;
    std::fs::write(home.path().join("values.yaml"), to_yaml(&values.into()))?;
    let mut helm = Program::new("helm", home.path())?;
    helm.command.args([
        "template",
        "--values=values.yaml",
        "--skip-tests",
        &format!("--namespace={}", options.effective_namespace()),
    ]);
    helm.command.args([
        format!("--skip-schema-validation={}", options.helm.skip_schema_validation),
        format!("--enable-dns={}", !options.helm.disable_dns),
    ]);
    helm.command.args(["--", &release_name(bundle, options), "./chart"]);
    Output::of(helm.render(&limits).await?, &payload, &limits).await
}

/// The objects and hooks, each in its namespace.
pub fn placed(output: Output, options: &Options) -> Result<Vec<Value>, Failure> {
    let defined = defined_kinds(&output.objects);
    let hooks = output.hooks.into_iter().map(|value| Object { file: "a hook".into(), value });
    let place = |mut object: Object| {
        let id = object.id();
        let is_built_in = !id.group.contains('.') || id.group.ends_with(".k8s.io");
        let guess = !(is_built_in && CLUSTER_SCOPED.split_whitespace().any(|kind| kind == id.kind));
        let is_namespaced = defined.iter().find(|kind| kind.is_kind_of(&id)).map_or(guess, |kind| kind.namespaced);
        place_in_namespace(&mut object.value, is_namespaced, options)
            .map_err(|failure| failure.at(format_args!("{id} ({})", object.file)))?;
        Ok(object.value)
    };
    output.objects.into_iter().chain(hooks).map(place).collect()
}
