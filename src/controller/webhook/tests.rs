use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use serde_json::{Value, json};

use super::provider::{Delivery, Provider};
use super::signature::verify;
use crate::git::Reference;
use crate::net::Url;
use crate::testing::{assert_has, from_json, hmac_sha256, webhook_samples};

fn headers(pairs: &[(&str, String)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn secret(key: &str, value: &str) -> crate::manifest::SecretData {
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

fn from_bitbucket_server(event: &str, body: &Value) -> Delivery {
    let all = headers(&[("x-event-key", event.into())]);
    Provider::of(&all).read(&all, body.to_string().as_bytes()).unwrap().unwrap()
}

#[test]
fn a_bitbucket_server_that_sends_no_url_names_project_and_slug() {
    let repository = json!({"slug": "shop", "project": {"key": "TEAM"}});
    let mut body = json!({"repository": repository, "changes": [{"refId": "refs/heads/main"}]});
    let urls =
        ["https://h/bitbucket/scm/team/shop.git", "ssh://git@h:7999/TEAM/shop.git", "https://h/scm/my-team/shop"];
    let named = |body: &Value| {
        urls.map(|url| from_bitbucket_server("repo:refs_changed", body).names(&Url::parse(url).unwrap()))
    };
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
        assert_eq!(from_bitbucket_server("mirror:repo_synchronized", &body).may_move(&main), may_move, "{tags}");
    }
}

#[test]
fn azure_is_told_which_setting_leaves_the_repository_out() {
    let body = json!({"eventType": "git.push", "resource": {"url": "https://h/pushes/14"}}).to_string();
    assert_has(&Provider::Azure.read(&headers(&[]), body.as_bytes()).unwrap_err(), &["Resource details to send"]);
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
