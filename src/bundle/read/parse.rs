//! Reads each bundle's fleet.yaml and values files, before anything is rendered.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::api::{Failure, Reason};
use crate::bundle::fleet_yaml::{self, FleetYaml};
use crate::bundle::source::checkout::{Checkout, shown};
use crate::bundle::source::scan::FoundBundle;
use crate::content::join;
use crate::manifest::{deep_merge, single};
use crate::render::values::{Values, as_map};

pub struct ParsedBundle {
    pub name: String,
    pub directory: String,
    pub file: FleetYaml,
    /// The values of each of `file.layers()`.
    pub values: Vec<Values>,
    /// The options and values files, which are not deployed.
    pub excluded: Vec<String>,
}

/// The bundles that could be read, in order of name.
pub fn parse_all(
    checkout: &Checkout,
    all: &[FoundBundle],
    warnings: &mut Vec<String>,
    errors: &mut Vec<Failure>,
) -> Vec<ParsedBundle> {
    let mut by_name = BTreeMap::<String, ParsedBundle>::new();
    for found in all {
        match parse(checkout, found, all, warnings) {
            Ok(bundle) => {
                if let Some(earlier) = by_name.get(&bundle.name) {
                    errors.push(name_collision(earlier, &bundle));
                }
                by_name.insert(bundle.name.clone(), bundle);
            }
            Err(failures) => errors.extend(failures),
        }
    }
    by_name.into_values().collect()
}

fn name_collision(first: &ParsedBundle, second: &ParsedBundle) -> Failure {
    let problem = format!(
        "{} and {} both give the bundle name {}; set name in a fleet.yaml",
        shown(&first.directory),
        shown(&second.directory),
        first.name
    );
    Failure::permanent(Reason::NameCollision, problem)
}

fn parse(
    checkout: &Checkout,
    found: &FoundBundle,
    all: &[FoundBundle],
    warnings: &mut Vec<String>,
) -> Result<ParsedBundle, Vec<Failure>> {
    let file = read_options_file(checkout, found, warnings)?;
    let siblings = all.iter().filter(|other| other.directory == found.directory);
    let mut excluded: Vec<_> = siblings.filter_map(|sibling| sibling.options_file.clone()).collect();
    let mut values = Vec::new();
    let mut errors = Vec::new();
    for settings in file.layers() {
        let helm = &settings.inputs.helm;
        let mut layer = Values { values: helm.values.clone(), template_values: helm.template_values.clone() };
        for name in &helm.values_files {
            match read_values_file(checkout, &found.directory, name, warnings) {
                Ok(values_file) => {
                    excluded.push(values_file.path);
                    deep_merge(&mut layer.values, values_file.values);
                }
                Err(failure) => {
                    let options_file = found.options_file.as_deref().unwrap_or_default();
                    errors.push(failure.at(format_args!("{options_file}: valuesFiles")));
                }
            }
        }
        values.push(layer);
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    let name = if file.top.name.is_empty() { found.default_name.clone() } else { file.top.name.clone() };
    Ok(ParsedBundle { name, directory: found.directory.clone(), file, values, excluded })
}

fn read_options_file(
    checkout: &Checkout,
    found: &FoundBundle,
    warnings: &mut Vec<String>,
) -> Result<FleetYaml, Vec<Failure>> {
    let Some(path) = &found.options_file else { return Ok(FleetYaml::default()) };
    let bytes = checkout.read(path).map_err(|failure| vec![failure])?;
    fleet_yaml::parse(path, &bytes, &checkout.limits, warnings)
}

struct ValuesFile {
    path: String,
    values: Map<String, Value>,
}

fn read_values_file(
    checkout: &Checkout,
    directory: &str,
    name: &str,
    warnings: &mut Vec<String>,
) -> Result<ValuesFile, Failure> {
    let path = join(directory, name)?;
    let document = single(&path, &checkout.read(&path)?, &checkout.limits)?;
    warnings.extend(document.warnings);
    let values = as_map(&path, document.value)?;
    Ok(ValuesFile { path, values })
}
