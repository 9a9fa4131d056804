//! Reads a fleet.yaml.

use serde::Deserialize;
use serde_json::{Value, json};

use super::conform::conform;
use super::file::{FleetYaml, Inputs, Match, Settings, TargetCustomization, Top};
use super::schema::SCHEMA;
use super::{check, health_checks};
use crate::api::{Failure, Limits, Options, Reason};
use crate::manifest::{list_at, single};

/// Reads the file, and lists all that is wrong with it.
pub fn parse(file: &str, bytes: &[u8], limits: &Limits, warnings: &mut Vec<String>) -> Result<FleetYaml, Vec<Failure>> {
    let document = single(file, bytes, limits).map_err(|failure| vec![failure])?;
    warnings.extend(document.warnings);
    let mut value = if document.value.is_null() { json!({}) } else { document.value };

    let findings = conform(&mut value, &SCHEMA);
    warnings.extend(findings.warnings.iter().map(|warning| format!("{file}: {warning}")));
    if !findings.errors.is_empty() {
        return Err(as_failures(file, &findings.errors));
    }
    let parsed = deserialize(&value).map_err(|error| as_failures(file, &[error.to_string()]))?;
    let mut failures = as_failures(file, &check::problems(&parsed));
    failures.extend(health_checks::failures(file, bytes, &value));
    if failures.is_empty() { Ok(parsed) } else { Err(failures) }
}

fn as_failures(file: &str, problems: &[String]) -> Vec<Failure> {
    problems.iter().map(|problem| Failure::permanent(Reason::InvalidFleetYAML, format!("{file}: {problem}"))).collect()
}

fn deserialize(value: &Value) -> serde_json::Result<FleetYaml> {
    let mut customizations = Vec::new();
    for entry in list_at(value, "/targets").iter().chain(list_at(value, "/targetCustomizations")) {
        customizations
            .push(TargetCustomization { clusters: Match::deserialize(entry)?, settings: settings_in(entry)? });
    }
    Ok(FleetYaml { top: Top::deserialize(value)?, base: settings_in(value)?, customizations })
}

fn settings_in(value: &Value) -> serde_json::Result<Settings> {
    Ok(Settings { options: Options::deserialize(value)?, inputs: Inputs::deserialize(value)? })
}
