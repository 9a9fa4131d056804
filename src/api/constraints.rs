//! Patterns and schemas that the fields of several resources share.

use schemars::{Schema, SchemaGenerator, json_schema};

/// A Go duration. At most six digits in each part keep the sum within what Go and we can hold.
pub const DURATION: &str = r"^(0|([0-9]{1,6}(\.[0-9]+)?(ns|us|ms|s|m|h)){1,2}([0-9]{1,6}(\.[0-9]+)?(ns|us|ms|s|m))?)$";
/// A DNS label, such as the name of a namespace, or nothing.
pub const LABEL_NAME: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$";
/// The name of an object, which may hold dots, or nothing.
pub const OBJECT_NAME: &str = "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$";

pub fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
