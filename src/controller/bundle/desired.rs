//! What a Bundle wants on a cluster.

use std::collections::HashMap;
use std::sync::Arc;

use kube::ResourceExt;

use crate::api::{Bundle, Failure, Options, Reason, digest};
use crate::model::clusters::TargetCluster;
use crate::render::customize::{self, Customized, DefaultTarget};

/// What an agent needs to deploy a bundle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revision {
    pub digest: String,
    pub content: String,
    pub values: Vec<String>,
    pub options: Options,
}

#[derive(Clone, Debug)]
pub enum Desired {
    Revision(Arc<Revision>),
    /// The bundle does not render for this cluster, so what is there stays.
    Broken(Failure),
    Absent,
}

impl Desired {
    fn of(customized: &Customized, values: Vec<String>) -> Self {
        let content = match &customized.content {
            Ok(content) => content.clone(),
            Err(failure) => return Self::Broken(failure.clone()),
        };
        let digest = digest(&(&content, &values, customized.options.deployed_part()));
        Self::Revision(Arc::new(Revision { digest, content, values, options: customized.options.clone() }))
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Broken(_))
    }
}

/// The name of the Content that holds one cluster's templated values, or why there is none.
pub type ValuesContent = Result<String, Failure>;

/// The templated values that a pass has stored, by bundle and then by cluster.
#[derive(Default)]
pub struct StoredValues(HashMap<String, HashMap<String, ValuesContent>>);

impl StoredValues {
    pub fn insert(&mut self, bundle: &Bundle, cluster: &TargetCluster, content: ValuesContent) {
        self.0.entry(bundle.name_any()).or_default().insert(cluster.name().to_owned(), content);
    }

    fn get(&self, bundle: &Bundle, cluster: &TargetCluster) -> ValuesContent {
        let stored = self.0.get(&bundle.name_any()).and_then(|by_cluster| by_cluster.get(cluster.name()));
        // A pass stores all values before it observes. Should it miss some, the cluster is left as it is.
        stored.cloned().unwrap_or_else(|| Err(Failure::transient(Reason::Deploying, "the values are not stored yet")))
    }
}

/// What all the clusters get to which the same customizations apply.
struct Variant {
    customized: Customized,
    /// What is desired if the values need no templating.
    untemplated: Desired,
}

/// Works out what one Bundle wants on each cluster.
pub struct DesiredResolver<'a> {
    bundle: &'a Bundle,
    /// The key lists the customizations that apply. Most clusters share a few such lists.
    variants: HashMap<Vec<usize>, Variant>,
}

impl<'a> DesiredResolver<'a> {
    pub fn new(bundle: &'a Bundle) -> Self {
        Self { bundle, variants: HashMap::new() }
    }

    pub fn desired_on(&mut self, cluster: &TargetCluster, values: &StoredValues) -> Desired {
        let bundle = self.bundle;
        let Some(Variant { customized, untemplated }) = self.variant_for(cluster) else { return Desired::Absent };
        if !customized.templated {
            return untemplated.clone();
        }
        match values.get(bundle, cluster) {
            Ok(content) => Desired::of(customized, vec![content]),
            Err(failure) => Desired::Broken(failure),
        }
    }

    /// Returns what the cluster gets, if its values must be templated for it.
    pub fn needs_templating_on(&mut self, cluster: &TargetCluster) -> Option<&Customized> {
        let customized = &self.variant_for(cluster)?.customized;
        customized.templated.then_some(customized)
    }

    fn variant_for(&mut self, cluster: &TargetCluster) -> Option<&Variant> {
        let spec = &self.bundle.spec;
        if spec.removed {
            return None;
        }
        let definition = spec.definition.as_ref()?;
        let applied =
            customize::positions_if_targeted(definition, &spec.placement, &cluster.facts, DefaultTarget::Local)?;
        let variant = self.variants.entry(applied).or_insert_with_key(|applied| {
            let customized = customize::merge_at(definition, &spec.placement, applied);
            Variant { untemplated: Desired::of(&customized, customized.values.clone()), customized }
        });
        Some(variant)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::from_json;

    fn digest_with(options: Value) -> String {
        let options = from_json(options);
        let customized = Customized { options, content: Ok("content".into()), values: Vec::new(), templated: false };
        let desired = Desired::of(&customized, vec!["values".into()]);
        let Desired::Revision(revision) = desired else { panic!("the content is fine") };
        revision.digest.clone()
    }

    /// If one of these moved, an upgrade would redeploy every bundle.
    #[test]
    fn deployment_digests_are_the_released_ones() {
        let reference = json!({"name": "n", "namespace": "ns", "key": "k"});
        let helm = json!({
            "releaseName": "r", "valuesFrom": [{"configMapKeyRef": reference, "secretKeyRef": reference}],
            "timeoutSeconds": 1, "waitForJobs": true, "atomic": true, "force": true, "takeOwnership": true,
            "disablePreProcess": true, "disableDNS": true, "maxHistory": 3, "skipSchemaValidation": true,
        });
        let every_option = json!({
            "defaultNamespace": "a", "namespace": "b", "namespaceLabels": {"c": "d"}, "namespaceAnnotations": {"e": "f"},
            "createNamespace": false, "serviceAccount": "g", "keepResources": true, "deleteNamespace": true,
            "deleteCRDResources": true, "correctDrift": {"enabled": true, "force": true}, "forceSyncGeneration": 2,
            "diff": {"comparePatches": [{"kind": "h"}]}, "ignore": {"conditions": [{"type": "i"}]}, "helm": helm,
        });
        assert_eq!([json!({}), every_option].map(digest_with), ["4a0650871531ad73fee9", "7d476ab901859555e452"]);
    }
}
