//! A kubeconfig from a user's Secret. It must not make the agent run a program or read a file.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::api::Limits;
use crate::manifest::{list_at, single};

const KEY: &str = "value";
const REFUSED: [(&str, &str, &[&str]); 2] = [
    ("/users", "user", &["exec", "auth-provider", "tokenFile", "client-certificate", "client-key"]),
    ("/clusters", "cluster", &["certificate-authority"]),
];

/// The certificates that a configuration trusts its server by, as PEM.
pub fn authority(config: &Config) -> Option<String> {
    let pem = |der: &Vec<u8>| {
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der))
    };
    let from_file = || std::fs::read_to_string(config.root_cert_file.as_ref()?).ok();
    from_file().or_else(|| Some(config.root_cert.as_ref()?.iter().map(pem).collect()))
}

/// Errors never quote the file.
pub async fn from_secret(secret: Secret) -> Result<Config, String> {
    let data = crate::manifest::secret_data(secret);
    let bytes = data.get(KEY).ok_or("the kubeconfig Secret has no key value")?;
    let file: Value = single("kubeconfig", bytes, &Limits::default()).map_err(|failure| failure.message)?.value;
    for (list, part, keys) in REFUSED {
        let found = list_at(&file, list).iter().find_map(|entry| keys.iter().find(|key| !entry[part][key].is_null()));
        if let Some(key) = found {
            return Err(format!(
                "the kubeconfig uses {key}, which is refused: it may hold only a token or embedded certificates"
            ));
        }
    }
    let parsed: Kubeconfig = serde_json::from_value(file).map_err(|_| "the Secret's value is not a kubeconfig")?;
    let context = parsed
        .current_context
        .clone()
        .filter(|name| !name.is_empty())
        .or_else(|| Some(parsed.contexts.first()?.name.clone()));
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(parsed, &options)
        .await
        .map_err(|error| format!("the kubeconfig cannot be used: {error}"))
}
