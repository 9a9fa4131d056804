//! What a chart's own files say about its dependencies. Nothing here fetches anything.

use serde_json::Value;

use crate::api::range::{Range, parse_version};
use crate::api::{Failure, Limits};
use crate::bundle::source::file_name::CHART_FILE;
use crate::content::{Files, child};
use crate::manifest::{list_at, single, text_at, to_yaml};

const LISTING_FILES: [&str; 2] = [CHART_FILE, "requirements.yaml"];
const LOCK_FILES: [&str; 2] = ["Chart.lock", "requirements.lock"];

/// A dependency that a chart lists, but does not have in `charts/`.
pub struct MissingDependency {
    pub name: String,
    pub repository: String,
    /// The version or range to fetch.
    pub version: String,
    /// The entry that lists it, as written.
    entry: Value,
}

/// `directory` is the chart's place in the checkout, for messages.
pub fn missing(chart: &Files, directory: &str, limits: &Limits) -> Result<Vec<MissingDependency>, Failure> {
    let listed = entries_in(chart, &LISTING_FILES, directory, limits)?;
    let locked = entries_in(chart, &LOCK_FILES, directory, limits)?;
    let mut missing = Vec::new();
    for entry in listed {
        let name = text_at(&entry, "/name").to_owned();
        if !has_subchart(chart, &name) {
            let repository = text_at(&entry, "/repository").to_owned();
            let version = version_to_fetch(&entry, &locked);
            missing.push(MissingDependency { name, repository, version, entry });
        }
    }
    Ok(missing)
}

/// Takes dependencies off the chart's lists.
///
/// Fleet installs a chart without the dependencies that it lacks. Helm's command line would refuse it.
pub fn leave_out(
    missing: &[MissingDependency],
    chart: &mut Files,
    directory: &str,
    limits: &Limits,
    warnings: &mut Vec<String>,
) -> Result<(), Failure> {
    let is_missing = |entry: &Value| missing.iter().any(|dependency| dependency.entry == *entry);
    for file_name in LISTING_FILES {
        let Some(bytes) = chart.get_mut(file_name) else { continue };
        let mut listing = single(file_name, bytes, limits)?.value;
        let Some(Value::Array(entries)) = listing.get_mut("dependencies") else { continue };
        let path = child(directory, file_name);
        for entry in entries.extract_if(.., |entry| is_missing(entry)) {
            let name = &entry["name"];
            warnings.push(format!("{path}: the dependency {name} is left out, because disableDependencyUpdate is set"));
        }
        *bytes = to_yaml(&listing).into_bytes();
    }
    Ok(())
}

/// The directories, such as `charts/db`, of the subcharts that are not archives.
pub fn subchart_directories(chart: &Files) -> Vec<String> {
    chart.keys().filter_map(|path| subchart_directory(path)).map(str::to_owned).collect()
}

/// The subchart's directory, if this path is that of a subchart's Chart.yaml.
fn subchart_directory(path: &str) -> Option<&str> {
    let (directory, file_name) = path.rsplit_once('/')?;
    let name = directory.strip_prefix("charts/")?;
    (file_name == CHART_FILE && !name.contains('/')).then_some(directory)
}

fn entries_in(chart: &Files, file_names: &[&str], directory: &str, limits: &Limits) -> Result<Vec<Value>, Failure> {
    let mut entries = Vec::new();
    for file_name in file_names {
        let Some(bytes) = chart.get(*file_name) else { continue };
        let document = single(&child(directory, file_name), bytes, limits)?;
        entries.extend_from_slice(list_at(&document.value, "/dependencies"));
    }
    Ok(entries)
}

/// The locked version, as long as it still fits what the chart asks for.
fn version_to_fetch(dependency: &Value, locked: &[Value]) -> String {
    let wanted = match &dependency["version"] {
        Value::Number(number) => number.to_string(),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    let Ok(range) = Range::parse(&wanted) else { return wanted };
    for lock in locked.iter().filter(|lock| lock["name"] == dependency["name"]) {
        let version = text_at(lock, "/version");
        if parse_version(version).is_some_and(|parsed| range.contains(&parsed)) {
            return version.to_owned();
        }
    }
    wanted
}

fn has_subchart(chart: &Files, name: &str) -> bool {
    chart.iter().any(|(path, bytes)| {
        is_archive_of(path, name) || (subchart_directory(path).is_some() && declares_name(bytes, name))
    })
}

/// Whether the path is `charts/NAME-VERSION.tgz`.
fn is_archive_of(path: &str, name: &str) -> bool {
    let version =
        path.strip_prefix("charts/").and_then(|file| file.strip_prefix(name)?.strip_prefix('-')?.strip_suffix(".tgz"));
    version.and_then(parse_version).is_some()
}

fn declares_name(chart_file: &[u8], name: &str) -> bool {
    single("", chart_file, &Limits::default()).is_ok_and(|document| document.value["name"] == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_is_fetched_at_its_locked_version_unless_it_is_there() {
        let listing = "dependencies: [{name: db, version: ^1.0.0}]";
        for (path, content, to_fetch) in [
            ("values.yaml", "", Some("^1.0.0")),
            ("Chart.lock", "dependencies: [{name: db, version: 1.2.0}]", Some("1.2.0")),
            ("Chart.lock", "dependencies: [{name: db, version: 2.0.0}]", Some("^1.0.0")),
            ("charts/db-1.0.0.tgz", "", None),
            ("charts/db-admin-1.0.0.tgz", "", Some("^1.0.0")),
            ("charts/any/Chart.yaml", "name: db", None),
            ("charts/db/Chart.yaml", "name: other", Some("^1.0.0")),
            ("charts/any/charts/db/Chart.yaml", "name: db", Some("^1.0.0")),
        ] {
            let chart = Files::from([(CHART_FILE.into(), listing.into()), (path.into(), content.into())]);
            let missing = missing(&chart, "", &Limits::default()).unwrap();
            assert_eq!(missing.first().map(|dependency| dependency.version.as_str()), to_fetch, "{path}: {content}");
        }
    }
}
