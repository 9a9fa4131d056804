//! Starting Helm. Credentials and values reach it through files, never its command line.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::apply::Obstacle;
use crate::agent::pass::Inputs;
use crate::api::{Failure, Reason, to_json};
use crate::render::program::Program;
use crate::runtime::kubeconfig::authority;

/// A private directory for one run of Helm.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new(inputs: &Inputs<'_>) -> Result<Self, Failure> {
        let directory = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        let file = kubeconfig(&inputs.cluster.config, inputs.client.user());
        std::fs::write(directory.path().join("kubeconfig"), file.to_string())?;
        Ok(Self(directory))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn helm(&self, verb: &str, namespace: &str) -> Result<Program, Failure> {
        let mut helm = Program::new("helm", self.path())?;
        helm.command.env("HELM_PLUGINS", self.path().join("plugins"));
        helm.command.args([verb, "--kubeconfig=kubeconfig", &format!("--namespace={namespace}")]);
        helm.command.args(["--qps=200", "--burst-limit=400"]);
        Ok(helm)
    }
}

fn kubeconfig(config: &kube::Config, impersonated_user: Option<&str>) -> Value {
    let server = config.cluster_url.to_string();
    let is_insecure = config.accept_invalid_certs;
    let mut cluster = json!({"server": server.trim_end_matches('/'), "insecure-skip-tls-verify": is_insecure});
    // Helm refuses a kubeconfig that both names an authority and skips the check.
    let authority = if is_insecure { None } else { authority(config) };
    let optional_fields = json!({
        "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem)),
        "tls-server-name": config.tls_server_name,
        "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
    });
    json_patch::merge(&mut cluster, &optional_fields);
    let mut login = to_json(&config.auth_info);
    if let Some(user) = impersonated_user {
        json_patch::merge(&mut login, &json!({"as": user, "as-groups": null, "as-uid": null}));
    }
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "target",
        "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
        "clusters": [{"name": "target", "cluster": cluster}],
        "users": [{"name": "target", "user": login}],
    })
}

/// How far Helm had got when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Rendering,
    Writing,
}

/// Gives Helm's failure its reason, and says whether trying again may help.
pub fn classify(mut failure: Failure, stage: Stage) -> Failure {
    let outage_signs =
        ["connection re", "unreachable", "i/o timeout", "EOF", "Internal error", "the server ", "etcdserver"];
    // What a template or a schema says is the chart's own text, whatever it looks like.
    let says = |text: &str| failure.message.contains(text);
    let is_the_charts_text =
        stage == Stage::Rendering && (says("/templates/") || says("the schema(s)")) && !says("error calling lookup");
    if is_the_charts_text {
        return failure;
    }
    failure.retry |= outage_signs.iter().any(|sign| failure.message.contains(sign));
    failure.retry |= Obstacle::in_message(&failure.message).is_some();
    if failure.reason != Reason::RenderFailed {
        return failure;
    }
    let is_forbidden = failure.message.contains("is forbidden");
    failure.retry |= is_forbidden;
    if stage == Stage::Writing {
        failure.reason = Reason::ReleaseFailed;
    } else if is_forbidden {
        failure.reason = Reason::Forbidden;
    }
    failure
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_named_for_how_far_helm_got() {
        for (message, stage, reason, is_transient) in [
            ("nil pointer evaluating", Stage::Rendering, Reason::RenderFailed, false),
            ("parse error at (a/templates/b.yaml:3): unexpected EOF", Stage::Rendering, Reason::RenderFailed, false),
            ("a/templates/b.yaml: error calling lookup: i/o timeout", Stage::Rendering, Reason::RenderFailed, true),
            ("secrets is forbidden", Stage::Rendering, Reason::Forbidden, true),
            ("cluster unreachable", Stage::Rendering, Reason::RenderFailed, true),
            ("job migrate failed", Stage::Writing, Reason::ReleaseFailed, false),
            ("secrets is forbidden", Stage::Writing, Reason::ReleaseFailed, true),
        ] {
            let classified = classify(Failure::permanent(Reason::RenderFailed, message), stage);
            assert_eq!(classified.reason, reason, "{message}");
            assert_eq!(classified.retry, is_transient, "{message}");
        }
    }
}
