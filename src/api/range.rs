//! Version ranges in Helm's dialect (Masterminds), which differs from Cargo's and npm's.

use semver::{Prerelease, Version};

use super::{Failure, Reason};

/// Alternatives, each a list of bounds that must all hold.
pub struct Range(Vec<Vec<Bound>>);

struct Bound {
    operator: &'static str,
    version: Version,
    /// How many of major, minor and patch were given.
    given: usize,
}

/// Reads `1.2.3`, `v1.2` and the like.
pub fn parse_version(text: &str) -> Option<Version> {
    partial(text).filter(|_| !core(text).contains(['x', 'X', '*'])).map(|(version, _)| version)
}

fn core(text: &str) -> &str {
    text.split(['-', '+']).next().unwrap_or_default()
}

fn partial(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text).split('+').next()?;
    let parts: Vec<_> = core(text).split('.').collect();
    let given = parts.iter().take_while(|part| !matches!(**part, "x" | "X" | "*")).map(|part| part.parse().ok());
    let numbers: Vec<u64> = given.collect::<Option<_>>().filter(|_| parts.len() <= 3)?;
    let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
    let pre = Prerelease::new(text.split_once('-').map_or("", |(_, pre)| pre)).ok()?;
    Some((Version { pre, ..Version::new(number(0), number(1), number(2)) }, numbers.len()))
}

impl Range {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let alternatives = text.split("||").map(bounds).collect::<Option<_>>();
        alternatives
            .map(Self)
            .ok_or_else(|| Failure::permanent(Reason::InvalidSpec, format!("{text:?} is not a version range")))
    }

    /// A pre-release is in a range only where the range itself names one.
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty()))
                && bounds.iter().all(|bound| bound.holds(version))
        })
    }
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
    let mut found: Vec<Bound> = Vec::new();
    while let Some(word) = words.next() {
        let written = [">=", "<=", "=>", "=<", "!=", "~>", ">", "<", "=", "~", "^", "-"]
            .into_iter()
            .find(|op| word.starts_with(op));
        let rest = &word[written.map_or(0, str::len)..];
        let (version, given) = partial(if rest.is_empty() { words.next()? } else { rest })?;
        let operator = match written {
            Some("-") => {
                found.last_mut()?.operator = ">=";
                "<="
            }
            other => other.unwrap_or("="),
        };
        found.push(Bound { operator, version, given });
    }
    Some(found).filter(|found| !found.is_empty())
}

impl Bound {
    fn holds(&self, version: &Version) -> bool {
        let numbers = |v: &Version| [v.major, v.minor, v.patch];
        let same = |count: usize| numbers(version)[..count] == numbers(&self.version)[..count];
        let within =
            if self.given == 3 { *version == self.version } else { same(self.given) && *version >= self.version };
        match self.operator {
            "=" => within,
            "!=" => !within,
            ">" => *version > self.version && (self.given == 0 || !within),
            "<" => *version < self.version,
            ">=" | "=>" => *version >= self.version,
            "<=" | "=<" => *version < self.version || within,
            "^" => {
                let fixed = numbers(&self.version).iter().position(|number| *number > 0).map_or(3, |index| index + 1);
                *version >= self.version && same(fixed.min(self.given))
            }
            _ => *version >= self.version && same(self.given.min(2)),
        }
    }
}
