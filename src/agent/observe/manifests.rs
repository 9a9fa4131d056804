//! The manifests that were applied, read back for a comparison.

use std::collections::HashMap;

use crate::agent::apply::{PreparedObject, prepare};
use crate::agent::helm::ownership;
use crate::agent::helm::record::{self, Record};
use crate::agent::inventory::InventoryWriter;
use crate::agent::pass::Inputs;
use crate::api::{Entry, Failure, ObjectId};
use crate::manifest::Object;
use crate::runtime::objects::{MANAGER, failure};

pub struct Manifests {
    pub objects: HashMap<ObjectId, PreparedObject>,
    /// The Helm release that the objects are part of, if any.
    pub release: Option<ObjectId>,
}

impl Manifests {
    pub async fn read(inputs: &Inputs<'_>, inventory: &InventoryWriter) -> Result<Self, Failure> {
        let release = inventory.wanted().find(|entry| entry.id().is_release());
        let objects = match release {
            Some(release) => installed_objects(inputs, release).await?,
            None => inputs.contents.payload(&inputs.spec.content).await?.objects,
        };
        let mut served = Vec::new();
        for object in objects {
            let (_, version) = object.group_version();
            // An object whose CRD has been deleted is reported as missing. It must not hide the others.
            if inputs.client.served_kind(&object.id(), version).await.map_err(|error| failure(&error))?.is_some() {
                served.push(object);
            }
        }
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
