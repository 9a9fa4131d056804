//! TCP connections for SSH and git://, through the HTTP proxy if the environment names one.

use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Error, Url};
use crate::api::Reason;

const MAX_PROXY_REPLY: usize = 8192;

pub async fn connect(url: &Url) -> Result<TcpStream, Error> {
    let authority = url.authority();
    let proxy = format!("https://{authority}").parse().ok().and_then(|uri| Matcher::from_env().intercept(&uri));
    let Some(proxy) = proxy else { return open(url.bare_host(), url.port, "the server").await };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(Error::new(
            Reason::RemoteUnreachable,
            "SSH goes only through an http:// proxy; list this host in NO_PROXY",
        ));
    }
    let host = proxy.uri().host().unwrap_or_default().trim_matches(['[', ']']);
    let mut stream = open(host, proxy.uri().port_u16().unwrap_or(80), "the proxy").await?;
    let login = proxy
        .basic_auth()
        .and_then(|value| value.to_str().ok())
        .map(|value| format!("Proxy-Authorization: {value}\r\n"));
    let request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{}\r\n", login.unwrap_or_default());
    stream.write_all(request.as_bytes()).await?;
    // A byte at a time, because the server's greeting follows at once and must stay in the stream.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_PROXY_REPLY {
        reply.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&reply).split_whitespace().nth(1) {
        Some("200") => Ok(stream),
        code => Err(Error::new(
            Reason::RemoteUnreachable,
            format!("the proxy refused to connect (HTTP {})", code.unwrap_or("?")),
        )),
    }
}

async fn open(host: &str, port: u16, what: &str) -> Result<TcpStream, Error> {
    let stream = TcpStream::connect((host, port)).await;
    let stream =
        stream.map_err(|error| Error::new(Reason::RemoteUnreachable, format!("cannot reach {what}: {error}")))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
