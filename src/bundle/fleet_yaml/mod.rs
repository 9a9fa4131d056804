//! fleet.yaml. Doc comments here become the JSON Schema for editors.

mod check;
mod conform;
pub mod variants;

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{Dependency, Failure, Labels, Limits, Options, Reason, RolloutStrategy, Target, Variant, is_default};
use crate::manifest::{deep_merge, list_at, single};

/// The keys that only the top level has.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Top {
    /// The bundle's name. Default: the GitRepo's name and the directory.
    pub name: String,
    /// Labels for the Bundle, which `dependsOn` selectors test.
    pub labels: Labels,
    /// Annotations for the Bundle.
    pub annotations: Labels,
    /// Stops deploying and pruning this bundle.
    pub paused: bool,
    /// Bundles that must be in an accepted state on a cluster before this one changes there.
    pub depends_on: Vec<Dependency>,
    /// How a change spreads over the clusters.
    pub rollout_strategy: RolloutStrategy,
    /// Replaces the GitRepo's targets. With `[]`, the customizations choose the clusters.
    pub override_targets: Option<Vec<Target>>,
    /// Whether the first matching customization applies, or all of them in order.
    pub target_customization_mode: Mode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    FirstMatch,
    AllMatches,
}

/// The keys that only a customization has.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Match {
    /// Leaves these clusters out.
    pub do_not_deploy: bool,
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub target: Target,
}

/// The keys that say what to render.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// Which chart to install, and how.
    pub helm: HelmInputs,
    /// What Kustomize builds.
    pub kustomize: KustomizeInputs,
    /// What is laid over plain manifests.
    pub yaml: YamlInputs,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmInputs {
    /// A directory or archive in the repository, a chart's name in `repo`, an archive URL or a git URL.
    pub chart: String,
    /// A chart repository's URL, or `oci://host/path/chart`.
    pub repo: String,
    /// A version or a range. Default: the newest stable one.
    pub version: String,
    /// Values for the chart. Strings may use `${ }`.
    pub values: Map<String, Value>,
    /// Files of values, laid over `values` in order. Paths start at the bundle's directory.
    pub values_files: Vec<String>,
    /// Templates whose output is read as YAML, and replaces the top-level value of the same name.
    pub template_values: Labels,
    /// Does not fetch the dependencies that the chart lacks.
    pub disable_dependency_update: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeInputs {
    /// The directory of the kustomization. Default: the bundle's.
    pub dir: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct YamlInputs {
    /// Directories under `overlays/` whose files replace or patch the bundle's.
    pub overlays: Vec<String>,
}

/// What the top level and a customization have in common.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub options: Options,
    pub inputs: Inputs,
}

#[derive(Clone, Debug, Default)]
pub struct FleetYaml {
    pub top: Top,
    pub base: Settings,
    pub customizations: Vec<(Match, Settings)>,
}

impl Inputs {
    pub fn variant(&self) -> Variant {
        Variant {
            chart: self.helm.chart.clone(),
            repo: self.helm.repo.clone(),
            version: self.helm.version.clone(),
            kustomize_dir: self.kustomize.dir.clone(),
            overlays: self.yaml.overlays.clone(),
        }
    }
}

fn properties<T: JsonSchema>() -> Map<String, Value> {
    let settings = schemars::generate::SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}

/// The JSON Schema. It also drives the reading, so the two cannot disagree.
pub static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut settings = properties::<Options>();
    deep_merge(&mut settings, properties::<Inputs>());
    let ignored = |why: &str| json!({"deprecated": true, "description": why});
    settings["correctDrift"]["properties"]["keepFailHistory"] =
        ignored("Has no effect: correcting drift adds no Helm revision.");
    settings.insert("downstreamResources".into(), ignored("Is not supported; nothing is copied to the cluster."));
    let (mut top, mut customization) = (properties::<Top>(), properties::<Match>());
    customization.extend(settings.clone());
    top.extend(settings);
    top.insert("imageScans".into(), ignored("Is not supported; no image is scanned."));
    let list = |about| json!({"description": about, "type": "array", "items": {"type": "object", "properties": customization}});
    top.insert("targetCustomizations".into(), list("Settings for the clusters that each entry matches."));
    top.insert(
        "targets".into(),
        list("Customizations that come before `targetCustomizations`. They choose no clusters."),
    );
    json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "fleet.yaml", "type": "object", "properties": top})
});

/// Reads the file, and lists all that is wrong with it.
pub fn parse(file: &str, bytes: &[u8], limits: &Limits, warnings: &mut Vec<String>) -> Result<FleetYaml, Vec<Failure>> {
    let document = single(file, bytes, limits).map_err(|failure| vec![failure])?;
    warnings.extend(document.warnings);
    let mut value = if document.value.is_null() { json!({}) } else { document.value };
    let mut findings = conform::Findings::default();
    conform::conform(&mut value, &SCHEMA, "", &mut findings);
    warnings.extend(findings.warnings.iter().map(|warning| format!("{file}: {warning}")));
    let mut problems = findings.errors;
    if problems.is_empty() {
        match typed(&value) {
            Ok(parsed) => {
                problems = check::problems(&parsed);
                if problems.is_empty() {
                    return Ok(parsed);
                }
            }
            Err(error) => problems.push(error.to_string()),
        }
    }
    Err(problems
        .iter()
        .map(|problem| Failure::permanent(Reason::InvalidFleetYAML, format!("{file}: {problem}")))
        .collect())
}

fn typed(value: &Value) -> serde_json::Result<FleetYaml> {
    let settings = |value| {
        serde_json::Result::Ok(Settings { options: Options::deserialize(value)?, inputs: Inputs::deserialize(value)? })
    };
    let entries = list_at(value, "/targets").iter().chain(list_at(value, "/targetCustomizations"));
    let customizations =
        entries.map(|entry| Ok((Match::deserialize(entry)?, settings(entry)?))).collect::<serde_json::Result<_>>()?;
    Ok(FleetYaml { top: Top::deserialize(value)?, base: settings(value)?, customizations })
}
