//! What a bundle would deploy, worked out with no cluster to ask.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::chart_output::ChartOutput;
use super::customize::{ClusterFacts, Customized};
use super::finish::{DefinedKind, defined_kinds, place_in_namespace};
use super::helm_template::{Capabilities, HelmTemplate};
use super::naming::release_name;
use super::sources::Sources;
use super::values::Values;
use super::values_from::{ValuesSource, merge};
use crate::api::names::LOCAL;
use crate::api::{Failure, Limits, ObjectId, Options, digest, is_built_in_group, sha256};
use crate::content::{Blob, Payload, SecretValues};
use crate::manifest::{Object, deep_merge, documents, leaves, objects_in, single, to_text};

/// The built-in kinds that have no namespace. With no cluster to ask, all others are taken to have one.
const CLUSTER_SCOPED: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle \
    CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass \
    ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment \
    VolumeAttributesClass";

/// What a preview knows beyond the repository.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub sources: Sources,
    /// What `valuesFrom` names on the local cluster. `None` means that it does not exist.
    pub values_sources: BTreeMap<ObjectId, Option<Value>>,
    /// These stand for whatever `valuesFrom` names that cannot be read.
    pub stand_in_values: Map<String, Value>,
    pub capabilities: Capabilities,
}

/// A digest of each thing that Helm is given, by its name.
pub type Fingerprint = BTreeMap<String, String>;

/// One bundle for one cluster, with all filled in that can be known without running Helm.
pub struct Preview {
    pub payload: Payload,
    values: Map<String, Value>,
    pub secrets: SecretValues,
    /// Says of each entry of `valuesFrom` that is left out why that is.
    pub unread_values: Vec<String>,
}

/// A bundle's objects, each in its namespace.
#[derive(Default)]
pub struct Placed {
    pub objects: Vec<Object>,
    /// These are a chart's. Plain hooks are among the objects.
    pub hooks: Vec<Object>,
}

impl Preview {
    pub fn of(
        blobs: &BTreeMap<String, Blob>,
        surroundings: &Surroundings,
        customized: &Customized,
        cluster: &ClusterFacts,
    ) -> Result<Self, Failure> {
        let content = customized.content.clone()?;
        let mut payload = Payload::from_files(blobs[&content].unpack()?)?;
        if let Some(filling) = &customized.filling {
            payload = filling.fill(payload, &surroundings.sources, cluster, &Limits::default())?;
        }
        let secrets = payload.secrets.clone();
        let mut preview = Self { payload, values: Map::new(), secrets, unread_values: Vec::new() };
        if preview.is_chart() {
            let Values { values, secrets, .. } = values_for(blobs, customized, cluster)?;
            preview.secrets.merge(secrets);
            preview.values = preview.with_values_from(values, &customized.options, surroundings, cluster)?;
        }
        Ok(preview)
    }

    pub fn is_chart(&self) -> bool {
        !self.payload.chart.is_empty()
    }

    /// The values that the chart is given, over its own defaults.
    pub fn all_values(&self) -> Value {
        let defaults = self.payload.chart.get("values.yaml");
        let defaults = defaults.and_then(|bytes| single("values.yaml", bytes, &Limits::default()).ok());
        let mut values = defaults.and_then(|document| document.value.as_object().cloned()).unwrap_or_default();
        deep_merge(&mut values, self.values.clone());
        values.into()
    }

    fn with_values_from(
        &mut self,
        own: Map<String, Value>,
        options: &Options,
        surroundings: &Surroundings,
        cluster: &ClusterFacts,
    ) -> Result<Map<String, Value>, Failure> {
        let sources = ValuesSource::all_of(options);
        let mut layers = Vec::new();
        for source in &sources {
            let layer = match surroundings.values_sources.get(&source.id).filter(|_| cluster.name == LOCAL) {
                Some(live) => source.read(live.as_ref(), &Limits::default()).map_err(|failure| failure.message),
                None => Err(format!("valuesFrom: {} cannot be read from here", source.id)),
            };
            let layer = layer.map_err(|why| self.unread_values.push(why)).unwrap_or_default();
            if source.id.kind == "Secret" {
                let secrets = leaves(&layer).into_iter().filter(|leaf| leaf.is_string() || leaf.is_number());
                self.secrets.texts.extend(secrets.map(to_text));
            }
            layers.push(layer);
        }
        let mut values = merge(own, &sources, &layers)?;
        if !self.unread_values.is_empty() {
            deep_merge(&mut values, surroundings.stand_in_values.clone());
        }
        Ok(values)
    }

    /// It is empty unless the bundle is a chart.
    pub fn fingerprint(&self) -> Fingerprint {
        if !self.is_chart() {
            return Fingerprint::new();
        }
        // A checkout on Windows may have other line ends than its commit.
        let of_bytes = |bytes: &[u8]| sha256(&bytes.split(|byte| *byte == b'\r').collect::<Vec<_>>());
        let kustomization = self.payload.kustomization.iter().flat_map(|kustomization| &kustomization.files);
        let files = self.payload.chart.iter().chain(kustomization).map(|(name, bytes)| (name.clone(), of_bytes(bytes)));
        files.chain([("the values".into(), digest(&(&self.values, &self.payload.objects)))]).collect()
    }

    /// The objects in the `crds/` of the chart and of its subcharts.
    pub fn chart_crds(&self) -> Vec<Object> {
        let files = self.payload.chart.iter().filter(|(name, _)| name.split('/').any(|part| part == "crds"));
        let objects_of = |(name, bytes): (&String, &Vec<u8>)| {
            objects_in(name, documents(name, bytes, &Limits::default()).ok()?, &mut Vec::new()).ok()
        };
        files.filter_map(objects_of).flatten().collect()
    }

    pub async fn render(
        &self,
        bundle: &str,
        options: &Options,
        capabilities: &Capabilities,
    ) -> Result<Placed, Failure> {
        let mut placed = if self.is_chart() {
            self.run_helm(bundle, options, capabilities).await.map_err(|failure| self.explain(failure))?
        } else {
            Placed { objects: self.payload.objects.clone(), hooks: Vec::new() }
        };
        let own_kinds = defined_kinds(&[self.chart_crds(), placed.objects.clone()].concat());
        for object in placed.objects.iter_mut().chain(&mut placed.hooks) {
            let id = object.id();
            place_in_namespace(&mut object.value, is_namespaced(&id, &own_kinds), options)
                .map_err(|failure| failure.at(format_args!("{id} ({})", object.file)))?;
        }
        Ok(placed)
    }

    async fn run_helm(&self, bundle: &str, options: &Options, capabilities: &Capabilities) -> Result<Placed, Failure> {
        let limits = Limits::default();
        let template = HelmTemplate {
            release: &release_name(bundle, options),
            options,
            // A placeholder is text, whatever it stands for.
            checks_values: !options.helm.skip_schema_validation && !self.secrets.has_placeholders,
            capabilities,
        };
        let text = template.run(&self.payload.chart, &self.values, &limits).await?;
        let output = ChartOutput::of(text, &self.payload, &limits).await?;
        let hooks = output.hooks_with_files();
        Ok(Placed { objects: output.objects, hooks })
    }

    fn explain(&self, failure: Failure) -> Failure {
        let mut failure = self.secrets.masker().clean(failure);
        if let Some(unread) = self.unread_values.first() {
            failure.message = format!("{failure}; {unread}, so give stand-ins with --values");
        }
        failure
    }
}

fn values_for(
    blobs: &BTreeMap<String, Blob>,
    customized: &Customized,
    cluster: &ClusterFacts,
) -> Result<Values, Failure> {
    let layers = customized.values.iter().map(|name| blobs[name].unpack()).collect::<Result<Vec<_>, _>>()?;
    let values = Values::from_layers(&layers)?;
    if !customized.templated {
        return Ok(values);
    }
    let preprocess = !customized.options.helm.disable_pre_process;
    values.for_cluster(&cluster.context(), preprocess)
}

fn is_namespaced(id: &ObjectId, own_kinds: &[DefinedKind]) -> bool {
    if let Some(kind) = own_kinds.iter().rfind(|kind| kind.is_kind_of(id)) {
        return kind.namespaced;
    }
    let is_cluster_scoped =
        is_built_in_group(&id.group) && CLUSTER_SCOPED.split_whitespace().any(|kind| kind == id.kind);
    !is_cluster_scoped
}
