//! The data of a Secret, as people really save it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;

/// Charts end the keys of credentials in these.
const CREDENTIAL_ENDINGS: [&str; 7] =
    ["password", "token", "apikey", "accesskey", "secretkey", "privatekey", "clientsecret"];

pub type SecretData = BTreeMap<String, Vec<u8>>;

pub fn secret_data(secret: Secret) -> SecretData {
    secret.data.unwrap_or_default().into_iter().map(|(key, value)| (key, value.0)).collect()
}

/// Whether a value's key, or a variable's name, is one that people give to credentials.
pub fn names_a_credential(key: &str) -> bool {
    let key = key.to_lowercase().replace(['-', '_'], "");
    // A key such as existingSecretKey only says where a credential is.
    CREDENTIAL_ENDINGS.iter().any(|ending| key.ends_with(ending)) && !key.contains("existing")
}

/// A Secret's value as text, without the line ends and byte order marks that editors and shells add.
pub fn secret_text(data: &SecretData, key: &str) -> String {
    let bytes = data.get(key).map(Vec::as_slice).unwrap_or_default();
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").trim_matches(['\n', '\r']).to_owned()
}

/// The text under the first of these keys that has any.
pub fn first_secret_text(data: &SecretData, keys: &[&str]) -> String {
    keys.iter().map(|key| secret_text(data, key)).find(|text| !text.is_empty()).unwrap_or_default()
}
