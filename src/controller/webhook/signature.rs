//! Checks that a webhook comes from someone who has the secret. Every comparison takes constant time.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use ring::hmac;
use subtle::ConstantTimeEq;

use super::provider::{Provider, header};
use crate::manifest::{SecretData, secret_text};

const MAX_CLOCK_SKEW_SECONDS: u64 = 300;
const MAX_SIGNATURES: usize = 4;
const GITEA_SIGNATURE_HEADERS: [&str; 3] = ["x-forgejo-signature", "x-gitea-signature", "x-gogs-signature"];

/// Says what a request must carry, for the reply to one that failed.
pub fn requirement(provider: Provider) -> &'static str {
    match provider {
        Provider::GitHub => "X-Hub-Signature-256 must fit the key github",
        Provider::GitLab => "X-Gitlab-Token or webhook-signature must fit the key gitlab",
        Provider::Gitea => "the signature header must fit the key gogs",
        Provider::BitbucketCloud => "X-Hub-Signature or X-Hook-UUID must fit the key bitbucket",
        Provider::BitbucketServer => "X-Hub-Signature must fit the key bitbucket-server",
        Provider::Azure => "basic authentication must fit the keys azure-username and azure-password",
    }
}

pub struct SignedRequest<'a> {
    pub provider: Provider,
    pub headers: &'a HeaderMap,
    /// The body as it was sent.
    pub body: &'a [u8],
    /// The JSON in the body. The two differ if the body is a form.
    pub json: &'a [u8],
}

impl SignedRequest<'_> {
    pub fn verify(&self, secret: &SecretData) -> bool {
        match self.provider {
            Provider::GitHub => self.has_signature("x-hub-signature-256", &secret_text(secret, "github"), self.body),
            Provider::GitLab => {
                let token = secret_text(secret, "gitlab");
                equals(&token, self.header("x-gitlab-token")) || self.has_standard_signature(&token)
            }
            Provider::Gitea => {
                let key = secret_text(secret, "gogs");
                GITEA_SIGNATURE_HEADERS.into_iter().any(|name| self.has_signature(name, &key, self.json))
            }
            Provider::BitbucketCloud => {
                let key = secret_text(secret, "bitbucket");
                self.has_signature("x-hub-signature", &key, self.body)
                    || equals(without_braces(&key), without_braces(self.header("x-hook-uuid")))
            }
            Provider::BitbucketServer => {
                self.has_signature("x-hub-signature", &secret_text(secret, "bitbucket-server"), self.body)
            }
            Provider::Azure => {
                self.has_basic_auth(&secret_text(secret, "azure-username"), &secret_text(secret, "azure-password"))
            }
        }
    }

    fn header(&self, name: &str) -> &str {
        header(self.headers, name)
    }

    /// Whether a header holds the HMAC of `message`, in hex.
    fn has_signature(&self, header_name: &str, key: &str, message: &[u8]) -> bool {
        let text = self.header(header_name);
        let digits = text.strip_prefix("sha256=").unwrap_or(text);
        hex::decode(digits).is_ok_and(|tag| is_hmac(&tag, key.as_bytes(), message))
    }

    fn has_basic_auth(&self, username: &str, password: &str) -> bool {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
        !password.is_empty() && equals(&expected, self.header("authorization"))
    }

    /// Checks GitLab's signing token, which follows the Standard Webhooks scheme.
    fn has_standard_signature(&self, token: &str) -> bool {
        let Some(encoded_key) = token.strip_prefix("whsec_") else { return false };
        let Ok(key) = BASE64_STANDARD.decode(encoded_key) else { return false };
        let time = self.header("webhook-timestamp");
        if !is_recent(time) {
            return false;
        }
        let message = [self.header("webhook-id").as_bytes(), time.as_bytes(), self.body].join(&b'.');
        let signatures = self.header("webhook-signature").split(' ').take(MAX_SIGNATURES);
        let mut tags = signatures.filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
        tags.any(|tag| is_hmac(&tag, &key, &message))
    }
}

fn is_recent(unix_time: &str) -> bool {
    let now = Timestamp::now().as_second();
    unix_time.parse::<i64>().is_ok_and(|time| time.abs_diff(now) <= MAX_CLOCK_SKEW_SECONDS)
}

fn without_braces(uuid: &str) -> &str {
    uuid.trim_matches(['{', '}'])
}

/// An empty secret proves nothing.
fn equals(secret: &str, given: &str) -> bool {
    let secret_digest = digest(&SHA256, secret.as_bytes());
    let given_digest = digest(&SHA256, given.as_bytes());
    !secret.is_empty() && bool::from(secret_digest.as_ref().ct_eq(given_digest.as_ref()))
}

/// An empty key proves nothing.
fn is_hmac(tag: &[u8], key: &[u8], message: &[u8]) -> bool {
    !key.is_empty() && hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), message, tag).is_ok()
}
