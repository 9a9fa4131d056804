//! Reads YAML and JSON text into JSON values. Errors say where the fault is, and never quote content.

use serde_json::{Deserializer, Value};

use super::document::{Document, invalid_yaml};
use super::scalar;
use super::split::split;
use super::text::decode;
use super::yaml::read_section;
use crate::api::{Failure, Limits};

/// Every document of a file.
pub fn documents(file: &str, bytes: &[u8], limits: &Limits) -> Result<Vec<Document>, Failure> {
    let text = decode(file, bytes)?;
    if let Some(values) = json_stream(&text) {
        return Ok(values.into_iter().map(on_first_line).collect());
    }
    let mut documents = Vec::new();
    // The limit on aliases holds for the file as a whole.
    let mut copied_bytes = 0;
    for section in split(file, &text)? {
        documents.extend(read_section(file, &section, limits, &mut copied_bytes)?);
    }
    Ok(documents)
}

/// The one document of a file. Its value is null if the file has none.
pub fn single(file: &str, bytes: &[u8], limits: &Limits) -> Result<Document, Failure> {
    let mut documents = documents(file, bytes, limits)?;
    if let Some(second) = documents.get(1) {
        return Err(invalid_yaml(file, second.line, "only one document is expected here"));
    }
    Ok(documents.pop().unwrap_or_else(|| on_first_line(Value::Null)))
}

fn on_first_line(value: Value) -> Document {
    Document { line: 1, value, warnings: Vec::new() }
}

/// The values of a file that holds JSON objects, one after another. Anything else is left to the YAML parser.
fn json_stream(text: &str) -> Option<Vec<Value>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values: Vec<Value> = Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().ok()?;
    for value in &mut values {
        turn_whole_floats_into_integers(value);
    }
    Some(values)
}

fn turn_whole_floats_into_integers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => *value = scalar::float(number.as_f64().unwrap_or_default()),
        Value::Array(list) => {
            for item in list {
                turn_whole_floats_into_integers(item);
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                turn_whole_floats_into_integers(item);
            }
        }
        _ => {}
    }
}
