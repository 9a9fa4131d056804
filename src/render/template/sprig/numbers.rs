//! Functions on numbers. As in Go, sums and products wrap round.

use super::args::{Args, Function, Outcome};
use super::convert::{to_float, to_int};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("atoi", |args| Ok(args.text(0)?.parse::<i64>().unwrap_or(0).into())),
    ("int", |args| Ok(args.int(0)?.into())),
    ("int64", |args| Ok(args.int(0)?.into())),
    ("float64", |args| Ok(to_float(args.value(0)?).into())),
    ("add", |args| combine(args, i64::wrapping_add)),
    ("add1", |args| Ok(args.int(0)?.wrapping_add(1).into())),
    ("sub", |args| combine(args, i64::wrapping_sub)),
    ("mul", |args| combine(args, i64::wrapping_mul)),
    ("div", |args| divide(args, i64::checked_div)),
    ("mod", |args| divide(args, i64::checked_rem)),
    ("max", |args| combine(args, i64::max)),
    ("min", |args| combine(args, i64::min)),
];

fn combine(args: Args<'_>, operation: fn(i64, i64) -> i64) -> Outcome {
    let first = args.int(0)?;
    Ok(args.after_first().iter().map(to_int).fold(first, operation).into())
}

fn divide(args: Args<'_>, operation: fn(i64, i64) -> Option<i64>) -> Outcome {
    let mut result = args.int(0)?;
    for divisor in args.after_first() {
        result = operation(result, to_int(divisor)).ok_or("division by zero")?;
    }
    Ok(result.into())
}
