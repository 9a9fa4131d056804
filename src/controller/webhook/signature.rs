//! Checks that a webhook comes from someone who has the secret. Every comparison takes constant time.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use ring::hmac;
use subtle::ConstantTimeEq;

use super::provider::{Provider, header};
use crate::manifest::{SecretData, secret_text};

const MAX_CLOCK_SKEW: u64 = 300;

/// For the reply to a request that failed.
pub fn needs(provider: Provider) -> &'static str {
    match provider {
        Provider::GitHub => "X-Hub-Signature-256 must fit the key github",
        Provider::GitLab => "X-Gitlab-Token or webhook-signature must fit the key gitlab",
        Provider::Gitea => "the signature header must fit the key gogs",
        Provider::BitbucketCloud => "X-Hub-Signature or X-Hook-UUID must fit the key bitbucket",
        Provider::BitbucketServer => "X-Hub-Signature must fit the key bitbucket-server",
        Provider::Azure => "basic authentication must fit the keys azure-username and azure-password",
    }
}

/// An empty secret proves nothing.
fn equals(secret: &str, given: &str) -> bool {
    let digest = |text: &str| ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    !secret.is_empty() && bool::from(digest(secret).as_ref().ct_eq(digest(given).as_ref()))
}

fn signs(secret: &[u8], message: &[u8], tag: Option<Vec<u8>>) -> bool {
    !secret.is_empty()
        && tag.is_some_and(|tag| hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret), message, &tag).is_ok())
}

/// `raw` is the body as sent, and `payload` the JSON in it.
pub fn verify(provider: Provider, secret: &SecretData, headers: &HeaderMap, raw: &[u8], payload: &[u8]) -> bool {
    let key = |name| secret_text(secret, name);
    let signed = |name, message, carrier| {
        let text = header(headers, carrier);
        signs(key(name).as_bytes(), message, hex::decode(text.strip_prefix("sha256=").unwrap_or(text)).ok())
    };
    match provider {
        Provider::GitHub => signed("github", raw, "x-hub-signature-256"),
        Provider::GitLab => {
            equals(&key("gitlab"), header(headers, "x-gitlab-token"))
                || has_standard_signature(&key("gitlab"), headers, raw)
        }
        Provider::Gitea => ["x-forgejo-signature", "x-gitea-signature", "x-gogs-signature"]
            .into_iter()
            .any(|carrier| signed("gogs", payload, carrier)),
        Provider::BitbucketCloud => {
            let bare = |uuid: &str| uuid.trim_matches(['{', '}']).to_owned();
            signed("bitbucket", raw, "x-hub-signature")
                || equals(&bare(&key("bitbucket")), &bare(header(headers, "x-hook-uuid")))
        }
        Provider::BitbucketServer => signed("bitbucket-server", raw, "x-hub-signature"),
        Provider::Azure => {
            let expected = BASE64_STANDARD.encode(format!("{}:{}", key("azure-username"), key("azure-password")));
            !key("azure-password").is_empty() && equals(&format!("Basic {expected}"), header(headers, "authorization"))
        }
    }
}

/// GitLab's signing token, which follows the Standard Webhooks scheme.
fn has_standard_signature(token: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let Some(key) = token.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok()) else { return false };
    let time = header(headers, "webhook-timestamp");
    let is_recent =
        time.parse::<i64>().is_ok_and(|time| time.abs_diff(jiff::Timestamp::now().as_second()) <= MAX_CLOCK_SKEW);
    let message = [header(headers, "webhook-id").as_bytes(), time.as_bytes(), body].join(&b'.');
    let mut tags =
        header(headers, "webhook-signature").split(' ').take(4).filter_map(|signature| signature.strip_prefix("v1,"));
    is_recent && tags.any(|tag| signs(&key, &message, BASE64_STANDARD.decode(tag).ok()))
}
