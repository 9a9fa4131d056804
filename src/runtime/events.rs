//! Kubernetes Events. They follow a status write, and losing one fails nothing.

use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};

use super::{Kind, describe};
use crate::api::Reason;
use crate::api::text::clip;

const MAX_NOTE_BYTES: usize = 1024;

/// An Event that is yet to be published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub warning: bool,
    pub reason: Reason,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: Reason, message: &str) -> Self {
        Self { warning: false, reason, message: clip(message, MAX_NOTE_BYTES) }
    }

    pub fn warning(reason: Reason, message: &str) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }
}

pub async fn announce(client: &Client, object: &impl Kind, notices: Vec<Notice>) {
    for Notice { warning, reason, message } in notices {
        tracing::info!(reason = reason.as_str(), "{message}");
        let type_ = if warning { EventType::Warning } else { EventType::Normal };
        let event =
            Event { type_, reason: reason.into(), note: Some(message), action: "Reconcile".into(), secondary: None };
        // A shared recorder would fold events of one reason together and keep only the first message.
        let recorder = Recorder::new(client.clone(), "towline".into());
        if let Err(error) = recorder.publish(&event, &object.object_ref(&())).await {
            tracing::debug!(error = describe(&error), "an event was lost");
        }
    }
}
