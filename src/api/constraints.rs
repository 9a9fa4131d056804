//! Patterns and schemas that the fields of several resources share.

/// Six digits a part keep the sum within what Go and we can hold.
pub const DURATION: &str = r"^(0|([0-9]{1,6}(\.[0-9]+)?(ns|us|ms|s|m|h)){1,2}([0-9]{1,6}(\.[0-9]+)?(ns|us|ms|s|m))?)$";
pub const LABEL_NAME: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$";
pub const OBJECT_NAME: &str = "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$";

pub fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
