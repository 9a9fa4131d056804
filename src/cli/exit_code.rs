//! The exit codes that scripts rely on, beyond success, failure and wrong usage.

pub const TIMED_OUT: u8 = 3;
pub const DIFFERS: u8 = 4;

/// The last paragraph of `towline --help`.
pub const HELP: &str =
    "Exit codes: 0 success; 1 failure; 2 wrong usage; 3 a wait timed out; 4 diff --exit-code found changes.";
