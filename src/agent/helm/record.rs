//! Helm's release records: Secrets that hold base64 of gzip of JSON.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use crate::api::names::MANAGED_LABEL;
use crate::api::{Entry, Failure, Limits, MIB, Reason};
use crate::manifest::{Object, documents, objects_in, text_at};
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

const MAX_RECORD: u64 = 128 * MIB;

pub struct Record {
    pub place: ObjectAddress,
    pub metadata: Value,
    pub release: Value,
}

/// The record of the revision that an inventory entry stands for.
pub fn record_place(entry: &Entry) -> ObjectAddress {
    ObjectAddress::core("Secret", &entry.namespace, &format!("sh.helm.release.v1.{}.v{}", entry.name, entry.version))
}

pub fn record_drift(secret: Option<&Value>) -> Option<String> {
    match secret.map(|secret| text_at(secret, "/metadata/labels/status")) {
        Some("deployed") => None,
        Some(_) => Some("was upgraded, rolled back or uninstalled by someone else".into()),
        None => Some("has lost the revision that was installed".into()),
    }
}

fn revision(metadata: &Value) -> u64 {
    text_at(metadata, "/labels/version").parse().unwrap_or(0)
}

/// Helm's own base64 lies inside the base64 that every Secret has.
fn decode(data: &str) -> Option<Value> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data).ok()?).ok()?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice()).take(MAX_RECORD).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok().filter(Value::is_object)
}

fn encode(release: &Value) -> std::io::Result<String> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packer.write_all(release.to_string().as_bytes())?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(packer.finish()?)))
}

impl Record {
    /// The metadata of a release's records, oldest first.
    pub async fn history(session: &ObjectClient, namespace: &str, name: &str) -> Result<Vec<Value>, Failure> {
        let place = ObjectAddress::core("Secret", namespace, "");
        let query = format!("labelSelector=owner%3Dhelm%2Cname%3D{name}");
        let listed = session.list_metadata(&place.resource, namespace, &query).await;
        let mut history = listed.map_err(|error| {
            crate::runtime::objects::failure(&error).at(format_args!("Helm release {namespace}/{name}"))
        })?;
        history.sort_by_key(revision);
        Ok(history)
    }

    pub async fn read(session: &ObjectClient, place: ObjectAddress) -> Result<Option<Self>, Failure> {
        let Some(mut secret) = session.get(&place).await.map_err(about(&place))? else { return Ok(None) };
        let data = text_at(&secret, "/data/release").to_owned();
        let release = spawn_blocking(move || decode(&data)).await?.ok_or_else(|| {
            Failure::transient(Reason::ReleaseUnreadable, format!("{} is no Helm release record", place.id()))
        })?;
        Ok(Some(Self { place, metadata: secret["metadata"].take(), release }))
    }

    pub async fn listed(session: &ObjectClient, metadata: &Value) -> Result<Option<Self>, Failure> {
        Self::read(session, ObjectAddress::core("Secret", text_at(metadata, "/namespace"), text_at(metadata, "/name")))
            .await
    }

    pub async fn latest(session: &ObjectClient, namespace: &str, name: &str) -> Result<Option<Self>, Failure> {
        match Self::history(session, namespace, name).await?.last() {
            Some(metadata) => Self::listed(session, metadata).await,
            None => Ok(None),
        }
    }

    pub async fn store(&self, session: &ObjectClient) -> Result<(), Failure> {
        let release = self.release.clone();
        let data = spawn_blocking(move || encode(&release)).await??;
        let metadata =
            json!({"resourceVersion": self.metadata["resourceVersion"], "labels": {"status": self.status()}});
        session
            .merge(&self.place, &json!({"metadata": metadata, "data": {"release": data}}))
            .await
            .map(drop)
            .map_err(about(&self.place))
    }

    pub fn status(&self) -> &str {
        text_at(&self.release, "/info/status")
    }

    pub fn is_ours(&self) -> bool {
        self.metadata["labels"][MANAGED_LABEL] == "true"
    }

    pub async fn objects(&self, limits: &Limits) -> Result<Vec<Object>, Failure> {
        let file = format!("release {}", text_at(&self.release, "/name"));
        let manifest = text_at(&self.release, "/manifest").to_owned();
        let limits = *limits;
        spawn_blocking(move || objects_in(&file, documents(&file, manifest.as_bytes(), &limits)?, &mut Vec::new()))
            .await?
    }

    /// An entry for each object of the manifest that is still there.
    pub async fn entries(
        &self,
        session: &ObjectClient,
        limits: &Limits,
        is_known: impl Fn(&crate::api::ObjectId) -> bool,
    ) -> Result<Vec<Entry>, Failure> {
        let mut entries = Vec::new();
        for object in self.objects(limits).await? {
            let Some(place) = self.place_of(session, &object).await?.filter(|place| !is_known(&place.id())) else {
                continue;
            };
            let live = session.get(&place).await.map_err(about(&place))?;
            let is_its = |live: &Value| {
                live["metadata"]["annotations"][crate::agent::helm::RELEASE_ANNOTATION] == self.release["name"]
            };
            entries.extend(live.filter(is_its).map(|live| Entry {
                uid: text_at(&live, "/metadata/uid").into(),
                ..Entry::new(place.id(), &place.resource.version)
            }));
        }
        Ok(entries)
    }

    pub async fn place_of(&self, session: &ObjectClient, object: &Object) -> Result<Option<ObjectAddress>, Failure> {
        let found = session
            .locate(&object.id(), object.group_version().1)
            .await
            .map_err(|error| crate::runtime::objects::failure(&error))?;
        Ok(found.map(|place| match (place.resource.namespaced, place.namespace.is_empty()) {
            (true, true) => ObjectAddress { namespace: self.place.namespace.clone(), ..place },
            (false, _) => ObjectAddress { namespace: String::new(), ..place },
            _ => place,
        }))
    }
}
