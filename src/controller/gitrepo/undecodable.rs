//! A GitRepo that cannot be decoded says so, and does not keep its last `Ready`.

use kube::Api;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::json;

use crate::api::condition::READY;
use crate::api::{GitRepo, Reason, to_json};
use crate::manifest::list_at;
use crate::runtime::{Cache, Key, ignore_not_found, status};

/// The shared status writer is of no use here, because it decodes what it reads.
pub async fn report(repos: &Cache<GitRepo>, key: &Key) -> kube::Result<()> {
    let Some(undecodable) = repos.unreadable().remove(key) else { return Ok(()) };
    let repo: DynamicObject = serde_json::from_str(&undecodable.json).map_err(kube::Error::SerdeError)?;
    let message = format!("this GitRepo cannot be read, and is left alone: {}", undecodable.why);
    let mut conditions = list_at(&repo.data, "/status/conditions").to_vec();
    if conditions.iter().any(|condition| condition["type"] == READY && condition["message"] == message) {
        return Ok(());
    }
    conditions.retain(|condition| condition["type"] != READY);
    conditions.push(json!({
        "type": READY,
        "status": "Unknown",
        "reason": Reason::APIError,
        "message": message,
        "observedGeneration": repo.metadata.generation,
        "lastTransitionTime": to_json(&status::now()),
    }));

    let version = repo.metadata.resource_version;
    let patch = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}});
    let resource = ApiResource::erase::<GitRepo>(&());
    let api = Api::<DynamicObject>::namespaced_with(repos.client().clone(), &key.namespace, &resource);
    ignore_not_found(api.patch_status(&key.name, &PatchParams::default(), &Patch::Merge(patch)).await)?;
    Ok(())
}
