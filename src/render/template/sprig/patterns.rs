//! Functions that match regular expressions and version ranges.

use regex::{NoExpand, Regex, Replacer};

use super::args::{Args, Function, Outcome};
use crate::api::range::{Range, parse_version};
use crate::render::template::size::{MAX_SIZE, check_size};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("regexMatch", |args| Ok(expression(args)?.is_match(args.text(1)?).into())),
    ("regexFind", find),
    ("regexFindAll", find_all),
    ("regexReplaceAll", |args| replace_all(args, args.text(2)?)),
    ("regexReplaceAllLiteral", |args| replace_all(args, NoExpand(args.text(2)?))),
    ("regexSplit", |args| Ok(expression(args)?.splitn(args.text(1)?, most_results(args)).collect())),
    ("semverCompare", semver_compare),
];

fn expression(args: Args<'_>) -> Outcome<Regex> {
    Regex::new(args.text(0)?).map_err(|_| "the expression is malformed".into())
}

/// A count that is out of range, such as -1, asks for all results.
fn most_results(args: Args<'_>) -> usize {
    args.count(2).unwrap_or(MAX_SIZE)
}

fn find(args: Args<'_>) -> Outcome {
    let found = expression(args)?.find(args.text(1)?);
    Ok(found.map_or("", |found| found.as_str()).into())
}

fn find_all(args: Args<'_>) -> Outcome {
    let regex = expression(args)?;
    let text = args.text(1)?;
    Ok(regex.find_iter(text).take(most_results(args)).map(|found| found.as_str()).collect())
}

fn replace_all(args: Args<'_>, replacer: impl Replacer) -> Outcome {
    let regex = expression(args)?;
    let text = args.text(1)?;
    let replacement = args.text(2)?;
    let literal_bytes = regex.find_iter(text).count() * replacement.len();
    // Over all matches, each `$` can copy the whole text once.
    let copied_bytes = replacement.matches('$').count() * text.len();
    check_size(literal_bytes + copied_bytes)?;
    Ok(regex.replace_all(text, replacer).into())
}

fn semver_compare(args: Args<'_>) -> Outcome {
    let version = parse_version(args.text(1)?).ok_or("the version is malformed")?;
    let range = Range::parse(args.text(0)?).map_err(|failure| failure.message)?;
    Ok(range.contains(&version).into())
}
