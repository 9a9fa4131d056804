//! The JSON Schema of a fleet.yaml.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use super::file::{Inputs, Match, Top};
use crate::api::Options;
use crate::manifest::deep_merge;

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
