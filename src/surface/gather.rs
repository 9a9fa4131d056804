//! Reads today's surface from the code and the charts.

use std::fs;
use std::path::Path;

use clap::{Arg, ArgAction, Command, CommandFactory};
use regex::Regex;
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
    let group = text_at(spec, "/group");
    let kind = text_at(spec, "/names/kind");
    for version in list_at(spec, "/versions").iter().filter(|version| version["served"] == true) {
        let name = format!("{group}/{} {kind}", text_at(version, "/name"));
        surface.insert(format!("kind {name}"), kind_keywords(spec, version));
        let schema = &version["schema"]["openAPIV3Schema"];
        add_schema(surface, &format!("field {name}"), schema, schema);
    }
}

fn kind_keywords(spec: &Value, version: &Value) -> Value {
    let columns = list_at(version, "/additionalPrinterColumns");
    let subresources = version["subresources"].as_object().cloned().unwrap_or_default();
    let mut keywords = spec["names"].clone();
    keywords["scope"] = spec["scope"].clone();
    keywords["columns"] = columns.iter().map(|column| column["name"].clone()).collect();
    keywords["selectableFields"] = version["selectableFields"].clone();
    keywords["subresources"] = subresources.keys().cloned().collect();
    keywords
}

/// Adds one name for the schema itself, and one for each field below it. References are looked up in `root`.
fn add_schema(surface: &mut Surface, name: &str, schema: &Value, root: &Value) {
    if let Some(reference) = schema["$ref"].as_str() {
        let target = root.pointer(reference.trim_start_matches('#')).unwrap();
        add_schema(surface, name, target, root);
        return;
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
    let schema = read_chart_file(chart, "values.schema.json");
    add_schema(surface, &format!("value {chart} "), &schema, &schema);
    add_defaults(surface, &format!("default {chart} "), &read_chart_file(chart, "values.yaml"));
}

fn read_chart_file(chart: &str, file: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("charts").join(chart).join(file);
    let bytes = fs::read(path).unwrap();
    single(file, &bytes, &Limits::default()).unwrap().value
}

fn add_defaults(surface: &mut Surface, name: &str, value: &Value) {
    if let Some(fields) = value.as_object()
        && !fields.is_empty()
    {
        for (field, inner) in fields {
            add_defaults(surface, &format!("{name}.{field}"), inner);
        }
    } else {
        surface.insert(name.to_owned(), json!({"default": value}));
    }
}

fn add_command(surface: &mut Surface, name: &str, command: &Command) {
    let mut required = Vec::new();
    for (label, argument) in labelled_arguments(command) {
        surface.insert(format!("argument {name} {label}"), argument_keywords(argument));
        if argument.is_required_set() {
            required.push(label);
        }
    }
    let aliases: Vec<_> = command.get_all_aliases().collect();
    surface.insert(format!("command {name}"), json!({"required": required, "aliases": aliases}));
    for subcommand in command.get_subcommands() {
        add_command(surface, &format!("{name} {}", subcommand.get_name()), subcommand);
    }
}

/// Labels each flag as `--name`, and each positional argument as `#1`, `#2` and so on.
fn labelled_arguments(command: &Command) -> Vec<(String, &Arg)> {
    let mut arguments = Vec::new();
    for flag in command.get_arguments() {
        if let Some(long) = flag.get_long() {
            arguments.push((format!("--{long}"), flag));
        }
    }
    for (index, positional) in command.get_positionals().enumerate() {
        arguments.push((format!("#{}", index + 1), positional));
    }
    arguments
}

/// A keyword that does not apply is null here, and is later left out.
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
    let label_name = Regex::new(r#"(\w+)=""#).unwrap();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let Some(declaration) = line.strip_prefix("# TYPE ") else { continue };
        let Some((name, kind)) = declaration.split_once(' ') else { continue };
        let first_sample = lines.next().unwrap();
        let labels: Vec<_> = label_name.captures_iter(first_sample).map(|found| found[1].to_owned()).collect();
        surface.insert(format!("metric {name}"), json!({"kind": kind, "labels": labels}));
    }
}
