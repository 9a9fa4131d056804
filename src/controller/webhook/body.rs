//! Reads request bodies within one budget of memory.

use std::borrow::Cow;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::form_urlencoded;

use super::provider::header;
use crate::net::server::Reply;

const MAX_BODY: usize = 25 << 20;
/// Every connection may hold this much, so big bodies cannot crowd out ordinary ones.
const FREE_SHARE: usize = 64 << 10;
const DEADLINE: Duration = Duration::from_secs(20);

/// A body, which holds its part of the budget until it is dropped.
#[derive(Default)]
pub struct Body<'a> {
    pub bytes: Vec<u8>,
    permits: Vec<SemaphorePermit<'a>>,
}

/// The bytes that bodies may hold together, beyond their free share.
pub struct MemoryBudget(Semaphore);

impl Default for MemoryBudget {
    fn default() -> Self {
        Self(Semaphore::new(2 * MAX_BODY))
    }
}

impl MemoryBudget {
    /// The budget is spent as bytes arrive, so announcing a big body and sending nothing takes none of it.
    pub async fn read(&self, incoming: Incoming) -> Result<Body<'_>, Reply> {
        if incoming.size_hint().lower() > MAX_BODY as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(DEADLINE, self.read_frames(incoming)).await {
            Ok(result) => result,
            Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive".into())),
        }
    }

    async fn read_frames(&self, mut incoming: Incoming) -> Result<Body<'_>, Reply> {
        let mut body = Body::default();
        while let Some(frame) = incoming.frame().await {
            let Ok(frame) = frame else { return Err((StatusCode::BAD_REQUEST, "the body was cut short".into())) };
            let data = frame.into_data().unwrap_or_default();
            self.make_room(&mut body, data.len())?;
            body.bytes.extend_from_slice(&data);
        }
        Ok(body)
    }

    fn make_room<'a>(&'a self, body: &mut Body<'a>, more: usize) -> Result<(), Reply> {
        let needed = body.bytes.len() + more;
        if needed > MAX_BODY {
            return Err(too_large());
        }
        if needed <= body.bytes.capacity() {
            return Ok(());
        }
        let capacity = (needed * 2).min(MAX_BODY);
        let paid_for = body.bytes.capacity().max(FREE_SHARE);
        let cost = capacity.saturating_sub(paid_for).try_into().unwrap_or(u32::MAX);
        let Ok(permit) = self.0.try_acquire_many(cost) else {
            return Err((StatusCode::TOO_MANY_REQUESTS, "too many large requests at once; deliver it again".into()));
        };
        body.permits.push(permit);
        body.bytes.reserve_exact(capacity - body.bytes.len());
        Ok(())
    }
}

fn too_large() -> Reply {
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 25 MiB".into())
}

/// Returns the JSON text, which GitHub, Gitea and Gogs may send as a form field.
pub fn json_in<'a>(headers: &HeaderMap, body: &'a [u8]) -> Cow<'a, [u8]> {
    let is_form = header(headers, "content-type").starts_with("application/x-www-form-urlencoded");
    if is_form && let Some((_, json)) = form_urlencoded::parse(body).find(|(name, _)| name == "payload") {
        return Cow::Owned(json.into_owned().into_bytes());
    }
    Cow::Borrowed(body)
}
