//! Answers a user's questions as data. Nothing here prints.

pub mod lookup;
