//! Finds a bundle's chart, and gathers it with all its dependencies so that the agent needs no network.

use std::collections::HashMap;

use super::access::ChartAccess;
use super::archive::{no_chart_file, unpack_chart};
use super::dependencies::{self, MissingDependency};
use super::login::Login;
use super::versions::Versions;
use super::{download, registry};
use crate::api::{Failure, Limits, Reason, Variant};
use crate::bundle::source::address::Address;
use crate::bundle::source::checkout::{Checkout, shown};
use crate::bundle::source::encoding::as_utf8;
use crate::bundle::source::file_name::{CHART_FILE, TEMPLATES_PREFIX, base_name, has_extension, is_options_file};
use crate::bundle::source::helmignore::HelmIgnore;
use crate::bundle::source::ignore::carried_files;
use crate::content::{Files, child, insert_under, join};

const MAX_DEPENDENCY_DEPTH: usize = 10;

/// The charts fetched so far, so that many bundles cost one download.
pub type Downloads = HashMap<RemoteChart, Result<Files, Failure>>;

/// A chart outside the checkout, and the login with which it is fetched.
#[derive(PartialEq, Eq, Hash)]
pub struct RemoteChart {
    repo: String,
    chart: String,
    version: String,
    login: Login,
}

/// A chart in a checkout, which may be that of another repository.
#[derive(Clone, Copy)]
struct LocalChart<'a> {
    checkout: &'a Checkout,
    directory: &'a str,
    /// How many `file://` dependencies led here.
    depth: usize,
}

pub struct Vendor<'a, 'v> {
    pub bundle_directory: &'a str,
    /// Files in the checkout that are no part of a chart.
    pub excluded: &'a [String],
    pub fetch_dependencies: bool,
    pub access: &'a ChartAccess,
    pub downloads: &'a mut Downloads,
    pub versions: &'a mut Versions<'v>,
    pub warnings: &'a mut Vec<String>,
}

impl Vendor<'_, '_> {
    /// The chart's files, or `None` if the bundle has no chart.
    pub fn chart(&mut self, checkout: &Checkout, variant: &Variant) -> Result<Option<Files>, Failure> {
        let Variant { chart, repo, version, .. } = variant;
        if !repo.is_empty() || self.is_remote_address(checkout, chart) {
            return self.fetch(repo, chart, version, &checkout.limits).map(Some);
        }
        let path = join(self.bundle_directory, chart)?;
        if checkout.is_file(&path)? {
            return read_archive(checkout, &path).map(Some);
        }
        if !checkout.is_directory(&path)? {
            let problem = format!("helm.chart names {path}, which does not exist, and helm.repo is not set");
            return Err(Failure::permanent(Reason::ChartNotFound, problem));
        }
        let chart_file = child(&path, CHART_FILE);
        if checkout.is_file(&chart_file)? {
            return self.gather(LocalChart { checkout, directory: &path, depth: 0 }).map(Some);
        }
        if !chart.is_empty() {
            let problem = format!("helm.chart names {}, which has no {CHART_FILE}", shown(&path));
            return Err(Failure::permanent(Reason::ChartNotFound, problem));
        }
        Ok(None)
    }

    /// A path that exists in the checkout is local, even if it looks like an address.
    fn is_remote_address(&self, checkout: &Checkout, chart: &str) -> bool {
        if Address::parse(chart).is_none() {
            return false;
        }
        let resolved = join(self.bundle_directory, chart).and_then(|path| checkout.resolve(&path));
        !matches!(resolved, Ok(Some(_)))
    }

    /// Fetches a chart, or repeats the result of an earlier try. With no `repo`, `chart` is an address.
    fn fetch(&mut self, repo: &str, chart: &str, version: &str, limits: &Limits) -> Result<Files, Failure> {
        let url = if repo.is_empty() { chart } else { repo };
        let login = self.access.login(self.bundle_directory, url);
        let is_exact = semver::Version::parse(version.trim_start_matches('v')).is_ok();
        let is_in_a_repository = !repo.is_empty() || chart.starts_with("oci://");
        self.versions.may_move |= !(is_exact && is_in_a_repository);
        let version = self.versions.to_fetch(repo, chart, version);
        let remote = RemoteChart { repo: repo.to_owned(), chart: chart.to_owned(), version, login };
        if let Some(earlier) = self.downloads.get(&remote) {
            return earlier.clone();
        }
        let fetched =
            self.download(url, &remote, limits).map_err(|failure| download::explain(failure, url, &remote.login));
        match &fetched {
            Ok(files) => self.versions.note(repo, chart, files, limits),
            Err(_) => self.versions.may_move = true,
        }
        self.downloads.insert(remote, fetched.clone());
        fetched
    }

    fn download(&mut self, url: &str, remote: &RemoteChart, limits: &Limits) -> Result<Files, Failure> {
        let RemoteChart { repo, chart, version, login } = remote;
        if url.starts_with("oci://") {
            return registry::pull(url, version, login, limits);
        }
        let address = if repo.is_empty() { Address::parse(chart) } else { None };
        match address {
            Some(address) if address.is_git => self.gather_from_git(&address, login, limits),
            Some(address) => download::from_archive(&address, login, limits),
            None => download::from_repository(repo, chart, version, login, limits),
        }
    }

    /// Gathers the chart in the address's directory, or one level below it.
    fn gather_from_git(&mut self, address: &Address, login: &Login, limits: &Limits) -> Result<Files, Failure> {
        let checkout = &download::from_git(address, login, *limits)?;
        let top = join("", &address.directory)?;
        let mut candidates = vec![top.clone()];
        candidates.extend(checkout.list(&top)?.iter().map(|entry| child(&top, &entry.name)));
        for directory in &candidates {
            if checkout.is_file(&child(directory, CHART_FILE))? {
                return self.gather(LocalChart { checkout, directory, depth: 0 });
            }
        }
        Err(no_chart_file())
    }

    /// Reads a chart's files, and adds its dependencies.
    fn gather(&mut self, chart: LocalChart<'_>) -> Result<Files, Failure> {
        let LocalChart { checkout, directory, depth } = chart;
        if depth > MAX_DEPENDENCY_DEPTH {
            let problem = format!("{directory}: its file:// dependencies form a loop");
            return Err(Failure::permanent(Reason::InvalidChart, problem));
        }
        let mut files = Files::new();
        let mut size = 0;
        let helmignore = HelmIgnore::read(checkout, directory, self.warnings)?;
        for name in carried_files(checkout, directory, &helmignore, &|_| Ok(false), self.warnings)? {
            let path = child(directory, &name);
            if self.may_hold_other_values(&name, &path) {
                continue;
            }
            let mut bytes = checkout.read(&path)?;
            if is_parsed_by_helm(&name) {
                bytes = as_utf8(&bytes);
            }
            size += bytes.len();
            checkout.limits.check_rendered(size)?;
            files.insert(name, bytes);
        }
        self.add_dependencies(chart, &mut files)?;
        Ok(files)
    }

    /// Options files and values files may hold other clusters' values. The chart's own values.yaml always stays.
    fn may_hold_other_values(&self, name_in_chart: &str, path: &str) -> bool {
        let is_options = is_options_file(base_name(name_in_chart)) && !name_in_chart.starts_with(TEMPLATES_PREFIX);
        let is_excluded = self.excluded.iter().any(|excluded| excluded == path);
        is_options || (is_excluded && name_in_chart != "values.yaml")
    }

    fn add_dependencies(&mut self, chart: LocalChart<'_>, files: &mut Files) -> Result<(), Failure> {
        self.complete_subcharts(chart, files)?;
        let limits = &chart.checkout.limits;
        let missing = dependencies::missing(files, chart.directory, limits)?;
        if missing.is_empty() {
            return Ok(());
        }
        if !self.fetch_dependencies {
            check_not_hidden(chart, &missing, files)?;
            return dependencies::leave_out(&missing, files, chart.directory, limits, self.warnings);
        }
        for (index, dependency) in missing.iter().enumerate() {
            if dependency.repository.is_empty() {
                continue;
            }
            let subchart = self.fetch_dependency(chart, dependency)?;
            insert_under(files, &format!("charts/dependency-{index}"), subchart);
            limits.check_rendered(files.values().map(Vec::len).sum())?;
        }
        Ok(())
    }

    /// Helm checks only the top chart, and would quietly do without what a subchart lacks.
    fn complete_subcharts(&mut self, chart: LocalChart<'_>, files: &mut Files) -> Result<(), Failure> {
        for subdirectory in dependencies::subchart_directories(files) {
            let mut subchart = take_directory(files, &subdirectory);
            let directory = &child(chart.directory, &subdirectory);
            self.add_dependencies(LocalChart { directory, ..chart }, &mut subchart)?;
            insert_under(files, &subdirectory, subchart);
        }
        Ok(())
    }

    fn fetch_dependency(&mut self, parent: LocalChart<'_>, dependency: &MissingDependency) -> Result<Files, Failure> {
        let MissingDependency { name, repository, version, .. } = dependency;
        let checkout = parent.checkout;
        let subchart = match repository.split_once("://") {
            Some(("file", path)) => {
                let directory = &join(parent.directory, path)?;
                self.gather(LocalChart { checkout, directory, depth: parent.depth + 1 })
            }
            Some(("oci", _)) => {
                let url = format!("{}/{name}", repository.trim_end_matches('/'));
                self.fetch(&url, "", version, &checkout.limits)
            }
            Some(_) => self.fetch(repository, name, version, &checkout.limits),
            None => Err(Failure::permanent(Reason::InvalidChart, "its repository must be a URL, not an alias")),
        };
        subchart.map_err(|failure| failure.at(format_args!("dependency {name}")))
    }
}

/// Unlike a download, an archive in the commit gets no better on another try.
fn read_archive(checkout: &Checkout, path: &str) -> Result<Files, Failure> {
    let archive = checkout.read(path)?;
    unpack_chart(&archive, "", &checkout.limits)
        .map_err(|failure| Failure::permanent(failure.reason, failure.message).at(path))
}

/// A chart's other files are data, which templates must get byte for byte.
fn is_parsed_by_helm(name_in_chart: &str) -> bool {
    let is_at_top = !name_in_chart.contains('/');
    name_in_chart.starts_with(TEMPLATES_PREFIX)
        || (is_at_top && has_extension(name_in_chart, &["yaml", "json", "lock"]))
}

/// Removes a directory from the files, and returns what it held by relative path.
fn take_directory(files: &mut Files, directory: &str) -> Files {
    let prefix = format!("{directory}/");
    let inside = files.extract_if(.., |path, _| path.starts_with(&prefix));
    inside.map(|(path, bytes)| (path[prefix.len()..].to_owned(), bytes)).collect()
}

/// Leaving out a dependency that is in git would prune its objects, for no more than a rule such as `*.tgz`.
fn check_not_hidden(chart: LocalChart<'_>, missing: &[MissingDependency], files: &Files) -> Result<(), Failure> {
    if !chart.checkout.is_file(&child(chart.directory, ".helmignore"))? {
        return Ok(());
    }
    let in_git =
        carried_files(chart.checkout, chart.directory, &HelmIgnore::default(), &|_| Ok(false), &mut Vec::new())?;
    let is_of_a_missing_one =
        |path: &&String| missing.iter().any(|dependency| path.starts_with(&format!("charts/{}", dependency.name)));
    match in_git.iter().filter(|path| !files.contains_key(*path)).find(is_of_a_missing_one) {
        Some(path) => Err(Failure::permanent(Reason::InvalidChart, format!(".helmignore hides the dependency {path}"))),
        None => Ok(()),
    }
}
