//! Gathers the warnings of many resources into one status.

use crate::api::text::clip;

const MAX_WARNINGS: usize = 10;
const MAX_LENGTH: usize = 1000;
const MORE: &str = "there are more warnings; the BundleDeployments have them all";

/// A short list without repeats, in the order of adding.
#[derive(Default)]
pub struct Warnings {
    /// Each warning as it was given, by which repeats are known.
    seen: Vec<String>,
    lines: Vec<String>,
}

impl Warnings {
    /// `place` goes before the warning. One that holds in several places is listed with the first.
    pub fn add(&mut self, place: &str, warning: &str) {
        if self.lines.len() > MAX_WARNINGS || self.seen.iter().any(|seen| seen == warning) {
            return;
        }
        self.seen.push(warning.to_owned());
        if self.lines.len() == MAX_WARNINGS {
            self.lines.push(MORE.to_owned());
        } else {
            self.lines.push(clip(&format!("{place}{warning}"), MAX_LENGTH));
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_are_bounded_and_not_repeated() {
        let mut warnings = Warnings::default();
        for number in 0..50 {
            warnings.add("a: ", &number.to_string());
            warnings.add("b: ", &number.to_string());
        }
        let lines = warnings.into_lines();
        assert_eq!(lines[..2], ["a: 0", "a: 1"]);
        assert_eq!(lines[MAX_WARNINGS..], [MORE]);
    }
}
