//! Which objects pods still need.

use std::collections::HashMap;

use serde_json::Value;
use tokio::sync::Mutex;

use crate::agent::pass::Inputs;
use crate::api::{Failure, ObjectId};
use crate::manifest::{POD_REFERENCES, references, text_at};
use crate::runtime::http_status;
use crate::runtime::objects::{ObjectAddress, ServedKind, failure};

/// Each object that is needed, with one of its users.
type Users = HashMap<ObjectId, User>;

#[derive(Clone)]
pub struct User {
    pub id: ObjectId,
    /// It is on its way out, so waiting for it is of use.
    pub is_ending: bool,
}

/// What the pods of each namespace need, read at most once.
#[derive(Default)]
pub struct Usage(Mutex<HashMap<String, Users>>);

impl Usage {
    /// Names something that still needs the object.
    pub async fn user_of(&self, inputs: &Inputs<'_>, id: &ObjectId, live: &Value) -> Result<Option<User>, Failure> {
        if id.is("", "PersistentVolume") && live["status"]["phase"] == "Bound" {
            let claim = |field| text_at(&live["spec"]["claimRef"], field);
            let address = ObjectAddress::core("PersistentVolumeClaim", claim("/namespace"), claim("/name"));
            // A volume says that it is bound for a moment after its claim has gone.
            let is_ending =
                inputs.client.get(&address).await.is_ok_and(|claim| claim.is_none_or(|claim| is_terminating(&claim)));
            return Ok(Some(User { id: address.id(), is_ending }));
        }
        // Kubernetes makes the default account again at once.
        let is_default_account = id.kind == "ServiceAccount" && id.name == "default";
        if is_default_account || !POD_REFERENCES.iter().any(|(_, kind)| id.is("", kind)) {
            return Ok(None);
        }
        let mut known = self.0.lock().await;
        if !known.contains_key(&id.namespace) {
            known.insert(id.namespace.clone(), users_in(inputs, &id.namespace).await?);
        }
        Ok(known[&id.namespace].get(id).cloned())
    }
}

async fn users_in(inputs: &Inputs<'_>, namespace: &str) -> Result<Users, Failure> {
    let pods = ObjectAddress::core("Pod", namespace, "").resource;
    let replica_sets = ServedKind::replica_sets();
    let mut users = Users::new();
    for (kind, spec_pointer) in [(&replica_sets, "/spec/template/spec"), (&*pods, "/spec")] {
        // The deploying account need not be able to read pods.
        let listed = match inputs.cluster.as_agent().list(kind, namespace, "").await {
            Ok(listed) => listed,
            Err(error) if http_status(&error) == 403 => Vec::new(),
            Err(error) => return Err(failure(&error)),
        };
        for user in listed.iter().filter(|user| is_active(user)) {
            let user_id = ObjectId::new(&kind.group, &kind.kind, namespace, text_at(user, "/metadata/name"));
            for (kind, name) in references(user.pointer(spec_pointer).unwrap_or(&Value::Null)) {
                users.insert(
                    ObjectId::new("", kind, namespace, name),
                    User { id: user_id.clone(), is_ending: is_terminating(user) },
                );
            }
        }
    }
    Ok(users)
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Whether a pod has not ended, or a ReplicaSet still wants pods.
fn is_active(user: &Value) -> bool {
    user["spec"]["replicas"] != 0 && !matches!(text_at(user, "/status/phase"), "Succeeded" | "Failed")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_of_referring_to_an_object_counts() {
        let spec = json!({
            "serviceAccountName": "account",
            "imagePullSecrets": [{"name": "pull"}],
            "initContainers": [{"name": "init", "envFrom": [{"configMapRef": {"name": "env"}}]}],
            "containers": [{"name": "main", "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key"}}}]}],
            "volumes": [
                {"name": "a", "secret": {"secretName": "mounted"}},
                {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
                {"name": "c", "projected": {"sources": [{"configMap": {"name": "projected"}}]}},
            ],
        });
        let mut found: Vec<_> = references(&spec).iter().map(|(kind, name)| format!("{kind} {name}")).collect();
        found.sort();
        let expected = "ConfigMap env, ConfigMap projected, PersistentVolumeClaim data, \
                        Secret key, Secret mounted, Secret pull, ServiceAccount account";
        assert_eq!(found.join(", "), expected);
    }
}
