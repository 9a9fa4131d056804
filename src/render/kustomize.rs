//! Runs the real Kustomize on a copy of the files that a kustomization reads.

use super::program::Program;
use crate::api::{Failure, Limits};
use crate::content::{Kustomization, join, write_files};
use crate::manifest::{Object, documents, objects_in};

/// Where a kustomization finds Helm's output.
pub const HELM_OUTPUT: &str = "fleet-manifests.yaml";
/// The directory of the copy that holds the repository's own files.
pub const LOCAL: &str = "repository";

pub async fn build(
    kustomization: &Kustomization,
    helm_output: Option<&[u8]>,
    limits: &Limits,
) -> Result<Vec<Object>, Failure> {
    let home = tempfile::tempdir()?;
    write_files(home.path(), kustomization.files.clone()).await?;
    let directory = join("", &kustomization.directory)?;
    if let Some(output) = helm_output {
        tokio::fs::write(home.path().join(&directory).join(HELM_OUTPUT), output).await?;
    }
    let mut kustomize = Program::new("kustomize", home.path())?;
    // Should a URL have slipped through, it meets a proxy that is not there.
    kustomize.command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:0")));
    kustomize.command.args(["build", "--load-restrictor=LoadRestrictionsRootOnly", &format!("./{directory}")]);
    let label = format!("{directory}/kustomization").replacen(&format!("{LOCAL}/"), "", 1);
    let output = kustomize.render(limits).await.map_err(|failure| tidy(failure).at(&label))?;
    let limits = *limits;
    tokio::task::spawn_blocking(move || objects_in(&label, documents(&label, &output, &limits)?, &mut Vec::new()))
        .await?
}

/// Kustomize prints whole objects in some errors, and those may be Secrets.
fn tidy(mut failure: Failure) -> Failure {
    if failure.message.contains("--enable-helm") {
        failure.message = "helmCharts is not supported; name the chart in helm.chart of a fleet.yaml".into();
    }
    if let Some((start, end)) =
        failure.message.find(" with config: `").zip(failure.message.rfind("`: ")).filter(|(start, end)| start < end)
    {
        failure.message.replace_range(start..=end, "");
    }
    let dumps = ["map[", "{\"", "apiVersion:", "\n", "&{", "[]interface"];
    if let Some(start) = dumps.iter().filter_map(|dump| failure.message.find(dump)).min() {
        failure.message.replace_range(start.., "...");
    }
    failure.message = failure.message.replace(&format!("{LOCAL}/"), "");
    failure
}
