//! A kubeconfig from a user's Secret. It must not make the agent run a program or read a file.

use k8s_openapi::api::core::v1::Secret;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use pem::{EncodeConfig, LineEnding, Pem};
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
    if let Some(path) = &config.root_cert_file
        && let Ok(text) = std::fs::read_to_string(path)
    {
        return Some(text);
    }
    let certificates = config.root_cert.as_ref()?;
    let blocks: Vec<_> = certificates.iter().map(|der| Pem::new("CERTIFICATE", der.as_slice())).collect();
    Some(pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)))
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
