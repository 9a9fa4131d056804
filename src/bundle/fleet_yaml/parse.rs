//! Reads a fleet.yaml.

use serde::Deserialize;
use serde_json::{Value, json};

use super::file::{FleetYaml, Inputs, Match, Settings, Top};
use super::schema::SCHEMA;
use super::{check, conform};
use crate::api::{Failure, Limits, Options, Reason};
use crate::manifest::{list_at, single};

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
