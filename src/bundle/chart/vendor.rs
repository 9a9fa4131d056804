//! Finds a bundle's chart, and gathers it with all its dependencies so that the agent needs no network.

use std::collections::HashMap;

use serde_json::Value;

use super::access::Login;
use super::archive::{chart_in, unpack};
use super::download;
use crate::api::{Failure, Reason, Variant};
use crate::bundle::chart::access::ChartAccess;
use crate::bundle::source::address::Address;
use crate::bundle::source::checkout::Checkout;
use crate::bundle::source::encoding::as_utf8;
use crate::bundle::source::file_name::has_extension;
use crate::bundle::source::ignore::carried_files;
use crate::bundle::source::scan;
use crate::content::{Files, child, join};
use crate::manifest::{list_at, single, text_at};

const MAX_DEPENDENCY_DEPTH: usize = 10;

/// Charts fetched so far, so that many bundles cost one download.
pub type Downloads = HashMap<(String, String, String, Login), Result<Files, Failure>>;

pub struct Vendor<'a> {
    /// The bundle's directory.
    pub directory: &'a str,
    /// Files in the checkout that are no part of a chart.
    pub excluded: &'a [String],
    pub fetch_dependencies: bool,
    pub access: &'a ChartAccess,
    pub downloads: &'a mut Downloads,
    pub warnings: &'a mut Vec<String>,
}

impl Vendor<'_> {
    /// The chart's files, or `None` if the bundle has no chart.
    pub fn chart(&mut self, checkout: &Checkout, variant: &Variant) -> Result<Option<Files>, Failure> {
        let Variant { chart, repo, version, .. } = variant;
        let is_there =
            || join(self.directory, chart).and_then(|path| checkout.resolve(&path)).is_ok_and(|real| real.is_some());
        if !repo.is_empty() || (Address::parse(chart).is_some() && !is_there()) {
            return self.remote(checkout, repo, chart, version).map(Some);
        }
        let path = join(self.directory, chart)?;
        if checkout.is_file(&path)? {
            let files = unpack(&checkout.read(&path)?, &checkout.limits).and_then(|files| chart_in(files, ""));
            return files
                .map(Some)
                .map_err(|failure| Failure::permanent(failure.reason.clone(), failure.message).at(&path));
        }
        if !checkout.is_directory(&path)? {
            return Err(Failure::permanent(
                Reason::ChartNotFound,
                format!("helm.chart names {path}, which does not exist, and helm.repo is not set"),
            ));
        }
        if checkout.is_file(&child(&path, "Chart.yaml"))? {
            return self.local(checkout, &path, 0).map(Some);
        }
        if !chart.is_empty() {
            self.warnings.push(format!("{}: not there, so helm.chart has no effect", child(&path, "Chart.yaml")));
        }
        Ok(None)
    }

    fn remote(&mut self, checkout: &Checkout, repo: &str, chart: &str, version: &str) -> Result<Files, Failure> {
        let url = if repo.is_empty() { chart } else { repo };
        let (login, limits) = (self.access.login(self.directory, url), checkout.limits);
        let key = (repo.to_owned(), chart.to_owned(), version.to_owned(), login.clone());
        if let Some(earlier) = self.downloads.get(&key) {
            return earlier.clone();
        }
        let fetched = match Address::parse(chart).filter(|_| repo.is_empty()) {
            _ if url.starts_with("oci://") => download::from_registry(url, version, &login, &limits),
            None => download::from_repository(repo, chart, version, &login, &limits),
            Some(address) if address.is_git => self.cloned(&address, &login, checkout),
            Some(address) => download::from_archive(&address, &login, &limits),
        };
        let fetched = fetched.map_err(|failure| download::explain(failure, url, &login));
        self.downloads.insert(key, fetched.clone());
        fetched
    }

    fn cloned(&mut self, address: &Address, login: &Login, ours: &Checkout) -> Result<Files, Failure> {
        let scratch = tempfile::tempdir()?;
        let theirs = download::from_git(address, login, scratch.path(), ours.limits)?;
        let top = join("", &address.directory)?;
        for name in std::iter::once(String::new()).chain(theirs.list(&top)?.into_iter().map(|(name, _)| name)) {
            let directory = join(&top, &name)?;
            if theirs.is_file(&child(&directory, "Chart.yaml"))? {
                return self.local(&theirs, &directory, 0);
            }
        }
        Err(Failure::permanent(Reason::ChartNotFound, "there is no Chart.yaml at its top, or one level down"))
    }

    fn local(&mut self, checkout: &Checkout, directory: &str, depth: usize) -> Result<Files, Failure> {
        if depth > MAX_DEPENDENCY_DEPTH {
            return Err(Failure::permanent(
                Reason::InvalidChart,
                format!("{directory}: its file:// dependencies form a loop"),
            ));
        }
        let (mut files, mut size) = (Files::new(), 0);
        for name in carried_files(checkout, directory, &|_| Ok(false), self.warnings)? {
            let path = child(directory, &name);
            // Options files and values files may hold other clusters' values.
            let is_options = scan::options_rank(name.rsplit('/').next().unwrap_or_default()).is_some()
                && !name.starts_with("templates/");
            if is_options || (self.excluded.contains(&path) && name != "values.yaml") {
                continue;
            }
            let is_source = name.starts_with("templates/")
                || (!name.contains('/') && has_extension(&name, &["yaml", "json", "lock"]));
            let bytes = if is_source { as_utf8(&checkout.read(&path)?) } else { checkout.read(&path)? };
            size += bytes.len();
            checkout.limits.check_rendered(size)?;
            files.insert(name, bytes);
        }
        self.add_dependencies(checkout, directory, &mut files, depth)?;
        Ok(files)
    }

    /// Helm checks only the top chart, and would quietly do without what a subchart lacks.
    fn complete_subcharts(
        &mut self,
        checkout: &Checkout,
        directory: &str,
        files: &mut Files,
        depth: usize,
    ) -> Result<(), Failure> {
        let roots = files.keys().filter_map(|path| path.strip_suffix("/Chart.yaml"));
        let roots: Vec<_> = roots
            .filter(|root| root.strip_prefix("charts/").is_some_and(|name| !name.contains('/')))
            .map(str::to_owned)
            .collect();
        for root in roots {
            let prefix = format!("{root}/");
            let inside = files.extract_if(.., |path, _| path.starts_with(&prefix));
            let mut own: Files = inside.map(|(path, bytes)| (path[prefix.len()..].to_owned(), bytes)).collect();
            self.add_dependencies(checkout, &child(directory, &root), &mut own, depth)?;
            files.extend(own.into_iter().map(|(path, bytes)| (format!("{prefix}{path}"), bytes)));
        }
        Ok(())
    }

    /// Fleet installs a chart without the dependencies that it lacks. Helm's command line would refuse it.
    fn do_without(
        &mut self,
        checkout: &Checkout,
        directory: &str,
        files: &mut Files,
        missing: &[&Value],
    ) -> Result<(), Failure> {
        let listings =
            files.iter_mut().filter(|(name, _)| ["Chart.yaml", "requirements.yaml"].contains(&name.as_str()));
        for (name, bytes) in listings.filter(|_| !missing.is_empty()) {
            let (path, mut listing) = (child(directory, name), single(name, bytes, &checkout.limits)?.value);
            let Some(entries) = listing.get_mut("dependencies").and_then(Value::as_array_mut) else { continue };
            for entry in entries.extract_if(.., |entry| missing.contains(&&*entry)) {
                self.warnings.push(format!(
                    "{path}: the dependency {} is left out, because disableDependencyUpdate is set",
                    entry["name"]
                ));
            }
            *bytes = crate::manifest::to_yaml(&listing).into_bytes();
        }
        Ok(())
    }

    fn add_dependencies(
        &mut self,
        checkout: &Checkout,
        directory: &str,
        files: &mut Files,
        depth: usize,
    ) -> Result<(), Failure> {
        self.complete_subcharts(checkout, directory, files, depth)?;
        let listed = |names: [&str; 2]| -> Result<Vec<Value>, Failure> {
            let mut entries = Vec::new();
            for (name, bytes) in names.iter().filter_map(|name| files.get_key_value(*name)) {
                entries.extend_from_slice(list_at(
                    &single(&child(directory, name), bytes, &checkout.limits)?.value,
                    "/dependencies",
                ));
            }
            Ok(entries)
        };
        let (wanted, locked) =
            (listed(["Chart.yaml", "requirements.yaml"])?, listed(["Chart.lock", "requirements.lock"])?);
        let missing: Vec<_> = wanted.iter().filter(|entry| !has_subchart(files, text_at(entry, "/name"))).collect();
        if !self.fetch_dependencies {
            return self.do_without(checkout, directory, files, &missing);
        }
        for (index, dependency) in missing.into_iter().enumerate() {
            let (name, repo) = (text_at(dependency, "/name"), text_at(dependency, "/repository"));
            let version = &version_of(dependency, &locked);
            let subchart = match repo.split_once("://") {
                Some(("file", path)) => self.local(checkout, &join(directory, path)?, depth + 1),
                Some(("oci", _)) => {
                    self.remote(checkout, &format!("{}/{name}", repo.trim_end_matches('/')), "", version)
                }
                Some(_) => self.remote(checkout, repo, name, version),
                None if repo.is_empty() => continue,
                None => Err(Failure::permanent(Reason::InvalidChart, "its repository must be a URL, not an alias")),
            };
            let subchart = subchart.map_err(|failure| failure.at(format_args!("dependency {name}")))?;
            files
                .extend(subchart.into_iter().map(|(path, bytes)| (format!("charts/dependency-{index}/{path}"), bytes)));
            checkout.limits.check_rendered(files.values().map(Vec::len).sum())?;
        }
        Ok(())
    }
}

/// The locked version, as long as it still fits what the chart asks for.
fn version_of(dependency: &Value, locked: &[Value]) -> String {
    let wanted = dependency["version"]
        .as_number()
        .map_or_else(|| text_at(dependency, "/version").to_owned(), ToString::to_string);
    let range = crate::api::range::Range::parse(&wanted);
    let versions =
        locked.iter().filter(|lock| lock["name"] == dependency["name"]).map(|lock| text_at(lock, "/version"));
    let fits = |version: &&str| {
        crate::api::range::parse_version(version).is_some_and(|v| range.as_ref().is_ok_and(|r| r.contains(&v)))
    };
    versions.into_iter().find(fits).map_or(wanted, str::to_owned)
}

fn has_subchart(files: &Files, name: &str) -> bool {
    files.iter().filter_map(|(path, bytes)| Some((path.strip_prefix("charts/")?, bytes))).any(|(path, bytes)| {
        let version = path.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".tgz"));
        let calls_itself =
            || single("", bytes, &crate::api::Limits::default()).is_ok_and(|chart| chart.value["name"] == name);
        version.and_then(crate::api::range::parse_version).is_some()
            || (path.split_once('/').is_some_and(|(_, file)| file == "Chart.yaml") && calls_itself())
    })
}
