//! A kubeconfig from a user's Secret. It must not make the agent run a program or read a file.

use k8s_openapi::api::core::v1::Secret;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::Value;

use crate::api::Limits;
use crate::manifest::{list_at, secret_data, single};

const SECRET_KEY: &str = "value";
const REFUSED_USER_FIELDS: &[&str] = &["exec", "auth-provider", "tokenFile", "client-certificate", "client-key"];
const REFUSED_CLUSTER_FIELDS: &[&str] = &["certificate-authority"];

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

/// Reads the kubeconfig in a Secret. Errors never quote the file.
pub async fn from_secret(secret: Secret) -> Result<Config, String> {
    let data = secret_data(secret);
    let bytes = data.get(SECRET_KEY).ok_or("the kubeconfig Secret has no key value")?;
    let file = single("kubeconfig", bytes, &Limits::default()).map_err(|failure| failure.message)?.value;
    for entry in list_at(&file, "/users") {
        refuse_fields(&entry["user"], REFUSED_USER_FIELDS)?;
    }
    for entry in list_at(&file, "/clusters") {
        refuse_fields(&entry["cluster"], REFUSED_CLUSTER_FIELDS)?;
    }
    let kubeconfig: Kubeconfig = serde_json::from_value(file).map_err(|_| "the Secret's value is not a kubeconfig")?;
    let options = KubeConfigOptions { context: context_to_use(&kubeconfig), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(kubeconfig, &options)
        .await
        .map_err(|error| format!("the kubeconfig cannot be used: {error}"))
}

fn refuse_fields(settings: &Value, refused: &[&str]) -> Result<(), String> {
    for field in refused {
        if !settings[field].is_null() {
            return Err(format!(
                "the kubeconfig uses {field}, which is refused: it may hold only a token or embedded certificates"
            ));
        }
    }
    Ok(())
}

/// The current context, or else the first.
fn context_to_use(kubeconfig: &Kubeconfig) -> Option<String> {
    match &kubeconfig.current_context {
        Some(name) if !name.is_empty() => Some(name.clone()),
        _ => kubeconfig.contexts.first().map(|context| context.name.clone()),
    }
}
