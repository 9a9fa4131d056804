use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::delivery::Delivery;
use super::payload::MovedRef;
use super::provider::Provider;
use super::signature::SignedRequest;
use crate::fuzzing::fuzz;
use crate::git::{Reference, is_commit_id};
use crate::manifest::SecretData;
use crate::net::Url;
use crate::testing::{Webhook, assert_has, from_json, hmac_sha256, webhook_samples};

fn header_map(pairs: &[(&str, String)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn secret(key: &str, value: &str) -> SecretData {
    [(key.to_owned(), value.into()), ("azure-username".into(), "hook".into())].into()
}

fn url(text: &str) -> Url {
    Url::parse(text).unwrap()
}

fn read(headers: &HeaderMap, body: &[u8]) -> Result<Option<Delivery>, String> {
    Delivery::read(Provider::of(headers), headers, body)
}

fn delivery(header: &str, event: &str, body: &Value) -> Delivery {
    read(&header_map(&[(header, event.into())]), body.to_string().as_bytes()).unwrap().unwrap()
}

fn verifies(headers: &HeaderMap, body: &[u8], secret: &SecretData) -> bool {
    SignedRequest { provider: Provider::of(headers), headers, body, json: body }.verify(secret)
}

#[test]
fn each_provider_is_read_and_verified_for_branches_and_tags() {
    let id = "a".repeat(40);
    for name in ["refs/heads/feature/x", "refs/tags/v1"] {
        for sample in webhook_samples("https://git.test/team/shop.git", name, &id, "s3cret") {
            let headers = header_map(&sample.headers);
            let body = sample.body.as_bytes();
            let provider = Provider::of(&headers);
            let delivery = read(&headers, body).unwrap().unwrap();
            assert_eq!(delivery.refs, [MovedRef { name: name.into(), new_id: Some(id.clone()) }], "{provider:?}");
            assert!(delivery.names(&url("git@git.test:team/shop.git")));
            assert!(!delivery.names(&url("https://git.test/team/shop-eu")));
            assert!(verifies(&headers, body, &secret(sample.key, "s3cret\n")), "{provider:?}");
            assert!(!verifies(&headers, body, &secret(sample.key, "other")), "{provider:?}");
        }
    }
}

#[test]
fn an_empty_secret_verifies_nothing() {
    for sample in webhook_samples("https://git.test/a", "refs/heads/main", "", "") {
        let headers = header_map(&sample.headers);
        assert!(!verifies(&headers, sample.body.as_bytes(), &secret(sample.key, "")), "{}", sample.key);
    }
}

#[test]
fn gitlabs_signing_token_works_only_while_it_is_recent() {
    for (age, is_accepted) in [(0, true), (600, false)] {
        let time = (Timestamp::now().as_second() - age).to_string();
        let signature = format!("v1,{}", BASE64_STANDARD.encode(hmac_sha256("key", &format!("id.{time}.body"))));
        let headers =
            header_map(&[("webhook-id", "id".into()), ("webhook-timestamp", time), ("webhook-signature", signature)]);
        let request = SignedRequest { provider: Provider::GitLab, headers: &headers, body: b"body", json: b"body" };
        assert_eq!(request.verify(&secret("gitlab", "whsec_a2V5")), is_accepted);
    }
}

#[test]
fn gogs_announces_a_tag_by_its_short_name() {
    let body = json!({"ref": "v1", "ref_type": "tag", "repository": {"clone_url": "https://h/a"}});
    let tag = MovedRef { name: "refs/tags/v1".into(), new_id: None };
    assert_eq!(delivery("x-gogs-event", "create", &body).refs, [tag]);
}

#[test]
fn a_bitbucket_server_that_sends_no_url_names_project_and_slug() {
    let repository = json!({"slug": "shop", "project": {"key": "TEAM"}});
    let mut body = json!({"repository": repository, "changes": [{"refId": "refs/heads/main"}]});
    let urls =
        ["https://h/bitbucket/scm/team/shop.git", "ssh://git@h:7999/TEAM/shop.git", "https://h/scm/my-team/shop"];
    let named = |body: &Value| urls.map(|text| delivery("x-event-key", "repo:refs_changed", body).names(&url(text)));
    assert_eq!(named(&body), [true, true, false]);
    body["repository"]["links"] = json!({"clone": [{"href": "https://elsewhere/scm/team/shop.git"}]});
    assert_eq!(named(&body), [false; 3]);
}

#[test]
fn a_list_of_refs_that_was_cut_short_may_move_any_branch() {
    let main = Reference::of(&from_json(json!({"repo": "https://h/a", "branch": "main"})));
    for (tags, exceeded, may_move) in [(3, false, false), (0, true, true), (500, false, true)] {
        let changes: Vec<_> = (0..tags).map(|tag| json!({"refId": format!("refs/tags/v{tag}")})).collect();
        let repository = json!({"links": {"clone": [{"href": "https://h/a"}]}});
        let body = json!({"repository": repository, "changes": changes, "refLimitExceeded": exceeded});
        assert_eq!(delivery("x-event-key", "mirror:repo_synchronized", &body).may_move(&main), may_move, "{tags}");
    }
}

#[test]
fn azure_is_told_which_setting_leaves_the_repository_out() {
    let body = json!({"eventType": "git.push", "resource": {"url": "https://h/pushes/14"}}).to_string();
    assert_has(&read(&HeaderMap::new(), body.as_bytes()).unwrap_err(), &["Resource details to send"]);
}

/// Sends a body with a sample's headers, and returns whether it was read as a push.
fn check_fuzzed_body(sample: &Webhook, body: &[u8]) -> bool {
    let headers = header_map(&sample.headers);
    let is_signed = sample.headers.iter().any(|(name, _)| name.contains("signature"));
    if is_signed && body != sample.body.as_bytes() {
        assert!(!verifies(&headers, body, &secret(sample.key, "s3cret")), "{:?}", Provider::of(&headers));
    }
    let Ok(Some(delivery)) = read(&headers, body) else { return false };
    assert!(delivery.refs.iter().filter_map(|moved| moved.new_id.as_deref()).all(is_commit_id));
    true
}

#[test]
fn fuzzed_bodies_are_read_or_refused_and_never_pass_as_signed() {
    let samples = webhook_samples("https://git.test/team/shop.git", "refs/heads/main", &"a".repeat(40), "s3cret");
    let bodies: Vec<_> = samples.iter().map(|sample| &sample.body).collect();
    fuzz(&bodies, "{ } [ ] , : null \"ref\": \"new\": \\u0000 \\ud800 payload= +", |body| {
        let mut is_read = false;
        for sample in &samples {
            is_read |= check_fuzzed_body(sample, body);
        }
        is_read
    });
}
