//! Server-side apply, and what must happen to the live object first.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::adopt::adopt;
use super::dry_run::{DryRun, dry_run};
use super::prepare::PreparedObject;
use super::replicas::yield_replicas;
use crate::agent::pass::{Inputs, all_or_first, concurrently};
use crate::api::{Failure, Reason};
use crate::manifest::text_at;
use crate::runtime::objects::{ObjectClient, failure};

/// A new CRD may take this long to be served, or a replaced object to go. Health is never waited for here.
const PATIENCE: Duration = Duration::from_secs(20);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// Applies objects under the name of one field manager.
pub struct Applier<'a> {
    pub inputs: &'a Inputs<'a>,
    pub manager: &'a str,
}

impl Applier<'_> {
    /// Dry-runs objects that are to be applied together. It first lets autoscalers keep their `replicas`.
    pub async fn try_all(&self, objects: Vec<&mut PreparedObject>) -> Result<Vec<DryRun>, Failure> {
        let crds = objects.iter().filter(|object| object.id.is_crd());
        let changing_crds: HashSet<_> = crds.map(|crd| crd.id.name.clone()).collect();
        let requests = objects.into_iter().map(|object| self.try_one(object, &changing_crds));
        all_or_first(concurrently(requests.collect()).await)
    }

    async fn try_one(&self, object: &mut PreparedObject, changing_crds: &HashSet<String>) -> Result<DryRun, Failure> {
        if object.is_served {
            yield_replicas(&self.inputs.client, &object.address, &mut object.manifest, None).await?;
        }
        dry_run(self.inputs, object, self.manager, changing_crds).await.map_err(|failure| object.blame(failure))
    }

    /// Returns the object as the server now has it.
    pub async fn apply(&self, object: &PreparedObject, dry_run: &DryRun) -> Result<Value, Failure> {
        self.make_way(object, dry_run).await?;
        let applied = self.inputs.client.apply(&object.address, &object.manifest, self.manager).await;
        applied.map_err(|error| object.blame(failure(&error)))
    }

    /// Adopts or deletes the live object, if its dry run called for that.
    pub async fn make_way(&self, object: &PreparedObject, dry_run: &DryRun) -> Result<(), Failure> {
        let client = &self.inputs.client;
        if dry_run.must_adopt {
            adopt(client, &object.address, self.manager).await.map_err(|error| object.blame(failure(&error)))?;
        }
        if dry_run.must_replace {
            delete_and_wait(client, object).await.map_err(|failure| object.blame(failure))?;
        }
        Ok(())
    }
}

async fn delete_and_wait(client: &ObjectClient, object: &PreparedObject) -> Result<(), Failure> {
    let deadline = Instant::now() + PATIENCE;
    while let Some(live) = client.get(&object.address).await.map_err(|error| failure(&error))? {
        if live["metadata"]["deletionTimestamp"].is_null() {
            tracing::info!(object = %object.id, "replacing");
            client.delete(&object.address, text_at(&live, "/metadata/uid")).await.map_err(|error| failure(&error))?;
        } else if Instant::now() < deadline {
            tokio::time::sleep(LOOK_AGAIN).await;
        } else {
            return Err(Failure::transient(Reason::Replacing, "the old object is still terminating"));
        }
    }
    Ok(())
}

/// Waits until the kinds of new CRDs are served.
pub async fn await_kinds(client: &ObjectClient, objects: &mut [&mut PreparedObject]) -> Result<(), Failure> {
    let deadline = Instant::now() + PATIENCE;
    for object in objects.iter_mut().filter(|object| !object.is_served) {
        let version = &object.address.resource.version;
        while client.served_kind(&object.id, version).await.map_err(|error| failure(&error))?.is_none() {
            if Instant::now() > deadline {
                let problem = "its CRD was applied, but this kind and version are not served";
                return Err(object.blame(Failure::transient(Reason::UnknownKind, problem)));
            }
            tokio::time::sleep(LOOK_AGAIN).await;
            client.forget_kinds().await;
        }
        object.is_served = true;
    }
    Ok(())
}
