//! Renders the bundles of either side of a diff.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Context;
use kube::Client;

use super::change::Objects;
use crate::api::digest;
use crate::content::Blob;
use crate::manifest::{Object, text_at};
use crate::render::customize::{ClusterFacts, Customized};
use crate::render::finish::normalise;
use crate::render::preview;
use crate::runtime::contents;

pub struct Renderer {
    client: Client,
    /// The working copy's Contents, and the deployed ones that have been fetched so far.
    blobs: BTreeMap<String, Blob>,
    /// Many clusters get the same objects, so each result is kept under a digest of its inputs.
    rendered: HashMap<String, Arc<Objects>>,
}

impl Renderer {
    pub fn new(client: Client, blobs: BTreeMap<String, Blob>) -> Self {
        Self { client, blobs, rendered: HashMap::new() }
    }

    /// Returns a bundle's objects for one cluster, without its chart's hooks.
    pub async fn objects(
        &mut self,
        bundle: &str,
        customized: &Customized,
        cluster: &ClusterFacts,
    ) -> anyhow::Result<Arc<Objects>> {
        let content = customized.content.clone()?;
        let template_context = customized.templated.then(|| cluster.context());
        let inputs = digest(&(bundle, &content, &customized.values, &customized.options, template_context));
        if let Some(objects) = self.rendered.get(&inputs) {
            return Ok(objects.clone());
        }
        for name in &customized.values {
            self.fetch_if_missing(name).await?;
        }
        self.fetch_if_missing(&content).await?;
        let objects = Arc::new(self.render(bundle, customized, cluster).await?);
        self.rendered.insert(inputs, objects.clone());
        Ok(objects)
    }

    async fn fetch_if_missing(&mut self, name: &str) -> anyhow::Result<()> {
        if self.blobs.contains_key(name) {
            return Ok(());
        }
        let blob = contents::fetch(&self.client, self.client.default_namespace(), name)
            .await
            .context("diff reads what is deployed from Contents, so it needs `get` on them")?;
        self.blobs.insert(name.to_owned(), blob);
        Ok(())
    }

    async fn render(&self, bundle: &str, customized: &Customized, cluster: &ClusterFacts) -> anyhow::Result<Objects> {
        let mut output = preview::objects(&self.blobs, bundle, customized, cluster).await?;
        output.hooks.clear();
        let mut objects = Objects::new();
        for mut value in preview::placed(output, &customized.options)? {
            normalise(&mut value);
            let object = Object { file: String::new(), value };
            let mut id = object.id();
            // Hooks that have only a `generateName` must not all count as one object.
            if id.name.is_empty() {
                text_at(&object.value, "/metadata/generateName").clone_into(&mut id.name);
            }
            objects.insert(id, object.value);
        }
        Ok(objects)
    }
}
