use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use serde_json::json;

use super::provider::Provider;
use super::signature::verify;
use crate::git::Url;
use crate::testing::{hmac_sha256, webhook_samples};

fn headers(pairs: &[(&str, String)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn secret(key: &str, value: &str) -> crate::git::SecretData {
    [(key.to_owned(), value.into()), ("azure-username".into(), "hook".into())].into()
}

#[test]
fn each_provider_is_read_and_verified_for_branches_and_tags() {
    let (shop, id) = (Url::parse("git@git.test:team/shop.git").unwrap(), "a".repeat(40));
    for name in ["refs/heads/feature/x", "refs/tags/v1"] {
        for sample in webhook_samples("https://git.test/team/shop.git", name, &id, "s3cret") {
            let (all, body) = (headers(&sample.headers), sample.body.as_bytes());
            let provider = Provider::of(&all);
            let delivery = provider.read(&all, body).unwrap().unwrap();
            assert_eq!(delivery.refs, [(name.to_owned(), Some(id.clone()))], "{provider:?}");
            assert!(delivery.names(&shop) && !delivery.names(&Url::parse("https://git.test/team/shop-eu").unwrap()));
            assert!(verify(provider, &secret(sample.key, "s3cret\n"), &all, body, body), "{provider:?}");
            assert!(!verify(provider, &secret(sample.key, "other"), &all, body, body), "{provider:?}");
        }
    }
}

#[test]
fn an_empty_secret_verifies_nothing() {
    for sample in webhook_samples("https://git.test/a", "refs/heads/main", "", "") {
        let (all, body) = (headers(&sample.headers), sample.body.as_bytes());
        assert!(!verify(Provider::of(&all), &secret(sample.key, ""), &all, body, body), "{}", sample.key);
    }
}

#[test]
fn gitlabs_signing_token_works_only_while_it_is_recent() {
    for (age, is_accepted) in [(0, true), (600, false)] {
        let time = (jiff::Timestamp::now().as_second() - age).to_string();
        let signature = format!("v1,{}", BASE64_STANDARD.encode(hmac_sha256("key", &format!("id.{time}.body"))));
        let all =
            headers(&[("webhook-id", "id".into()), ("webhook-timestamp", time), ("webhook-signature", signature)]);
        assert_eq!(verify(Provider::GitLab, &secret("gitlab", "whsec_a2V5"), &all, b"body", b"body"), is_accepted);
    }
}

#[test]
fn gogs_announces_a_tag_by_its_short_name() {
    let body = json!({"ref": "v1", "ref_type": "tag", "repository": {"clone_url": "https://h/a"}}).to_string();
    let delivery = Provider::Gitea.read(&headers(&[("x-gogs-event", "create".into())]), body.as_bytes());
    assert_eq!(delivery.unwrap().unwrap().refs, [("refs/tags/v1".to_owned(), None)]);
}

#[test]
fn fuzzed_bodies_are_read_or_refused_and_never_pass_as_signed() {
    let samples = webhook_samples("https://git.test/team/shop.git", "refs/heads/main", &"a".repeat(40), "s3cret");
    let bodies: Vec<_> = samples.iter().map(|sample| &sample.body).collect();
    crate::fuzzing::fuzz(&bodies, "{ } [ ] , : null \"ref\": \"new\": \\u0000 \\ud800 payload= +", |body| {
        let is_read = |sample: &crate::testing::Webhook| {
            let all = headers(&sample.headers);
            let provider = Provider::of(&all);
            if body != sample.body.as_bytes() && sample.headers.iter().any(|(name, _)| name.contains("signature")) {
                assert!(!verify(provider, &secret(sample.key, "s3cret"), &all, body, body), "{provider:?}");
            }
            let Ok(Some(delivery)) = provider.read(&all, body) else { return false };
            assert!(delivery.refs.iter().filter_map(|(_, id)| id.as_deref()).all(crate::git::is_commit_id));
            true
        };
        samples.iter().filter(|sample| is_read(sample)).count() > 0
    });
}
