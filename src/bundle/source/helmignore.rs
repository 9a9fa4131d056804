//! Which files of a chart's directory Helm loads.

use glob::{MatchOptions, Pattern};

use super::checkout::Checkout;
use super::file_name::{CHART_FILE, base_name, is_hidden};
use super::ignore::{Selection, go_pattern};
use crate::api::Failure;
use crate::content::child;
use crate::manifest::decode;

const IGNORE_FILE: &str = ".helmignore";
/// Most charts have some of these at their top. Carrying them would upgrade those releases for nothing.
const HOUSEKEEPING: [&str; 6] =
    [".gitignore", ".gitattributes", ".gitmodules", ".gitkeep", ".github", ".gitlab-ci.yml"];

/// The rules of a chart's `.helmignore`. As in Helm, they govern `charts/` too, where no other such file counts.
#[derive(Default)]
pub struct HelmIgnore {
    rules: Vec<Rule>,
}

impl HelmIgnore {
    pub fn read(checkout: &Checkout, chart_directory: &str, warnings: &mut Vec<String>) -> Result<Self, Failure> {
        let file = child(chart_directory, IGNORE_FILE);
        let mut rules = Vec::new();
        if !checkout.is_file(&file)? {
            return Ok(Self { rules });
        }
        let bytes = checkout.read(&file)?;
        let text = decode(&file, &bytes)?;
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            // Helm would refuse the chart, but an earlier release of Towline deployed it.
            match Rule::parse(line).filter(|rule| !rule.ignores_file(CHART_FILE)) {
                Some(rule) => rules.push(rule),
                None => warnings.push(format!(
                    "{file}:{number}: {line:?} is skipped: it is malformed, has **, or hides Chart.yaml"
                )),
            }
        }
        Ok(Self { rules })
    }
}

impl Selection for HelmIgnore {
    fn takes_name(&self, path: &str) -> bool {
        // The rules are applied here, and Helm must not apply them again to the dependencies that are added.
        let is_ignore_file = matches!(base_name(path), IGNORE_FILE | ".fleetignore");
        let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        let is_skipped_by_helm = is_hidden(path) && matches!(parent, "templates" | "charts");
        let is_ruled_out = self.rules.iter().any(|rule| rule.ignores_directory(path) && rule.ignores_file(path));
        !(is_ignore_file || is_skipped_by_helm || is_ruled_out || HOUSEKEEPING.contains(&path))
    }

    fn takes_file(&self, path: &str) -> bool {
        !self.rules.iter().any(|rule| rule.ignores_file(path))
    }

    fn takes_directory(&self, path: &str) -> bool {
        !self.rules.iter().any(|rule| rule.ignores_directory(path))
    }
}

struct Rule {
    pattern: Pattern,
    /// To Helm, `!` ignores all that does not match. It brings nothing back, as it would in git.
    is_negated: bool,
    is_for_directories: bool,
    is_for_whole_path: bool,
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        if line.contains("**") {
            return None;
        }
        let text = line.strip_prefix('!').unwrap_or(line);
        let text = text.strip_suffix('/').unwrap_or(text);
        Some(Self {
            pattern: go_pattern(text.strip_prefix('/').unwrap_or(text))?,
            is_negated: line.starts_with('!'),
            is_for_directories: line.ends_with('/'),
            is_for_whole_path: text.contains('/'),
        })
    }

    fn ignores_file(&self, path: &str) -> bool {
        let is_match = !self.is_for_directories && self.matches(path);
        is_match != self.is_negated
    }

    fn ignores_directory(&self, path: &str) -> bool {
        self.matches(path) != self.is_negated
    }

    fn matches(&self, path: &str) -> bool {
        let subject = if self.is_for_whole_path { path } else { base_name(path) };
        self.pattern.matches_with(subject, MatchOptions { require_literal_separator: true, ..MatchOptions::new() })
    }
}
