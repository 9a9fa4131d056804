//! Starting Helm. Credentials and values reach it through files, never its command line.

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;
use tokio::net::UnixListener;

use crate::agent::reconcile::Pass;
use crate::api::{Failure, to_json};
use crate::content::{Files, write_files};
use crate::render::program::Program;

/// A private directory for one run.
pub struct Workspace(TempDir);

fn kubeconfig(config: &kube::Config, user: Option<&String>) -> Vec<u8> {
    let mut cluster = json!({"server": config.cluster_url.to_string().trim_end_matches('/'), "insecure-skip-tls-verify": config.accept_invalid_certs});
    let authority = crate::runtime::kubeconfig::authority(config)
        .filter(|_| !config.accept_invalid_certs)
        .map(|pem| BASE64_STANDARD.encode(pem));
    let proxy = config.proxy_url.as_ref().map(ToString::to_string);
    json_patch::merge(
        &mut cluster,
        &json!({"certificate-authority-data": authority, "tls-server-name": config.tls_server_name, "proxy-url": proxy}),
    );
    let mut login = to_json(&config.auth_info);
    if user.is_some() {
        json_patch::merge(&mut login, &json!({"as": user, "as-groups": null, "as-uid": null}));
    }
    let file = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "target",
        "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
        "clusters": [{"name": "target", "cluster": cluster}],
        "users": [{"name": "target", "user": login}],
    });
    file.to_string().into_bytes()
}

impl Workspace {
    pub fn new(pass: &Pass<'_>) -> Result<Self, Failure> {
        let workspace =
            Self(tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?);
        std::fs::write(workspace.path().join("kubeconfig"), kubeconfig(&pass.site.config, pass.session.user.as_ref()))?;
        Ok(workspace)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn helm(&self, verb: &str, namespace: &str) -> Result<Program, Failure> {
        let mut helm = Program::new("helm", self.path())?;
        helm.command.env("HELM_PLUGINS", self.path().join("plugins"));
        helm.command.args([
            verb,
            "--kubeconfig=kubeconfig",
            &format!("--namespace={namespace}"),
            "--qps=200",
            "--burst-limit=400",
        ]);
        Ok(helm)
    }

    /// Installs the post-renderer `towline`, which is this program, and returns where it will call.
    pub async fn post_renderer(&self) -> Result<UnixListener, Failure> {
        let socket: PathBuf = self.path().join("socket");
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": "towline", "version": "1.0.0", "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": std::env::current_exe()?, "args": ["post-render", socket]}]},
        });
        write_files(
            self.path(),
            Files::from([("plugins/towline/plugin.yaml".into(), plugin.to_string().into_bytes())]),
        )
        .await?;
        Ok(UnixListener::bind(socket)?)
    }
}

/// The post-renderer itself: standard input goes to the agent, and its answer to standard output.
pub fn relay(socket: &Path) -> std::io::Result<()> {
    let mut stream = std::os::unix::net::UnixStream::connect(socket)?;
    std::io::copy(&mut std::io::stdin(), &mut stream)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    let mut answer = Vec::new();
    std::io::copy(&mut stream, &mut answer)?;
    // Half an answer, from an agent that died, would look like a chart with fewer objects.
    let whole = answer
        .strip_suffix(crate::render::chart_output::END.as_bytes())
        .ok_or_else(|| std::io::Error::other("the agent refused the output"))?;
    std::io::stdout().write_all(whole)
}
