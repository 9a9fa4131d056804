//! The manifests that were applied, read back for a comparison.

use std::collections::HashMap;

use crate::agent::apply::{PreparedObject, only_served, prepare};
use crate::agent::helm::ownership;
use crate::agent::helm::record::{self, Record};
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::Inputs;
use crate::api::{Entry, Failure, ObjectId};
use crate::manifest::Object;
use crate::render::marks::{Marks, Role};
use crate::runtime::objects::MANAGER;

pub struct Manifests {
    pub objects: HashMap<ObjectId, PreparedObject>,
    /// The Helm release that the objects are part of, if any.
    pub release: Option<ObjectId>,
}

impl Manifests {
    pub async fn read(inputs: &Inputs<'_>, inventory: &InventoryWriter) -> Result<Self, Failure> {
        let release = inventory.wanted().find(|entry| entry.id().is_release());
        let mut objects = match release {
            Some(release) => installed_objects(inputs, release).await?,
            None => inputs.contents.payload(&inputs.spec.content).await?.objects,
        };
        // An earlier release of Towline applied hooks as ordinary objects, and kept no sequence.
        if release.is_none() && !inventory.sequence.revision.is_empty() {
            objects.retain(|object| Marks::of(&object.value).role == Role::Object);
        }
        // An object whose CRD has been deleted is reported as missing. It must not hide the others.
        let served = only_served(inputs, objects).await?;
        let objects = prepare(inputs, served).await?.into_iter().map(|object| (object.id.clone(), object)).collect();
        Ok(Self { objects, release: release.map(Entry::id) })
    }

    /// The field manager that applied the objects.
    pub fn manager(&self) -> &'static str {
        if self.release.is_some() { ownership::HELM_MANAGER } else { MANAGER }
    }
}

async fn installed_objects(inputs: &Inputs<'_>, release: &Entry) -> Result<Vec<Object>, Failure> {
    match Record::read(&inputs.client, &record::address_of(release)).await? {
        Some(record) => record.objects(inputs).await,
        None => Ok(Vec::new()),
    }
}
