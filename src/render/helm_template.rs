//! Runs `helm template`, for previews.

use serde_json::{Map, Value, json};

use super::chart_files::{self, check_schemas};
use super::chart_output::FILE_ANNOTATION;
use super::program::Program;
use crate::api::{Failure, Limits, Options};
use crate::content::Files;
use crate::manifest::{decode, documents, to_yaml, to_yaml_stream};

/// The minor version of the Helm in the published image.
const IMAGE_VERSION: &str = "v4.3";
const OUTPUT: &str = "Helm's output";
/// Towline's commands have no such flag.
const DEBUG_ADVICE: &str = "Use --debug flag to render out invalid YAML";

/// What a chart learns of its cluster through `.Capabilities`. Helm makes up whatever is not given.
#[derive(Clone, Default)]
pub struct Capabilities {
    pub kube_version: Option<String>,
    /// Each is like `apps/v1` or `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

pub struct HelmTemplate<'a> {
    pub release: &'a str,
    pub options: &'a Options,
    pub checks_values: bool,
    pub capabilities: &'a Capabilities,
}

impl HelmTemplate<'_> {
    /// Returns the text that Helm would give the agent.
    pub async fn run(&self, chart: &Files, values: &Map<String, Value>, limits: &Limits) -> Result<Vec<u8>, Failure> {
        if self.checks_values {
            check_schemas(chart, limits)?;
        }
        let home = tempfile::tempdir()?;
        chart_files::write(&home.path().join("chart"), chart.clone()).await?;
        std::fs::write(home.path().join("values.yaml"), to_yaml(&values.clone().into()))?;
        let mut helm = Program::new("helm", home.path())?;
        helm.command
            .args(["template", "--values=values.yaml", "--skip-tests"])
            .arg(format!("--namespace={}", self.options.effective_namespace()))
            .arg(format!("--skip-schema-validation={}", !self.checks_values))
            .arg(format!("--enable-dns={}", !self.options.helm.disable_dns))
            .args(self.capabilities.kube_version.iter().map(|version| format!("--kube-version={version}")))
            .args(self.capabilities.api_versions.iter().map(|version| format!("--api-versions={version}")))
            .args(["--", self.release, "./chart"]);
        match helm.render(limits).await {
            Ok(output) => with_file_annotations(&output, limits),
            Err(failure) => {
                Err(Failure { message: failure.message.replace(DEBUG_ADVICE, "").trim().into(), ..failure })
            }
        }
    }
}

/// Here Helm names each template in a comment, and for the agent in an annotation.
fn with_file_annotations(output: &[u8], limits: &Limits) -> Result<Vec<u8>, Failure> {
    let text = decode(OUTPUT, output)?;
    let comments =
        (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.strip_prefix("# Source: ")?)));
    let comments: Vec<(usize, _)> = comments.collect();
    let mut all = documents(OUTPUT, output, limits)?;
    for document in all.iter_mut().filter(|document| document.value["metadata"].is_object()) {
        if let Some((_, file)) = comments.iter().rfind(|(number, _)| *number <= document.line) {
            json_patch::merge(&mut document.value, &json!({"metadata": {"annotations": {FILE_ANNOTATION: file}}}));
        }
    }
    Ok(to_yaml_stream(all.iter().map(|document| &document.value)).into_bytes())
}

/// Says so if the Helm on the PATH may render charts otherwise than the image's.
pub async fn other_version() -> Option<String> {
    let home = tempfile::tempdir().ok()?;
    let mut helm = Program::new("helm", home.path()).ok()?;
    helm.command.args(["version", "--template={{.Version}}"]);
    let output = helm.render(&Limits::default()).await.ok()?;
    notice_of_version(&String::from_utf8_lossy(&output))
}

fn notice_of_version(version: &str) -> Option<String> {
    let is_the_same = format!("{version}.").starts_with(&format!("{IMAGE_VERSION}."));
    (!is_the_same)
        .then(|| format!("charts are rendered by Helm {version} here, and by {IMAGE_VERSION} in Towline's image"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_minor_version_is_worth_a_notice() {
        for (ending, is_noticed) in [("", false), (".7", false), (".0-rc.1", false), ("0.0", true)] {
            assert_eq!(notice_of_version(&format!("{IMAGE_VERSION}{ending}")).is_some(), is_noticed, "{ending}");
        }
        assert!(notice_of_version("v3.19.0").unwrap().contains("by Helm v3.19.0 here"));
    }

    #[test]
    fn the_image_has_the_version_that_is_expected() {
        assert!(include_str!("../../Dockerfile").contains(&format!("/helm@{IMAGE_VERSION}.")));
    }
}
