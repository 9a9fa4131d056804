//! Taking over from Fleet, whose agent uninstalls any release with a chart that carries its annotations.

use serde_json::Value;

use super::record::Record;
use crate::agent::reconcile::Pass;
use crate::api::{Entry, Failure, Reason};
use crate::manifest::text_at;
use crate::render::naming::release_name;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

const ANNOTATIONS: &str = "/chart/metadata/annotations";
const PREFIX: &str = "fleet.cattle.io/";

/// The release that Fleet wrapped plain manifests or a kustomization in.
pub struct Wrapper {
    pub entries: Vec<Entry>,
    history: Vec<Value>,
}

fn is_fleets(record: &Record) -> bool {
    record.release.pointer(ANNOTATIONS).is_some_and(|annotations| annotations["fleet.cattle.io/bundle-id"].is_string())
}

impl Wrapper {
    /// Removes the record and nothing else.
    pub async fn forget(self, session: &ObjectClient) -> Result<(), Failure> {
        for metadata in &self.history {
            let place = ObjectAddress::core("Secret", text_at(metadata, "/namespace"), text_at(metadata, "/name"));
            session.delete(&place, text_at(metadata, "/uid")).await.map_err(about(&place))?;
        }
        Ok(())
    }
}

impl Pass<'_> {
    /// Looked for until a first deploy has worked.
    pub async fn fleet_release(&self) -> Result<Option<Wrapper>, Failure> {
        let (spec, limits) = (self.spec(), &self.agent.settings.limits);
        if !self.ledger.inventory.applied_digest.is_empty() {
            return Ok(None);
        }
        let history = match Record::history(
            &self.session,
            spec.options.effective_namespace(),
            &release_name(&spec.bundle, &spec.options),
        )
        .await
        {
            // An account that cannot read Secrets cannot have made a release.
            Err(failure) if failure.reason == Reason::Forbidden => return Ok(None),
            other => other?,
        };
        let Some(last) = history.last() else { return Ok(None) };
        // Several bundles can name one release; only the one that Fleet made it for may take it.
        let is_ours = |record: &Record| {
            record.release.pointer(ANNOTATIONS).is_some_and(|a| a["fleet.cattle.io/bundle-id"] == *spec.bundle)
        };
        let Some(record) = Record::listed(&self.session, last).await?.filter(is_ours) else { return Ok(None) };
        Ok(Some(Wrapper { entries: record.entries(&self.session, limits, |_| false).await?, history }))
    }

    /// Fleet reads old revisions too.
    pub async fn disown_from_fleet(&self, history: &[Value]) -> Result<(), Failure> {
        for metadata in history.iter().filter(|metadata| metadata["labels"][crate::api::names::MANAGED_LABEL].is_null())
        {
            if let Some(mut record) = Record::listed(&self.session, metadata).await?.filter(is_fleets) {
                record
                    .release
                    .pointer_mut(ANNOTATIONS)
                    .and_then(Value::as_object_mut)
                    .into_iter()
                    .for_each(|all| all.retain(|key, _| !key.starts_with(PREFIX)));
                record.store(&self.session).await?;
            }
        }
        Ok(())
    }
}
