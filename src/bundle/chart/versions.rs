//! Records the versions of fetched charts, so that a promoted commit gets those that it was tested with.

use std::collections::BTreeSet;

use crate::api::range::{Range, parse_version};
use crate::api::{ChartVersion, Limits, digest};
use crate::bundle::source::file_name::CHART_FILE;
use crate::content::Files;
use crate::manifest::{single, text_at};

pub struct Versions<'a> {
    tested: &'a [ChartVersion],
    pub fetched: BTreeSet<ChartVersion>,
    /// Some chart may be another when it is fetched again. Only an exact version in a repository counts as fixed.
    pub may_move: bool,
}

impl<'a> Versions<'a> {
    pub fn new(tested: &'a [ChartVersion]) -> Self {
        Self { tested, fetched: BTreeSet::new(), may_move: false }
    }

    /// Returns the newest tested version in the wanted range. With none, the follower asks for another on purpose.
    pub fn to_fetch(&self, repo: &str, chart: &str, wanted: &str) -> String {
        let Ok(range) = Range::parse(if wanted.is_empty() { "*" } else { wanted }) else { return wanted.to_owned() };
        let address = address_of(repo, chart);
        let versions = self.tested.iter().filter(|tested| tested.address == address).map(|tested| &tested.version);
        let in_range = versions.filter(|version| parse_version(version).is_some_and(|parsed| range.contains(&parsed)));
        in_range.max_by_key(|version| parse_version(version)).map_or(wanted, String::as_str).to_owned()
    }

    /// Helm will complain of a Chart.yaml that cannot be read.
    pub fn note(&mut self, repo: &str, chart: &str, files: &Files, limits: &Limits) {
        let Some(Ok(document)) = files.get(CHART_FILE).map(|bytes| single(CHART_FILE, bytes, limits)) else { return };
        self.fetched.insert(ChartVersion {
            address: address_of(repo, chart),
            name: text_at(&document.value, "/name").to_owned(),
            version: text_at(&document.value, "/version").to_owned(),
        });
    }
}

/// A registry's chart may be named all in `repo`, or all in `chart`.
fn address_of(repo: &str, chart: &str) -> String {
    digest(&format!("{}/{chart}", repo.trim_end_matches('/')).trim_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tested_version_is_taken_if_it_is_in_the_range() {
        let mut source = Versions::new(&[]);
        for version in ["1.2.0", "1.10.0", "2.0.0"] {
            let files = Files::from([(CHART_FILE.into(), format!("{{name: web, version: {version}}}").into_bytes())]);
            source.note("https://charts.test/", "web", &files, &Limits::default());
        }
        let tested: Vec<_> = source.fetched.into_iter().collect();
        for (chart, wanted, expected) in [
            ("web", "^1", "1.10.0"),
            ("web", "", "2.0.0"),
            ("web", "1.3.0", "1.3.0"),
            ("web", "^3", "^3"),
            ("web", "latest", "latest"),
            ("other", "^1", "^1"),
        ] {
            assert_eq!(Versions::new(&tested).to_fetch("https://charts.test", chart, wanted), expected, "{wanted}");
        }
    }
}
