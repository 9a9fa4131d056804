//! What a Bundle wants on a cluster.

use std::collections::HashMap;
use std::sync::Arc;

use kube::ResourceExt;
use parking_lot::Mutex;

use crate::api::names::{MANAGED_LABEL, owned_by};
use crate::api::{Bundle, Failure, GitRepo, Options, Reason, digest};
use crate::content::Blob;
use crate::controller::{Context, retention};
use crate::model::clusters::TargetCluster;
use crate::render::customize::{self, Customized, DefaultTarget};
use crate::render::values::Values;
use crate::runtime::{Key, contents, describe, quick_hash};

const MAX_REMEMBERED: usize = 200_000;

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
    /// What is on the cluster stays.
    Broken(Failure),
    Absent,
}

/// The Content that came of templating some values for some cluster, so that it is done once.
#[derive(Default)]
pub struct RenderedValues(Mutex<HashMap<u64, Result<String, Failure>>>);

pub struct DesiredResolver<'a> {
    context: &'a Context,
    repo: &'a GitRepo,
    bundle: &'a Bundle,
    /// By the customizations that apply. Most clusters share a few.
    fitted: HashMap<Vec<usize>, (Customized, Desired)>,
    layers: HashMap<Vec<String>, Result<Arc<Values>, Failure>>,
}

fn release(fitted: &Customized, values: Vec<String>) -> Desired {
    fitted.content.clone().map_or_else(Desired::Broken, |content| {
        let digest = digest(&(&content, &values, fitted.options.deployed_part()));
        Desired::Revision(Arc::new(Revision { digest, content, values, options: fitted.options.clone() }))
    })
}

impl<'a> DesiredResolver<'a> {
    pub fn new(context: &'a Context, repo: &'a GitRepo, bundle: &'a Bundle) -> Self {
        Self { context, repo, bundle, fitted: HashMap::new(), layers: HashMap::new() }
    }

    pub async fn on(&mut self, site: &TargetCluster) -> Desired {
        let spec = &self.bundle.spec;
        let Some(definition) = spec.definition.as_ref().filter(|_| !spec.removed) else { return Desired::Absent };
        let Some(applied) = customize::select(definition, &spec.placement, &site.facts, DefaultTarget::Local) else {
            return Desired::Absent;
        };
        let (fitted, want) = self.fitted.entry(applied).or_insert_with_key(|applied| {
            let fitted = customize::fit(definition, &spec.placement, applied);
            let want = release(&fitted, fitted.values.clone());
            (fitted, want)
        });
        if !fitted.templated {
            return want.clone();
        }
        let fitted = fitted.clone();
        self.templated(&fitted, site).await.map_or_else(Desired::Broken, |values| release(&fitted, vec![values]))
    }

    /// The result goes into a Content of its own, because values must not appear in a BundleDeployment.
    async fn templated(&mut self, fitted: &Customized, site: &TargetCluster) -> Result<String, Failure> {
        let (context, key) = (self.context, Key::of(self.bundle));
        let (variables, preprocess) = (site.facts.context(), !fitted.options.helm.disable_pre_process);
        let question = quick_hash(&(&fitted.values, &variables, preprocess));
        let known = context.rendered_values.0.lock().get(&question).cloned();
        if let Some(known) =
            known.filter(|known| known.as_ref().map_or(true, |name| context.contents.get(&key.sibling(name)).is_some()))
        {
            return known;
        }
        let (values, salt) = (self.merged(&fitted.values).await?, self.repo.uid().unwrap_or_default());
        let render = tokio::task::spawn_blocking(move || {
            Blob::pack(&salt, &values.for_cluster(&variables, preprocess)?.to_files())
        });
        let rendered = render
            .await
            .unwrap_or_else(|_| Err(Failure::permanent(Reason::TemplateError, "rendering the values panicked")));
        for mut chunk in rendered.iter().flat_map(Blob::chunks) {
            chunk.metadata = owned_by(&key.namespace, &self.repo.name_any(), &chunk.spec.salt, &chunk.name_any());
            chunk.labels_mut().insert(MANAGED_LABEL.into(), "true".into());
            context
                .contents
                .ensure(&chunk)
                .await
                .map_err(|error| Failure::transient(Reason::APIError, describe(&error)))?;
        }
        let mut remembered = context.rendered_values.0.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.entry(question).insert_entry(rendered.map(|blob| blob.name)).get().clone()
    }

    async fn merged(&mut self, names: &[String]) -> Result<Arc<Values>, Failure> {
        if let Some(known) = self.layers.get(names) {
            return known.clone();
        }
        let key = Key::of(self.bundle);
        let load = async {
            let mut layers = Vec::new();
            for name in names {
                let files = contents::fetch_files(&self.context.client, &key.namespace, name).await;
                if files.is_err() {
                    // A failure here comes up again at the next pass.
                    let _ = retention::discard_if_corrupt(self.context, &key.sibling(name)).await;
                }
                layers.push(files?);
            }
            tokio::task::spawn_blocking(move || Values::from_layers(&layers).map(Arc::new)).await?
        };
        let loaded = load.await;
        self.layers.insert(names.to_vec(), loaded.clone());
        loaded
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn digest_with(options: Value) -> String {
        let options = crate::testing::from_json(options);
        let fitted = Customized { options, content: Ok("content".into()), values: Vec::new(), templated: false };
        let Desired::Revision(release) = release(&fitted, vec!["values".into()]) else { panic!("the content is fine") };
        release.digest.clone()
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
