//! Helm's post-renderer: this program again, which relays the chart's output to the agent and the answer back.

use std::io::Write;
use std::net::Shutdown;
use std::path::Path;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::command::Workspace;
use crate::api::{Failure, Limits, MIB};
use crate::content::{Files, write_files};

/// Closes the agent's answer to the post-renderer.
const END: &str = "\n# end\n";

/// Installs the post-renderer `towline`, and returns where it will call.
pub async fn install(workspace: &Workspace) -> Result<UnixListener, Failure> {
    let socket = workspace.path().join("socket");
    let command = json!({"command": std::env::current_exe()?, "args": ["post-render", socket]});
    let plugin = json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": "towline", "version": "1.0.0", "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [command]},
    });
    let files = Files::from([("plugins/towline/plugin.yaml".into(), plugin.to_string().into_bytes())]);
    write_files(workspace.path(), files).await?;
    Ok(UnixListener::bind(socket)?)
}

/// Reads what Helm rendered, on the agent's side.
pub async fn receive(call: &mut UnixStream, limits: &Limits) -> Result<Vec<u8>, Failure> {
    let mut rendered = Vec::new();
    call.take(limits.rendered_mib * MIB + 1).read_to_end(&mut rendered).await?;
    limits.check_rendered(rendered.len())?;
    Ok(rendered)
}

/// Gives Helm the manifests to deploy.
pub async fn answer(mut call: UnixStream, manifests: &str) -> Result<(), Failure> {
    // Helm takes no output for a failure, even from a chart that has none.
    let text = if manifests.is_empty() { "# no objects\n" } else { manifests };
    Ok(call.write_all(format!("{text}{END}").as_bytes()).await?)
}

/// Runs as the post-renderer: standard input goes to the agent, and its answer to standard output.
pub fn relay(socket: &Path) -> std::io::Result<()> {
    let mut agent = std::os::unix::net::UnixStream::connect(socket)?;
    std::io::copy(&mut std::io::stdin(), &mut agent)?;
    agent.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    std::io::copy(&mut agent, &mut answer)?;
    // Half an answer, from an agent that died, would look like a chart with fewer objects.
    let whole =
        answer.strip_suffix(END.as_bytes()).ok_or_else(|| std::io::Error::other("the agent refused the output"))?;
    std::io::stdout().write_all(whole)
}
