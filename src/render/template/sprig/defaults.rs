//! Functions that choose between values.

use super::args::{Args, Function, Outcome};
use super::convert::is_empty;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("default", default),
    ("empty", |args| Ok(is_empty(args.value(0)?).into())),
    ("coalesce", |args| Ok(args.all().iter().find(|value| !is_empty(value)).cloned().unwrap_or_default())),
    ("all", |args| Ok(args.all().iter().all(|value| !is_empty(value)).into())),
    ("any", |args| Ok(args.all().iter().any(|value| !is_empty(value)).into())),
    ("ternary", ternary),
    ("fail", |args| Err(args.text(0)?.into())),
];

fn default(args: Args<'_>) -> Outcome {
    match args.value(1) {
        Ok(given) if !is_empty(given) => Ok(given.clone()),
        _ => args.value(0).cloned(),
    }
}

fn ternary(args: Args<'_>) -> Outcome {
    let chosen = if args.flag(2)? { args.value(0)? } else { args.value(1)? };
    Ok(chosen.clone())
}
