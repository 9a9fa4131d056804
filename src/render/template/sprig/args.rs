//! How a function takes its arguments.

use serde_json::{Map, Value};

use super::convert::to_int;
use crate::render::template::size::MAX_SIZE;

pub const TOO_FEW_ARGUMENTS: &str = "too few arguments";

/// A function's result, or what is wrong with the call.
pub type Outcome<T = Value> = Result<T, String>;
pub type Function = fn(Args<'_>) -> Outcome;

/// The arguments of one call. Most methods return the argument at an index as one type.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    pub fn all(self) -> &'a [Value] {
        self.0
    }

    pub fn after_first(self) -> &'a [Value] {
        self.0.get(1..).unwrap_or_default()
    }

    pub fn value(self, index: usize) -> Outcome<&'a Value> {
        self.0.get(index).ok_or_else(|| TOO_FEW_ARGUMENTS.into())
    }

    pub fn text(self, index: usize) -> Outcome<&'a str> {
        self.typed(index, "a string", Value::as_str)
    }

    pub fn flag(self, index: usize) -> Outcome<bool> {
        self.typed(index, "true or false", Value::as_bool)
    }

    pub fn list(self, index: usize) -> Outcome<&'a Vec<Value>> {
        self.typed(index, "a list", Value::as_array)
    }

    pub fn dict(self, index: usize) -> Outcome<&'a Map<String, Value>> {
        self.typed(index, "a dict", Value::as_object)
    }

    pub fn int(self, index: usize) -> Outcome<i64> {
        self.value(index).map(to_int)
    }

    /// A number from zero up to the size limit.
    pub fn count(self, index: usize) -> Outcome<usize> {
        match usize::try_from(self.int(index)?) {
            Ok(count) if count <= MAX_SIZE => Ok(count),
            _ => Err("the count is out of range".into()),
        }
    }

    fn typed<T>(self, index: usize, kind: &str, view: fn(&'a Value) -> Option<T>) -> Outcome<T> {
        view(self.value(index)?).ok_or_else(|| format!("argument {} must be {kind}", index + 1))
    }
}
