//! What reading a file gives: documents, or an error with a place.

use std::fmt::Display;

use serde_json::Value;

use crate::api::{Failure, Reason};

/// One document that is not empty.
#[derive(Debug)]
pub struct Document {
    pub line: usize,
    pub value: Value,
    pub warnings: Vec<String>,
}

pub fn invalid_yaml(file: &str, line: usize, problem: impl Display) -> Failure {
    Failure::permanent(Reason::InvalidYAML, format!("{file}:{line}: {problem}"))
}
