//! Sending webhooks and other HTTP requests.

use super::{Kube, SYSTEM, block_on, text_at};
use crate::net::http::client;
use crate::testing::Webhook;

/// The controller's answer to a webhook.
#[derive(Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    /// The answer to a webhook that woke this many GitRepos.
    pub fn matched(count: usize) -> Self {
        Self { status: 200, body: format!("matched {count} GitRepos\n") }
    }
}

/// Sends one HTTP request. Returns the status and the body.
pub fn http(method: &str, url: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> (u16, String) {
    block_on(async {
        let client = client(&<_>::default()).unwrap();
        let mut request = client.request(method.parse().unwrap(), url).body(body);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = request.send().await.unwrap();
        let status = response.status().as_u16();
        (status, response.text().await.unwrap())
    })
}

/// Sends one HTTP request, and returns only the status.
pub fn response_status(method: &str, url: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> u16 {
    let (status, _body) = http(method, url, headers, body);
    status
}

/// The URL at which the installed controller takes webhooks.
pub fn webhook_service(kube: &Kube) -> String {
    let service = kube.within(SYSTEM).get("services/towline-webhook");
    format!("http://{}/", text_at(&service, "/spec/clusterIP"))
}

pub fn deliver(url: &str, sample: &Webhook) -> Reply {
    let headers: Vec<_> = sample.headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let (status, body) = http("POST", url, &headers, sample.body.clone());
    Reply { status, body }
}
