//! Functions on dicts.

use serde_json::{Map, Value};

use super::args::{Args, Function, Outcome, TOO_FEW_ARGUMENTS};
use super::convert::is_empty;
use crate::manifest::deep_merge;
use crate::render::template::go_value::printed;

type Dict = Map<String, Value>;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("dict", |args| Ok(from_pairs(args.all()).into())),
    ("get", |args| Ok(args.dict(0)?.get(args.text(1)?).cloned().unwrap_or("".into()))),
    ("hasKey", |args| Ok(args.dict(0)?.contains_key(args.text(1)?).into())),
    ("keys", |args| Ok(args.all().iter().filter_map(Value::as_object).flat_map(Map::keys).cloned().collect())),
    ("values", |args| Ok(args.dict(0)?.values().cloned().collect())),
    ("pick", pick),
    ("omit", omit),
    ("pluck", pluck),
    ("dig", dig),
    ("merge", |args| merge_all(args, fill_gaps)),
    ("mergeOverwrite", |args| merge_all(args, |dict, other| deep_merge(dict, other.clone()))),
    ("deepCopy", |args| args.value(0).cloned()),
];

/// Keys and values take turns. A last key with no value gets the empty string.
fn from_pairs(items: &[Value]) -> Dict {
    let mut dict = Dict::new();
    for pair in items.chunks(2) {
        let value = pair.get(1).cloned().unwrap_or("".into());
        dict.insert(printed(&pair[0]), value);
    }
    dict
}

fn pick(args: Args<'_>) -> Outcome {
    let mut dict = args.dict(0)?.clone();
    dict.retain(|key, _| args.after_first().iter().any(|wanted| wanted == key));
    Ok(dict.into())
}

fn omit(args: Args<'_>) -> Outcome {
    let mut dict = args.dict(0)?.clone();
    dict.retain(|key, _| args.after_first().iter().all(|unwanted| unwanted != key));
    Ok(dict.into())
}

fn pluck(args: Args<'_>) -> Outcome {
    let key = args.text(0)?;
    Ok(args.after_first().iter().filter_map(|dict| dict.get(key)).cloned().collect())
}

fn dig(args: Args<'_>) -> Outcome {
    match args.all() {
        [keys @ .., fallback, dict] if !keys.is_empty() => {
            let found = keys.iter().try_fold(dict, |value, key| value.get(key.as_str()?));
            Ok(found.unwrap_or(fallback).clone())
        }
        _ => Err(TOO_FEW_ARGUMENTS.into()),
    }
}

fn merge_all(args: Args<'_>, merge: fn(&mut Dict, &Dict)) -> Outcome {
    let mut merged = args.dict(0)?.clone();
    for index in 1..args.all().len() {
        merge(&mut merged, args.dict(index)?);
    }
    Ok(merged.into())
}

/// Fills in what is missing or empty.
fn fill_gaps(dict: &mut Dict, defaults: &Dict) {
    for (key, default) in defaults {
        let own = dict.entry(key).or_insert(Value::Null);
        if let Value::Object(inner) = own
            && let Value::Object(inner_defaults) = default
        {
            fill_gaps(inner, inner_defaults);
        } else if is_empty(own) {
            *own = default.clone();
        }
    }
}
