//! HTTP for git and for downloads, with redirects that never carry a credential to another host.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode};

use super::tls::{self, Trust};
use super::{Error, Url};
use crate::api::text::root_cause;
use crate::api::{Failure, Limits, MIB, Reason};

/// Some hosts serve the smart protocol only to agents that call themselves git.
const USER_AGENT: &str = concat!("git/2.0 (towline ", env!("CARGO_PKG_VERSION"), ")");
const MAX_REDIRECTS: usize = 5;
const MAX_CLIENTS: usize = 64;
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);
pub const SILENCE: Duration = Duration::from_mins(1);

/// Clients are kept, so that polls reuse their connections.
pub fn client(trust: &Trust) -> Result<Client, Error> {
    static CLIENTS: LazyLock<Mutex<HashMap<Trust, Client>>> = LazyLock::new(Mutex::default);
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(trust) {
        return Ok(client.clone());
    }
    let client = Client::builder()
        .tls_backend_preconfigured(tls::config(trust)?)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(SILENCE)
        .build()?;
    if clients.len() >= MAX_CLIENTS {
        clients.clear();
    }
    clients.insert(trust.clone(), client.clone());
    Ok(client)
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let timed_out = error.is_timeout();
        // The URL may hold a signed query.
        let cause = root_cause(&error.without_url());
        if timed_out {
            Self::new(Reason::Timeout, "the server did not answer in time")
        } else if let Some((_, why)) = cause.split_once("invalid peer certificate: ") {
            let hint = if why.contains("UnknownIssuer") || why.contains("CaUsedAsEndEntity") {
                "; give its CA in caBundle"
            } else {
                ""
            };
            // Some causes print the current time, which would change the message at every poll.
            let why = why.split(": verification time").next().unwrap_or(why);
            Self::new(Reason::CertificateInvalid, format!("the server's TLS certificate is not trusted ({why}){hint}"))
        } else {
            Self::new(Reason::RemoteUnreachable, format!("cannot reach the server: {cause}"))
        }
    }
}

pub fn with_login(request: RequestBuilder, login: Option<&(String, String)>) -> RequestBuilder {
    match login {
        Some((user, password)) => request.basic_auth(user, Some(password)),
        None => request,
    }
}

/// A GET that follows redirects. Also returns the login, if the last host was entitled to it.
pub async fn get<'a>(
    client: &Client,
    address: &str,
    mut login: Option<&'a (String, String)>,
    headers: HeaderMap,
) -> Result<(Response, Option<&'a (String, String)>), Error> {
    let mut current =
        ::url::Url::parse(address).map_err(|error| Failure::permanent(Reason::InvalidURL, error.to_string()))?;
    let first = Url::parse(address)?;
    for _ in 0..=MAX_REDIRECTS {
        let response = with_login(client.get(current.clone()), login).headers(headers.clone()).send().await?;
        let location = response.headers().get(LOCATION).and_then(|value| current.join(value.to_str().ok()?).ok());
        let Some(next) = location.filter(|_| response.status().is_redirection()) else {
            return Ok((accepted(response, login.is_some())?, login));
        };
        if current.scheme() == "https" && next.scheme() != "https" {
            return Err(Error::protocol("the server redirects from HTTPS to plain HTTP"));
        }
        login = login.filter(|_| Url::parse(next.as_str()).is_ok_and(|next| first.shares_credentials_with(&next)));
        current = next;
    }
    Err(Error::protocol("the server redirects too often"))
}

pub fn accepted(response: Response, logged_in: bool) -> Result<Response, Error> {
    let status = response.status();
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
    let (reason, what) = match status {
        StatusCode::OK | StatusCode::CREATED => return Ok(response),
        _ if status == StatusCode::TOO_MANY_REQUESTS || retry_after.is_some() => {
            (Reason::RateLimited, "the server asks for a pause")
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if logged_in => {
            (Reason::AuthenticationFailed, "the server refused the credentials")
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            (Reason::AuthenticationFailed, "the server wants credentials, and there are none for its host")
        }
        StatusCode::NOT_FOUND | StatusCode::GONE => (Reason::RepositoryNotFound, "it does not exist, or is private"),
        _ => (Reason::RemoteUnreachable, "the server answered with an error"),
    };
    Err(Error { retry_after, ..Error::new(reason, format!("{what} (HTTP {})", status.as_u16())) })
}

fn retry_after(value: &str) -> Option<Duration> {
    let until = || {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        time.duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    value.trim().parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(MAX_RETRY_AFTER))
}

/// Downloads a file into memory.
pub async fn download(
    address: &str,
    login: Option<&(String, String)>,
    trust: &Trust,
    limits: &Limits,
) -> Result<Vec<u8>, Failure> {
    let (mut response, _) = get(&client(trust)?, address, login, HeaderMap::new()).await?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Error::from)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > limits.rendered_mib * MIB {
            return Err(Limits::exceeded("the download's size", "renderedMiB", limits.rendered_mib));
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_takes_seconds_or_a_date_and_is_capped() {
        assert_eq!(retry_after("120"), Some(Duration::from_mins(2)));
        assert_eq!(retry_after("Fri, 31 Dec 2100 23:59:59 GMT"), Some(MAX_RETRY_AFTER));
        assert_eq!(retry_after("soon"), None);
    }
}
