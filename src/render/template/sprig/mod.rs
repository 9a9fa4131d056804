//! The common Sprig functions. None reads a clock, a random source or the environment, so a result repeats.

mod args;
mod convert;
mod defaults;
mod dicts;
mod encodings;
mod lists;
mod numbers;
mod patterns;
mod strings;

pub use args::{Args, Function};

/// Every function, with its name.
pub fn functions() -> impl Iterator<Item = (&'static str, Function)> {
    let groups = [
        strings::FUNCTIONS,
        patterns::FUNCTIONS,
        defaults::FUNCTIONS,
        lists::FUNCTIONS,
        dicts::FUNCTIONS,
        numbers::FUNCTIONS,
        encodings::FUNCTIONS,
    ];
    groups.into_iter().flatten().copied()
}
