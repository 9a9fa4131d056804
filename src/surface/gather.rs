//! Reads today's surface from the code and the charts.

use std::path::Path;

use clap::{Arg, ArgAction, CommandFactory};
use serde_json::{Value, json};

use super::Surface;
use crate::api::{Limits, Reason, condition, schema};
use crate::bundle::fleet_yaml;
use crate::cli::{Cli, exit_code};
use crate::manifest::{list_at, single, text_at};
use crate::runtime::metrics;

pub fn current_surface() -> Surface {
    let mut surface = Surface::new();
    for definition in schema::definitions() {
        add_resource(&mut surface, &definition);
    }
    add_schema(&mut surface, "fleet.yaml ", &fleet_yaml::SCHEMA, &fleet_yaml::SCHEMA);
    for chart in ["towline", "towline-agent"] {
        add_chart(&mut surface, chart);
    }
    add_command(&mut surface, "towline", &Cli::command());
    surface.insert("exit code of a sync that timed out".into(), json!({"const": exit_code::TIMED_OUT}));
    surface.insert("exit code of a diff with changes".into(), json!({"const": exit_code::DIFFERS}));
    surface.extend(condition::TYPES.map(|name| (format!("condition {name}"), json!({}))));
    surface.extend(Reason::known().map(|reason| (format!("reason {reason}"), json!({}))));
    add_metrics(&mut surface);
    for keywords in surface.values_mut() {
        keywords.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    }
    surface
}

fn add_resource(surface: &mut Surface, definition: &Value) {
    let spec = &definition["spec"];
    for version in list_at(spec, "/versions").iter().filter(|version| version["served"] == true) {
        let name =
            format!("{}/{} {}", text_at(spec, "/group"), text_at(version, "/name"), text_at(spec, "/names/kind"));
        let mut keywords = spec["names"].clone();
        keywords["scope"] = spec["scope"].clone();
        keywords["columns"] =
            list_at(version, "/additionalPrinterColumns").iter().map(|column| column["name"].clone()).collect();
        keywords["selectableFields"] = version["selectableFields"].clone();
        keywords["subresources"] =
            version["subresources"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        surface.insert(format!("kind {name}"), keywords);
        let schema = &version["schema"]["openAPIV3Schema"];
        add_schema(surface, &format!("field {name}"), schema, schema);
    }
}

/// Adds one name for the schema itself, and one for each field below it. References are looked up in `root`.
fn add_schema(surface: &mut Surface, name: &str, schema: &Value, root: &Value) {
    if let Some(reference) = schema["$ref"].as_str() {
        return add_schema(surface, name, root.pointer(reference.trim_start_matches('#')).unwrap(), root);
    }
    let mut keywords = json!({});
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "description" | "title" | "$schema" | "$defs" | "definitions" => {}
            "properties" => {
                for (field, inner) in value.as_object().unwrap() {
                    add_schema(surface, &format!("{name}.{field}"), inner, root);
                }
            }
            "items" | "additionalProperties" if value.is_object() => {
                add_schema(surface, &format!("{name}[]"), value, root);
            }
            // The message of a rule may be reworded.
            "x-kubernetes-validations" => {
                keywords["rules"] = list_at(value, "").iter().map(|rule| rule["rule"].clone()).collect();
            }
            _ => keywords[keyword] = value.clone(),
        }
    }
    surface.insert(name.to_owned(), keywords);
}

fn add_chart(surface: &mut Surface, chart: &str) {
    let read = |file| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("charts").join(chart).join(file);
        single(file, &std::fs::read(path).unwrap(), &Limits::default()).unwrap().value
    };
    let schema = read("values.schema.json");
    add_schema(surface, &format!("value {chart} "), &schema, &schema);
    add_defaults(surface, &format!("default {chart} "), &read("values.yaml"));
}

fn add_defaults(surface: &mut Surface, name: &str, value: &Value) {
    match value.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => {
            for (field, inner) in fields {
                add_defaults(surface, &format!("{name}.{field}"), inner);
            }
        }
        None => {
            surface.insert(name.to_owned(), json!({"default": value}));
        }
    }
}

fn add_command(surface: &mut Surface, name: &str, command: &clap::Command) {
    let flags = command.get_arguments().filter_map(|flag| Some((format!("--{}", flag.get_long()?), flag)));
    let positionals =
        command.get_positionals().enumerate().map(|(index, argument)| (format!("#{}", index + 1), argument));
    let mut required = Vec::new();
    for (word, argument) in flags.chain(positionals) {
        surface.insert(format!("argument {name} {word}"), argument_keywords(argument));
        if argument.is_required_set() {
            required.push(word);
        }
    }
    let aliases: Vec<_> = command.get_all_aliases().collect();
    surface.insert(format!("command {name}"), json!({"required": required, "aliases": aliases}));
    for subcommand in command.get_subcommands() {
        add_command(surface, &format!("{name} {}", subcommand.get_name()), subcommand);
    }
}

fn argument_keywords(argument: &Arg) -> Value {
    let takes_value = argument.get_action().takes_values();
    let choices: Vec<_> = argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    json!({
        "takesValue": takes_value,
        "repeats": matches!(argument.get_action(), ArgAction::Append).then_some(true),
        "delimiter": argument.get_value_delimiter(),
        "global": argument.is_global_set().then_some(true),
        "short": argument.get_short(),
        "env": argument.get_env().map(|name| name.to_string_lossy()),
        "default": argument.get_default_values().first().map(|value| value.to_string_lossy()),
        "enum": (!choices.is_empty()).then_some(choices),
    })
}

fn add_metrics(surface: &mut Surface) {
    metrics::sample_every_family();
    let text = metrics::METRICS.text();
    let label_name = regex::Regex::new(r#"(\w+)=""#).unwrap();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let Some((name, kind)) = line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) else { continue };
        let first_sample = lines.next().unwrap();
        let labels: Vec<_> = label_name.captures_iter(first_sample).map(|found| found[1].to_owned()).collect();
        surface.insert(format!("metric {name}"), json!({"kind": kind, "labels": labels}));
    }
}
