//! Whose rights a bundle is deployed with.

use crate::api::text::wildcard;
use crate::api::{DeploymentSpec, Failure, Reason, Route};
use crate::runtime::Key;

/// The account to impersonate, or `None` where the agent acts as itself.
pub fn account(
    spec: &DeploymentSpec,
    admin_namespaces: &[String],
    agent_namespace: &str,
) -> Result<Option<Key>, Failure> {
    let is_local = spec.route == Route::Local;
    let namespace = if is_local { &spec.source_namespace } else { agent_namespace };
    let is_trusted = !is_local || admin_namespaces.iter().any(|pattern| wildcard(pattern, namespace));
    let name = match (spec.service_account.as_str(), spec.options.service_account.as_str()) {
        ("", "") if is_trusted => return Ok(None),
        ("", "") => "default",
        ("", named) if !is_trusted => {
            let problem = format!(
                "fleet.yaml names the account {named}, which only adminNamespaces may; set the GitRepo's spec.serviceAccount"
            );
            return Err(Failure::permanent(Reason::AccountNotAllowed, problem));
        }
        ("", named) | (named, _) => named,
    };
    Ok(Some(Key::new(namespace, name)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_gitrepo_gives_no_more_than_its_namespace_has() {
        for (route, namespace, own, file, expected) in [
            ("Local", "admin", "", "", Ok(None)),
            ("Local", "admin", "", "f", Ok(Some("admin/f"))),
            ("Local", "admin", "own", "f", Ok(Some("admin/own"))),
            ("Local", "team", "", "", Ok(Some("team/default"))),
            ("Local", "team", "", "f", Err(())),
            ("Agent", "team", "", "", Ok(None)),
            ("Kubeconfig", "team", "own", "", Ok(Some("agent/own"))),
        ] {
            let spec = json!({"route": route, "sourceNamespace": namespace, "serviceAccount": own, "options": {"serviceAccount": file}});
            let found = account(&crate::testing::from_json(spec), &["admin".into()], "agent");
            assert_eq!(
                found.map(|key| key.map(|key| key.to_string())).map_err(drop),
                expected.map(|key| key.map(String::from))
            );
        }
    }
}
