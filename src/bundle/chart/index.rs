//! Finds a version of a chart in a repository's index.yaml.

use serde_json::Value;

use crate::api::range::{Range, parse_version};
use crate::api::{Failure, Limits, Reason};
use crate::manifest::{decode, list_at, single, text_at};

pub const FILE_NAME: &str = "index.yaml";

/// One published version of a chart.
pub struct IndexEntry {
    pub version: String,
    /// The archive's URL, which may be relative to the index.
    pub url: String,
}

/// The entry with exactly this version, or else the newest one in this range.
pub fn find(index: &[u8], chart: &str, version: &str, limits: &Limits) -> Result<IndexEntry, Failure> {
    let text = decode(FILE_NAME, index)?;
    let index = parse(&text, chart, limits)?;
    let entries = list_at(&index["entries"][chart], "");
    if let Some(entry) = choose(entries, version)? {
        let version = text_at(entry, "/version").to_owned();
        return Ok(IndexEntry { version, url: text_at(entry, "/urls/0").to_owned() });
    }
    let missing =
        if entries.is_empty() { format!("no chart {chart:?}") } else { format!("no version {version:?} of {chart}") };
    // The failure is transient, because the chart may be published a moment from now.
    Err(Failure::transient(Reason::ChartNotFound, format!("the repository has {missing}")))
}

/// Parses just the chart's section if it can, because a whole big index takes hundreds of megabytes.
fn parse(index: &str, chart: &str, limits: &Limits) -> Result<Value, Failure> {
    if let Some(section) = section_of(index, chart)
        && let Ok(document) = single(FILE_NAME, section.as_bytes(), limits)
    {
        return Ok(document.value);
    }
    match single(FILE_NAME, index.as_bytes(), limits) {
        Ok(document) => Ok(document.value),
        Err(failure) => Err(Failure::transient(Reason::ChartUnavailable, failure.message)),
    }
}

/// One chart's part of an index that Helm wrote, as an index of its own.
fn section_of(index: &str, chart: &str) -> Option<String> {
    let heading = format!("  {chart}:");
    let mut lines = index.lines();
    lines.find(|line| *line == heading)?;
    let mut section = vec!["entries:", &heading];
    section.extend(lines.take_while(|line| line.is_empty() || line.starts_with("   ") || line.starts_with("  -")));
    Some(section.join("\n"))
}

fn choose<'a>(entries: &'a [Value], version: &str) -> Result<Option<&'a Value>, Failure> {
    if let Some(exact) = entries.iter().find(|entry| entry["version"] == version) {
        return Ok(Some(exact));
    }
    let range = Range::parse(if version.is_empty() { "*" } else { version })?;
    let version_of = |entry: &Value| parse_version(text_at(entry, "/version"));
    let in_range = entries.iter().filter(|entry| version_of(entry).is_some_and(|found| range.contains(&found)));
    Ok(in_range.max_by_key(|entry| version_of(entry)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "entries:
  other:
  - {version: 9.0.0, urls: [other.tgz]}
  web:
  - {version: 1.2.0, urls: [a.tgz]}
  - {version: 1.10.0, urls: [b.tgz]}
  - {version: 2.0.0-rc.1, urls: [c.tgz]}
  - {version: nightly, urls: [d.tgz]}
";

    #[test]
    fn the_exact_version_is_chosen_or_else_the_newest_that_fits() {
        for (chart, version, expected) in [
            ("web", "", Ok("b.tgz")),
            ("web", "~1.2", Ok("a.tgz")),
            ("web", "2.0.0-rc.1", Ok("c.tgz")),
            ("web", "nightly", Ok("d.tgz")),
            ("web", "3", Err("the repository has no version \"3\" of web")),
            ("absent", "", Err("the repository has no chart \"absent\"")),
        ] {
            let found = find(INDEX.as_bytes(), chart, version, &Limits::default());
            let found = found.as_ref().map(|entry| entry.url.as_str()).map_err(|failure| failure.message.as_str());
            assert_eq!(found, expected);
        }
    }
}
