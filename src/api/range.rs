//! Version ranges in Helm's dialect (Masterminds), which differs from Cargo's and npm's.

use semver::{Prerelease, Version};

use super::{Failure, Reason};

/// A spelling comes before any shorter one that it starts with.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

pub struct Range {
    /// Each alternative is a list of bounds that must all hold.
    alternatives: Vec<Vec<Bound>>,
}

struct Bound {
    operator: Operator,
    limit: PartialVersion,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    /// Allows newer versions that keep the first number that is not zero.
    Caret,
    /// Allows newer versions that keep major and minor.
    Tilde,
}

/// A version whose last numbers may be missing or wildcards, such as `1.2` or `1.x`.
struct PartialVersion {
    /// The lowest version that it stands for.
    lowest: Version,
    /// How many of major, minor and patch were given.
    given: usize,
}

/// Reads `1.2.3`, `v1.2` and the like, but no wildcards.
pub fn parse_version(text: &str) -> Option<Version> {
    if numeric_part(text).contains(['x', 'X', '*']) {
        return None;
    }
    PartialVersion::parse(text).map(|partial| partial.lowest)
}

/// What comes before a pre-release or build metadata.
fn numeric_part(text: &str) -> &str {
    text.split(['-', '+']).next().unwrap_or_default()
}

fn numbers_of(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

impl PartialVersion {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let without_build = text.split('+').next()?;
        let parts: Vec<_> = numeric_part(without_build).split('.').collect();
        if parts.len() > 3 {
            return None;
        }
        let mut numbers = [0; 3];
        let mut given = 0;
        for part in parts {
            if matches!(part, "x" | "X" | "*") {
                break;
            }
            numbers[given] = part.parse().ok()?;
            given += 1;
        }
        let [major, minor, patch] = numbers;
        let pre = match without_build.split_once('-') {
            Some((_, pre)) => Prerelease::new(pre).ok()?,
            None => Prerelease::EMPTY,
        };
        Some(Self { lowest: Version { pre, ..Version::new(major, minor, patch) }, given })
    }

    /// Whether this stands for the version, as `1.2` does for `1.2.7`.
    fn covers(&self, version: &Version) -> bool {
        if self.given == 3 { *version == self.lowest } else { self.allows_newer(version, self.given) }
    }

    /// Whether the version is this one or newer, and has the same first `fixed` numbers, as far as they were given.
    fn allows_newer(&self, version: &Version, fixed: usize) -> bool {
        let fixed = fixed.min(self.given);
        *version >= self.lowest && numbers_of(version)[..fixed] == numbers_of(&self.lowest)[..fixed]
    }
}

impl Range {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        match text.split("||").map(parse_bounds).collect() {
            Some(alternatives) => Ok(Self { alternatives }),
            None => Err(Failure::permanent(Reason::InvalidSpec, format!("{text:?} is not a version range"))),
        }
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| all_hold(bounds, version))
    }
}

fn all_hold(bounds: &[Bound], version: &Version) -> bool {
    // A pre-release is in a range only where the range itself names one.
    if !version.pre.is_empty() && bounds.iter().all(|bound| bound.limit.lowest.pre.is_empty()) {
        return false;
    }
    bounds.iter().all(|bound| bound.holds(version))
}

fn parse_bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let mut bounds: Vec<Bound> = Vec::new();
    while let Some(word) = words.next() {
        let (operator, mut version) = if let Some(upper_end) = word.strip_prefix('-') {
            // `A - B` means `>=A <=B`.
            bounds.last_mut()?.operator = Operator::AtLeast;
            (Operator::AtMost, upper_end)
        } else {
            split_operator(word)
        };
        // A space may follow the operator.
        if version.is_empty() {
            version = words.next()?;
        }
        bounds.push(Bound { operator, limit: PartialVersion::parse(version)? });
    }
    if bounds.is_empty() { None } else { Some(bounds) }
}

/// Splits a word into its operator, which is `=` by default, and the rest.
fn split_operator(word: &str) -> (Operator, &str) {
    for (spelling, operator) in OPERATORS {
        if let Some(rest) = word.strip_prefix(spelling) {
            return (operator, rest);
        }
    }
    (Operator::Equal, word)
}

impl Bound {
    fn holds(&self, version: &Version) -> bool {
        let limit = &self.limit;
        match self.operator {
            Operator::Equal => limit.covers(version),
            Operator::NotEqual => !limit.covers(version),
            Operator::Above => *version > limit.lowest && (limit.given == 0 || !limit.covers(version)),
            Operator::Below => *version < limit.lowest,
            Operator::AtLeast => *version >= limit.lowest,
            Operator::AtMost => *version < limit.lowest || limit.covers(version),
            Operator::Caret => {
                let leading_zeros = numbers_of(&limit.lowest).into_iter().take_while(|number| *number == 0).count();
                limit.allows_newer(version, leading_zeros + 1)
            }
            Operator::Tilde => limit.allows_newer(version, 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_draws_its_line() {
        for (range, inside, outside) in [
            ("1.2", "1.2.7", "1.3.0"),
            ("= v1.2.3+build", "1.2.3", "1.2.4"),
            ("!=1.x", "2.0.0", "1.5.0"),
            (">1.2", "1.3.0", "1.2.7"),
            (">*", "0.0.1", "0.0.0"),
            ("=>1.2, <2", "1.2.0", "2.0.0"),
            ("=<1.2", "1.2.7", "1.3.0"),
            ("1.2 - 1.4", "1.4.7", "1.1.0"),
            ("^1.2.3", "1.9.0", "2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.0", "0.0.0", "0.0.1"),
            ("~1", "1.9.0", "2.0.0"),
            ("~>1.2.3", "1.2.9", "1.3.0"),
            (">=1.0.0-0 <2 || >=3", "1.1.0-rc.1", "3.1.0-rc.1"),
        ] {
            let parsed = Range::parse(range).unwrap();
            assert!(parsed.contains(&parse_version(inside).unwrap()), "{range} lacks {inside}");
            assert!(!parsed.contains(&parse_version(outside).unwrap()), "{range} holds {outside}");
        }
        for malformed in ["", ">=", "- 1", "1.2.3.4", "1 ||"] {
            assert!(Range::parse(malformed).is_err(), "{malformed}");
        }
    }
}
