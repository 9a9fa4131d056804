//! Uninstalls a release, with its hooks. Helm deletes only the objects that it is told to.

use serde_json::Value;

use super::command::{Stage, Workspace, classify};
use super::record::{Record, RecordedObject, history};
use crate::agent::pass::Inputs;
use crate::api::{Failure, ObjectId, Removal};
use crate::manifest::to_yaml_stream;

/// The last revision of a release that Towline installed.
pub struct InstalledRelease {
    id: ObjectId,
    record: Record,
    pub objects: Vec<RecordedObject>,
}

impl InstalledRelease {
    /// A release that we recorded but never got to upgrade is still someone else's, and is not found.
    pub async fn find(inputs: &Inputs<'_>, id: &ObjectId) -> Result<Option<Self>, Failure> {
        let Some(last) = history(&inputs.client, id).await?.pop().filter(|last| last.is_ours) else { return Ok(None) };
        let Some(record) = Record::read(&inputs.client, &last.address).await? else { return Ok(None) };
        let objects = record.located_objects(inputs).await?;
        Ok(Some(Self { id: id.clone(), record, objects }))
    }

    /// Helm deletes whatever the record lists, so the record is first cut down to `to_delete`.
    pub async fn uninstall(mut self, inputs: &Inputs<'_>, to_delete: &[Value]) -> Result<(), Failure> {
        if to_delete.len() < self.objects.len() {
            self.record.release["manifest"] = to_yaml_stream(to_delete).into();
            self.record.store(&inputs.client).await?;
        }
        let spec = inputs.spec;
        // A terminating namespace takes no new pods, so a hook there would never end.
        let skips_hooks = spec.removal == Some(Removal::BestEffort) && self.id.namespace == spec.source_namespace;
        let workspace = Workspace::new(inputs)?;
        let mut helm = workspace.helm("uninstall", &self.id.namespace)?;
        helm.command.args([&format!("--no-hooks={skips_hooks}"), "--ignore-not-found", "--", &self.id.name]);

        inputs.worker.release();
        let _slot = inputs.helm_slots.working.acquire().await;
        helm.run(inputs.limits).await.map_err(|failure| classify(failure, Stage::Writing))?;
        tracing::info!(release = %self.id, "uninstalled");
        Ok(())
    }
}
