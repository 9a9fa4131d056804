//! Sending webhooks to the installed controller.

use super::{Kube, SYSTEM, http, text_at};
use crate::testing::Webhook;

pub fn webhook_service(kube: &Kube) -> String {
    format!("http://{}/", text_at(&kube.within(SYSTEM).get("services/towline-webhook"), "/spec/clusterIP"))
}

pub fn deliver(url: &str, sample: &Webhook) -> (u16, String) {
    let headers: Vec<_> = sample.headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
    http("POST", url, &headers, sample.body.clone())
}
