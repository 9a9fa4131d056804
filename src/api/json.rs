//! How our types become JSON.

use serde::Serialize;

/// Unset fields are left out, so a field added later changes no stored object and no digest.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The JSON form of one of our own types.
pub fn to_json(value: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("API types have string keys and finite numbers")
}
