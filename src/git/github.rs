//! Installation tokens for GitHub Apps.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::api::Reason;
use crate::net::tls::Trust;
use crate::net::{Error, Url, http};

/// A token lasts an hour.
const REUSE: Duration = Duration::from_mins(45);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct App {
    pub id: String,
    pub installation: String,
    pub private_key: String,
}

fn api_root(url: &Url) -> String {
    if url.host == "github.com" || url.host.ends_with(".ghe.com") {
        format!("https://api.{}", url.host)
    } else {
        Url { path: "/api/v3".into(), ..url.clone() }.to_string()
    }
}

impl App {
    pub async fn token(&self, url: &Url, trust: &Trust) -> Result<String, Error> {
        type Tokens = HashMap<(App, String), (String, Instant)>;
        static TOKENS: LazyLock<Mutex<Tokens>> = LazyLock::new(Mutex::default);
        let key = (self.clone(), api_root(url));
        TOKENS.lock().retain(|_, (_, made)| made.elapsed() < REUSE);
        if let Some((token, _)) = TOKENS.lock().get(&key) {
            return Ok(token.clone());
        }
        let token = self
            .request_token(&key.1, trust)
            .await
            .map_err(|error| Error { failure: error.failure.at("asking for a GitHub App token"), ..error })?;
        TOKENS.lock().insert(key, (token.clone(), Instant::now()));
        Ok(token)
    }

    async fn request_token(&self, api: &str, trust: &Trust) -> Result<String, Error> {
        let installation: u64 = self
            .installation
            .parse()
            .map_err(|_| Error::new(Reason::InvalidSecret, "github_app_installation_id is not a number"))?;
        let response = http::client(trust)?
            .post(format!("{api}/app/installations/{installation}/access_tokens"))
            .bearer_auth(self.assertion()?)
            .header("accept", "application/vnd.github+json")
            // Not narrowed to one repository, because submodules need it too.
            .json(&json!({"permissions": {"contents": "read"}}))
            .send()
            .await?;
        let reply: Value = http::accepted(response, true)?.json().await?;
        reply["token"].as_str().map(str::to_owned).ok_or_else(|| Error::protocol("the reply holds no token"))
    }

    /// The JSON Web Token that proves who the App is.
    fn assertion(&self) -> Result<String, Error> {
        let invalid = || Error::new(Reason::InvalidSecret, "github_app_private_key is not an RSA key in PEM form");
        let key = match PrivateKeyDer::from_pem_slice(self.private_key.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
            Ok(other) => RsaKeyPair::from_pkcs8(other.secret_der()),
            Err(_) => return Err(invalid()),
        };
        let key = key.map_err(|_| invalid())?;
        let now = jiff::Timestamp::now().as_second();
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), json!({"iat": now - 60, "exp": now + 480, "iss": self.id})];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &ring::rand::SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| invalid())?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_github_has_its_api() {
        for (repo, api) in [
            ("https://github.com/a/b", "https://api.github.com"),
            ("https://acme.ghe.com/a/b", "https://api.acme.ghe.com"),
            ("https://git.acme.test:8443/a/b", "https://git.acme.test:8443/api/v3"),
        ] {
            assert_eq!(api_root(&Url::parse(repo).unwrap()), api);
        }
    }
}
