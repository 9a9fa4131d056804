//! Reads request bodies within one budget of memory.

use std::borrow::Cow;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::net::server::Reply;

const MAX_BODY: usize = 25 << 20;
/// Every connection may hold this much, so big bodies cannot crowd out ordinary ones.
const FREE: usize = 64 << 10;
const DEADLINE: Duration = Duration::from_secs(20);

/// The bytes that bodies may hold together, beyond their free share.
pub struct Room(Semaphore);

impl Default for Room {
    fn default() -> Self {
        Self(Semaphore::new(2 * MAX_BODY))
    }
}

impl Room {
    /// Room is taken as bytes arrive, so announcing a big body and sending nothing takes none.
    pub async fn read(&self, mut incoming: Incoming) -> Result<(Vec<u8>, Vec<SemaphorePermit<'_>>), Reply> {
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 25 MiB".to_owned());
        let busy = || (StatusCode::TOO_MANY_REQUESTS, "too many large requests at once; deliver it again".to_owned());
        if incoming.size_hint().lower() > MAX_BODY as u64 {
            return Err(too_large());
        }
        let read = async {
            let (mut bytes, mut taken) = (Vec::new(), Vec::new());
            while let Some(frame) = incoming.frame().await {
                let data =
                    frame.map_err(|_| super::bad_request("the body was cut short"))?.into_data().unwrap_or_default();
                let needed = bytes.len() + data.len();
                if needed > MAX_BODY {
                    return Err(too_large());
                }
                if needed > bytes.capacity() {
                    let capacity = (needed * 2).min(MAX_BODY);
                    let more = capacity.saturating_sub(bytes.capacity().max(FREE));
                    taken.push(self.0.try_acquire_many(more.try_into().unwrap_or(u32::MAX)).map_err(|_| busy())?);
                    bytes.reserve_exact(capacity - bytes.len());
                }
                bytes.extend_from_slice(&data);
            }
            Ok((bytes, taken))
        };
        let late = |_| Err((StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive".to_owned()));
        tokio::time::timeout(DEADLINE, read).await.unwrap_or_else(late)
    }
}

/// The JSON text, which GitHub, Gitea and Gogs may send as a form field.
pub fn payload<'a>(headers: &HeaderMap, body: &'a [u8]) -> Cow<'a, [u8]> {
    let is_form = super::provider::header(headers, "content-type").starts_with("application/x-www-form-urlencoded");
    let field = is_form.then(|| url::form_urlencoded::parse(body).find(|(name, _)| name == "payload")).flatten();
    field.map_or(Cow::Borrowed(body), |(_, text)| Cow::Owned(text.into_owned().into_bytes()))
}
