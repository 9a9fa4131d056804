//! Functions on lists.

use std::collections::HashSet;

use super::args::{Args, Function, Outcome};
use super::convert::{is_empty, to_strings};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("list", |args| Ok(args.all().into())),
    ("first", |args| Ok(args.list(0)?.first().cloned().unwrap_or_default())),
    ("last", |args| Ok(args.list(0)?.last().cloned().unwrap_or_default())),
    ("rest", |args| Ok(args.list(0)?.iter().skip(1).cloned().collect())),
    ("initial", initial),
    ("append", append),
    ("prepend", prepend),
    ("concat", concat),
    ("reverse", |args| Ok(args.list(0)?.iter().rev().cloned().collect())),
    ("uniq", unique),
    ("without", without),
    ("has", has),
    ("compact", |args| Ok(args.list(0)?.iter().filter(|item| !is_empty(item)).cloned().collect())),
    ("sortAlpha", sort_alphabetically),
    ("until", |args| Ok((0..args.count(0)?).collect())),
];

fn initial(args: Args<'_>) -> Outcome {
    let mut list = args.list(0)?.clone();
    list.pop();
    Ok(list.into())
}

fn append(args: Args<'_>) -> Outcome {
    let mut list = args.list(0)?.clone();
    list.push(args.value(1)?.clone());
    Ok(list.into())
}

fn prepend(args: Args<'_>) -> Outcome {
    let mut list = vec![args.value(1)?.clone()];
    list.extend_from_slice(args.list(0)?);
    Ok(list.into())
}

fn concat(args: Args<'_>) -> Outcome {
    let mut joined = Vec::new();
    for index in 0..args.all().len() {
        joined.extend_from_slice(args.list(index)?);
    }
    Ok(joined.into())
}

fn unique(args: Args<'_>) -> Outcome {
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for item in args.list(0)? {
        let is_new = seen.insert(item);
        if is_new {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn without(args: Args<'_>) -> Outcome {
    let unwanted = args.after_first();
    Ok(args.list(0)?.iter().filter(|item| !unwanted.contains(item)).cloned().collect())
}

fn has(args: Args<'_>) -> Outcome {
    if args.value(1)?.is_null() {
        return Ok(false.into());
    }
    Ok(args.list(1)?.contains(args.value(0)?).into())
}

fn sort_alphabetically(args: Args<'_>) -> Outcome {
    let mut sorted = to_strings(args.value(0)?);
    sorted.sort();
    Ok(sorted.into())
}
