//! Whose rights a bundle is deployed with.

use super::handle::ClusterHandle;
use crate::api::text::wildcard;
use crate::api::{DeploymentSpec, Failure, Reason, Route};
use crate::runtime::Key;
use crate::runtime::objects::{ObjectAddress, about};

const DEFAULT_ACCOUNT: &str = "default";

pub fn default_in(namespace: &str) -> Key {
    Key::new(namespace, DEFAULT_ACCOUNT)
}

/// The account to impersonate, or `None` where the agent acts as itself.
pub fn choose(
    spec: &DeploymentSpec,
    admin_namespaces: &[String],
    agent_namespace: &str,
) -> Result<Option<Key>, Failure> {
    let is_local = spec.route == Route::Local;
    let namespace = if is_local { &spec.source_namespace } else { agent_namespace };
    if !spec.service_account.is_empty() {
        return Ok(Some(Key::new(namespace, &spec.service_account)));
    }
    let is_trusted = !is_local || admin_namespaces.iter().any(|pattern| wildcard(pattern, namespace));
    match spec.options.service_account.as_str() {
        "" if is_trusted => Ok(None),
        "" => Ok(Some(default_in(namespace))),
        named if is_trusted => Ok(Some(Key::new(namespace, named))),
        named => {
            let problem = format!(
                "fleet.yaml names the account {named}, which only adminNamespaces may; set the GitRepo's spec.serviceAccount"
            );
            Err(Failure::permanent(Reason::AccountNotAllowed, problem))
        }
    }
}

/// The API server lets anyone impersonate an account that does not exist, so the agent looks for itself.
pub async fn require_to_exist(cluster: &ClusterHandle, account: &Key) -> Result<(), Failure> {
    if &*account.name == DEFAULT_ACCOUNT {
        return Ok(());
    }
    let address = ObjectAddress::core("ServiceAccount", &account.namespace, &account.name);
    match cluster.as_agent().get(&address).await.map_err(about(&address))? {
        Some(_) => Ok(()),
        None => {
            Err(Failure::transient(Reason::AccountNotFound, format!("the ServiceAccount {account} does not exist")))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn a_gitrepo_gives_no_more_than_its_namespace_has() {
        for (route, namespace, in_gitrepo, in_fleet_yaml, expected) in [
            ("Local", "admin", "", "", Ok(None)),
            ("Local", "admin", "", "f", Ok(Some("admin/f"))),
            ("Local", "admin", "own", "f", Ok(Some("admin/own"))),
            ("Local", "team", "", "", Ok(Some("team/default"))),
            ("Local", "team", "", "f", Err(())),
            ("Agent", "team", "", "", Ok(None)),
            ("Kubeconfig", "team", "own", "", Ok(Some("agent/own"))),
        ] {
            let spec = from_json(json!({
                "route": route, "sourceNamespace": namespace, "serviceAccount": in_gitrepo,
                "options": {"serviceAccount": in_fleet_yaml},
            }));
            let chosen = choose(&spec, &["admin".into()], "agent").map(|key| key.map(|key| key.to_string()));
            assert_eq!(chosen.map_err(drop), expected.map(|key| key.map(String::from)));
        }
    }
}
