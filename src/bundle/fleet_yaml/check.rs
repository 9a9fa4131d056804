//! What a fleet.yaml must satisfy beyond its types.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::file::FleetYaml;
use crate::api::{Labels, Options};

fn is_word(text: &str, longest: usize, inner: &str, letters: fn(&char) -> bool) -> bool {
    let edge = |c: char| letters(&c) || c.is_ascii_digit();
    text.len() <= longest
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || inner.contains(c))
}

fn name(problems: &mut Vec<String>, key: &str, text: &str, longest: usize, inner: &str) {
    let is_valid = is_word(text, longest, inner, char::is_ascii_lowercase)
        && text.split('.').all(|part| is_word(part, longest, "-", char::is_ascii_lowercase));
    if !text.is_empty() && !is_valid {
        problems.push(format!("{key} {text:?} must be at most {longest} lower-case letters, digits and dashes"));
    }
}

fn metadata(problems: &mut Vec<String>, key: &str, entries: &Labels, are_labels: bool) {
    let is_part = |text: &str| is_word(text, 63, "-_.", char::is_ascii_alphabetic);
    for (label, value) in entries {
        let (prefix, rest) = label.split_once('/').unwrap_or(("a", label));
        let is_key = is_word(prefix, 253, "-.", char::is_ascii_lowercase) && is_part(rest);
        if !is_key || (are_labels && !value.is_empty() && !is_part(value)) {
            problems.push(format!("{key}: Kubernetes does not allow the entry {label:?}"));
        }
    }
}

fn options(problems: &mut Vec<String>, options: &Options) {
    name(problems, "defaultNamespace", &options.default_namespace, 63, "-");
    name(problems, "namespace", &options.namespace, 63, "-");
    name(problems, "serviceAccount", &options.service_account, 253, "-.");
    name(problems, "helm.releaseName", &options.helm.release_name, 53, "-.");
    metadata(problems, "namespaceLabels", &options.namespace_labels, true);
    metadata(problems, "namespaceAnnotations", &options.namespace_annotations, false);
    for reference in
        options.helm.values_from.iter().flat_map(|from| from.config_map_key_ref.iter().chain(&from.secret_key_ref))
    {
        name(problems, "helm.valuesFrom name", &reference.name, 253, "-.");
        name(problems, "helm.valuesFrom namespace", &reference.namespace, 63, "-");
        if reference.name.is_empty() {
            problems.push("an entry of helm.valuesFrom has no name".into());
        }
    }
    for operation in options.diff.compare_patches.iter().flat_map(|patch| &patch.operations) {
        if !["remove", "replace", "add", "ignore"].contains(&operation.op.as_str()) {
            problems.push(format!("diff.comparePatches: op {:?} must be remove, replace, add or ignore", operation.op));
        }
    }
}

pub fn problems(file: &FleetYaml) -> Vec<String> {
    let (mut problems, top) = (Vec::new(), &file.top);
    name(&mut problems, "name", &top.name, 63, "-.");
    metadata(&mut problems, "labels", &top.labels, true);
    metadata(&mut problems, "annotations", &top.annotations, false);
    if top.depends_on.iter().any(|dependency| dependency.name.is_empty() && dependency.selector.is_none()) {
        problems.push("an entry of dependsOn has neither name nor selector".into());
    }
    let strategy = &top.rollout_strategy;
    let amounts = [&strategy.max_unavailable, &strategy.max_unavailable_partitions, &strategy.auto_partition_size];
    for amount in amounts.into_iter().chain(strategy.partitions.iter().map(|partition| &partition.max_unavailable)) {
        if let Some(IntOrString::String(text)) = amount
            && text.trim_end_matches('%').parse::<u16>().is_err()
        {
            problems.push(format!("rolloutStrategy: {text:?} is neither a whole number nor a percentage"));
        }
    }
    for settings in std::iter::once(&file.base).chain(file.customizations.iter().map(|(_, settings)| settings)) {
        options(&mut problems, &settings.options);
    }
    problems
}
