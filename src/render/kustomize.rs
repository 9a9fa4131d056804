//! Runs the real Kustomize on a copy of the files that a kustomization reads.

use tokio::task::spawn_blocking;

use super::program::Program;
use crate::api::{Failure, Limits};
use crate::content::{Kustomization, join, write_files};
use crate::manifest::{Object, documents, objects_in};

/// Where a kustomization finds Helm's output.
pub const HELM_OUTPUT: &str = "fleet-manifests.yaml";
/// The directory of the copy that holds the repository's own files.
pub const REPOSITORY_IN_COPY: &str = "repository";
/// In an error, any of these may begin the text of an object.
const OBJECT_STARTS: [&str; 6] = ["map[", "{\"", "apiVersion:", "\n", "&{", "[]interface"];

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
    let label = format!("{directory}/kustomization").replacen(&format!("{REPOSITORY_IN_COPY}/"), "", 1);
    let output = match kustomize.render(limits).await {
        Ok(output) => output,
        Err(failure) => return Err(Failure { message: tidy_error(&failure.message), ..failure }.at(&label)),
    };
    let limits = *limits;
    spawn_blocking(move || parse_output(&label, &output, &limits)).await?
}

fn parse_output(label: &str, output: &[u8], limits: &Limits) -> Result<Vec<Object>, Failure> {
    objects_in(label, documents(label, output, limits)?, &mut Vec::new())
}

/// Kustomize prints whole objects in some errors, and those may be Secrets.
fn tidy_error(original: &str) -> String {
    if original.contains("--enable-helm") {
        return "helmCharts is not supported; name the chart in helm.chart of a fleet.yaml".into();
    }
    let mut message = original.to_owned();
    if let Some(config_start) = message.find(" with config: `")
        && let Some(config_end) = message.rfind("`: ")
        && config_start < config_end
    {
        message.replace_range(config_start..=config_end, "");
    }
    if let Some(object_start) = OBJECT_STARTS.iter().filter_map(|start| message.find(start)).min() {
        message.replace_range(object_start.., "...");
    }
    message.replace(&format!("{REPOSITORY_IN_COPY}/"), "")
}

#[cfg(test)]
mod tests {
    use super::tidy_error;

    #[test]
    fn an_error_quotes_no_object_and_no_path_of_the_copy() {
        for (original, tidied) in [
            ("cannot read repository/app/a.yaml", "cannot read app/a.yaml"),
            ("plugin fails with config: `password: x`: no target", "plugin fails: no target"),
            ("missing name in map[data:secret]", "missing name in ..."),
            ("bad patch\ndata: secret", "bad patch..."),
        ] {
            assert_eq!(tidy_error(original), tidied);
        }
    }
}
