//! Renders the bundles of either side of a diff.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Context;
use kube::Client;

use super::change::Objects;
use crate::api::names::LOCAL;
use crate::api::{Failure, HookEvent, ObjectId, Options, SourceObject, digest};
use crate::content::{Blob, SecretValues};
use crate::manifest::{Object, text_at};
use crate::render::customize::{ClusterFacts, Customized};
use crate::render::filling::Filling;
use crate::render::finish::normalise;
use crate::render::marks::Marks;
use crate::render::preview::{Fingerprint, Preview, Surroundings};
use crate::render::values_from::ValuesSource;
use crate::runtime::objects::{ObjectAddress, ObjectClient};
use crate::runtime::{contents, http_status, sources};
use crate::view::capabilities::add_those_of_cluster;

/// One bundle, as one cluster gets it.
#[derive(Default, PartialEq)]
pub struct Rendered {
    /// These leave out a chart's hooks.
    pub objects: Objects,
    pub hooks: Objects,
    pub secrets: SecretValues,
    /// It is empty unless the bundle is a chart.
    pub chart: Fingerprint,
    pub unread_values: Vec<String>,
    /// Why there are no objects.
    pub failure: Option<Failure>,
}

impl Rendered {
    fn add(&mut self, mut object: Object, is_chart_hook: bool) {
        normalise(&mut object.value);
        let mut id = object.id();
        if id.name.is_empty() {
            id = self.free_id(&id, text_at(&object.value, "/metadata/generateName"));
        }
        if Marks::of(&object.value).is_hook() {
            self.hooks.insert(id.clone(), object.value.clone());
        }
        if !is_chart_hook {
            self.objects.insert(id, object.value);
        }
    }

    /// Hooks that have only a `generateName` must not count as one object, even if that is the same.
    fn free_id(&self, nameless: &ObjectId, prefix: &str) -> ObjectId {
        let mut id = ObjectId { name: prefix.to_owned(), ..nameless.clone() };
        let mut number = 1;
        while self.hooks.contains_key(&id) {
            number += 1;
            id.name = format!("{prefix}{number}");
        }
        id
    }

    /// The hooks that run at one of these events, and that do something by running.
    pub fn hooks_at(&self, events: &[HookEvent]) -> impl Iterator<Item = &ObjectId> {
        let runnable = self.hooks.iter().filter(|(id, _)| id.is_job() || id.is("", "Pod"));
        runnable.filter(|(_, hook)| events.iter().any(|event| Marks::of(hook).runs_at(*event))).map(|(id, _)| id)
    }
}

pub struct Renderer {
    client: Client,
    /// The working copy's Contents, and the deployed ones that have been fetched so far.
    blobs: BTreeMap<String, Blob>,
    surroundings: Surroundings,
    knows_capabilities: bool,
    /// Many clusters get the same objects, so each result is kept under a digest of its inputs.
    rendered: HashMap<String, Arc<Rendered>>,
}

impl Renderer {
    pub fn new(client: Client, blobs: BTreeMap<String, Blob>, surroundings: Surroundings) -> Self {
        Self { client, blobs, surroundings, knows_capabilities: false, rendered: HashMap::new() }
    }

    pub fn of_stored(client: &Client) -> Self {
        Self::new(client.clone(), BTreeMap::new(), Surroundings::default())
    }

    pub fn add_blobs(&mut self, blobs: BTreeMap<String, Blob>) {
        self.blobs.extend(blobs);
    }

    pub async fn bundle(
        &mut self,
        bundle: &str,
        customized: &Customized,
        cluster: &ClusterFacts,
    ) -> anyhow::Result<Arc<Rendered>> {
        let content = customized.content.clone()?;
        let Customized { values, options, templated, filling, .. } = customized;
        let depends_on_cluster = *templated || filling.as_ref().is_some_and(Filling::depends_on_cluster);
        let reads_values = cluster.name == LOCAL && !options.helm.values_from.is_empty();
        let context = depends_on_cluster.then(|| cluster.context());
        let inputs = digest(&(bundle, &content, values, options, filling, context, reads_values));
        if let Some(objects) = self.rendered.get(&inputs) {
            return Ok(objects.clone());
        }
        for name in &customized.values {
            self.fetch_if_missing(name).await?;
        }
        self.fetch_if_missing(&content).await?;
        for source in filling.iter().flat_map(Filling::sources) {
            self.fetch_source(source).await?;
        }
        if reads_values {
            self.fetch_values_sources(options).await?;
        }
        let objects = Arc::new(self.render(bundle, customized, cluster).await?);
        self.rendered.insert(inputs, objects.clone());
        Ok(objects)
    }

    /// Placeholders stand for what the user may not read.
    async fn fetch_source(&mut self, source: &SourceObject) -> kube::Result<()> {
        if self.surroundings.sources.contains_key(source) {
            return Ok(());
        }
        match sources::fetch(&self.client, self.client.default_namespace(), source).await {
            Ok(object) => drop(self.surroundings.sources.insert(source.clone(), object)),
            Err(error) if http_status(&error) == 403 => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn fetch_values_sources(&mut self, options: &Options) -> kube::Result<()> {
        let client = ObjectClient::new(self.client.clone(), None);
        for ValuesSource { id, .. } in ValuesSource::all_of(options) {
            match client.get(&ObjectAddress::core(&id.kind, &id.namespace, &id.name)).await {
                Ok(object) => drop(self.surroundings.values_sources.entry(id).or_insert(object)),
                Err(error) if http_status(&error) == 403 => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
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

    async fn render(
        &mut self,
        bundle: &str,
        customized: &Customized,
        cluster: &ClusterFacts,
    ) -> anyhow::Result<Rendered> {
        let preview = Preview::of(&self.blobs, &self.surroundings, customized, cluster)?;
        if preview.is_chart() && !self.knows_capabilities {
            add_those_of_cluster(&self.client, &mut self.surroundings.capabilities).await?;
            self.knows_capabilities = true;
        }
        let placed = preview.render(bundle, &customized.options, &self.surroundings.capabilities).await;
        let chart = preview.fingerprint();
        let Preview { secrets, unread_values, .. } = preview;
        let mut rendered = Rendered { secrets, chart, unread_values, ..Rendered::default() };
        match placed {
            Ok(placed) => {
                placed.objects.into_iter().for_each(|object| rendered.add(object, false));
                placed.hooks.into_iter().for_each(|hook| rendered.add(hook, true));
            }
            Err(failure) => rendered.failure = Some(failure),
        }
        Ok(rendered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_with_one_generated_name_are_told_apart() {
        let mut rendered = Rendered::default();
        for event in ["pre-apply", "post-apply"] {
            let metadata = serde_json::json!({"generateName": "migrate-", "annotations": {"towline.dev/hook": event}});
            let value = serde_json::json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata});
            rendered.add(Object { file: String::new(), value }, false);
        }
        let names: Vec<_> = rendered.objects.keys().map(|id| id.name.as_str()).collect();
        assert_eq!(names, ["migrate-", "migrate-2"]);
    }
}
