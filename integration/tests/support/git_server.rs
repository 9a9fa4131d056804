//! `git http-backend` behind an HTTP server that a test can make misbehave. It serves plain files too.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Response, request::Parts};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{NODE, RUNTIME, block_on, run_in, until};

type Answer = Response<Full<Bytes>>;
type Override = Box<dyn Fn(&Parts) -> Option<Answer> + Send>;

#[derive(Default)]
pub struct Knobs {
    /// `user:password`.
    pub login: Option<String>,
    pub only_old_protocol: bool,
    /// Requests from pods get no answer until this is cleared, which keeps their Jobs running.
    pub hold_pods: bool,
    pub hold_all: bool,
    /// Answers in the server's place.
    pub answer: Option<Override>,
    pub log: Vec<Logged>,
}

#[derive(Clone, Debug)]
pub struct Logged {
    pub path: String,
    pub from_pod: bool,
    pub authorization: Option<String>,
    pub body: String,
    pub reply_bytes: usize,
    pub at: std::time::Instant,
}

pub struct GitServer {
    pub url: String,
    knobs: Arc<Mutex<Knobs>>,
    _task: AbortOnDropHandle<()>,
}

pub fn answer(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Answer {
    headers
        .iter()
        .fold(Response::builder().status(status), |reply, (name, value)| reply.header(*name, *value))
        .body(Full::new(body.into()))
        .unwrap()
}

/// Makes `ca.crt`, and `server.crt` with `server.key` for the node's address. Returns the CA's PEM.
pub fn private_ca(directory: &Path) -> String {
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    run_in(directory, &format!("{new} -subj /CN=private-ca -keyout ca.key -out ca.crt"));
    let leaf = format!("-addext subjectAltName=IP:{NODE} -addext basicConstraints=CA:FALSE");
    run_in(
        directory,
        &format!("{new} -CA ca.crt -CAkey ca.key -subj /CN=server {leaf} -keyout server.key -out server.crt"),
    );
    std::fs::read_to_string(directory.join("ca.crt")).unwrap()
}

fn acceptor(directory: &Path) -> tokio_rustls::TlsAcceptor {
    let chain = vec![CertificateDer::from_pem_file(directory.join("server.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(directory.join("server.key")).unwrap();
    Arc::new(
        rustls::ServerConfig::builder_with_provider(crate::net::tls::provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    )
    .into()
}

impl GitServer {
    /// With `tls`, it uses the certificate that `private_ca` made in `root`.
    pub fn start(root: &Path, tls: bool) -> Self {
        Self::on_port(root, tls, 0)
    }

    pub fn on_port(root: &Path, tls: bool, port: u16) -> Self {
        let listener = block_on(tokio::net::TcpListener::bind((NODE, port))).unwrap();
        let url = format!("{}://{}", if tls { "https" } else { "http" }, listener.local_addr().unwrap());
        let (knobs, tls) = (Arc::new(Mutex::new(Knobs::default())), tls.then(|| acceptor(root)));
        let shared = (root.to_owned(), knobs.clone());
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, peer)) = listener.accept().await {
                let (shared, tls, from_pod) =
                    (shared.clone(), tls.clone(), peer.ip().to_string() != NODE && !is_towline_pod(peer.ip()));
                let service = hyper::service::service_fn(move |request| handle(shared.clone(), request, from_pod));
                connections.spawn(async move {
                    let http = hyper::server::conn::http1::Builder::new();
                    match tls {
                        Some(tls) => {
                            http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
                        }
                        None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
                    }
                });
            }
        });
        Self { url, knobs, _task: AbortOnDropHandle::new(task) }
    }

    pub fn knobs(&self) -> MutexGuard<'_, Knobs> {
        self.knobs.lock()
    }

    /// Answers every request with this status, or with `None` works again.
    pub fn fail(&self, status: Option<u16>) {
        self.knobs().answer = status.map(|status| Box::new(move |_: &Parts| Some(answer(status, &[], ""))) as Override);
    }

    fn count(&self, from_pod: bool) -> usize {
        self.knobs()
            .log
            .iter()
            .filter(|request| request.from_pod == from_pod && request.path.contains("/info/refs"))
            .count()
    }

    pub fn polls(&self) -> usize {
        self.count(false)
    }

    pub fn clones(&self) -> usize {
        self.count(true)
    }

    /// Lets the system run for this many more polls: the way to show that something does not happen.
    #[track_caller]
    pub fn await_polls(&self, more: usize) {
        let before = self.polls();
        until("more polls", || self.polls() >= before + more);
    }
}

/// The installed controller's polls come from a pod too, but only Jobs' pods are meant by `from_pod`.
fn is_towline_pod(address: std::net::IpAddr) -> bool {
    super::CONTROLLER_ADDRESSES.contains(&address.to_string())
}

async fn handle(
    (root, knobs): (PathBuf, Arc<Mutex<Knobs>>),
    request: Request<Incoming>,
    from_pod: bool,
) -> Result<Answer, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(http_body_util::Collected::to_bytes).unwrap_or_default();
    let authorization = head.headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
    let logged = Logged {
        path: head.uri.to_string(),
        from_pod,
        authorization: authorization.clone(),
        body: String::from_utf8_lossy(&body).into(),
        reply_bytes: 0,
        at: std::time::Instant::now(),
    };
    let place = {
        let log = &mut knobs.lock().log;
        log.push(logged);
        log.len() - 1
    };
    while knobs.lock().is_holding(from_pod) {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let (early, is_old) = {
        let knobs = knobs.lock();
        let is_refused = knobs
            .login
            .as_ref()
            .is_some_and(|login| authorization != Some(format!("Basic {}", BASE64_STANDARD.encode(login))));
        let refusal = is_refused.then(|| answer(401, &[("www-authenticate", "Basic realm=\"test\"")], ""));
        (knobs.answer.as_ref().and_then(|answer| answer(&head)).or(refusal), knobs.only_old_protocol)
    };
    let reply = match (early, std::fs::read(root.join(&head.uri.path()[1..]))) {
        (Some(reply), _) => reply,
        (None, Ok(file)) => answer(200, &[], file),
        (None, Err(_)) => backend(&root, &head, &body, is_old).await,
    };
    knobs.lock().log[place].reply_bytes = hyper::body::Body::size_hint(reply.body()).lower().try_into().unwrap();
    Ok(reply)
}

impl Knobs {
    fn is_holding(&self, from_pod: bool) -> bool {
        self.hold_all || (self.hold_pods && from_pod)
    }
}

async fn backend(root: &Path, head: &Parts, body: &[u8], is_old: bool) -> Answer {
    let header = |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut command = tokio::process::Command::new("git");
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    command.envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", head.method.as_str()),
        ("PATH_INFO", head.uri.path()),
        ("QUERY_STRING", head.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("GIT_PROTOCOL", if is_old { "" } else { header("git-protocol") }),
    ]);
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(body).await;
    let output = child.wait_with_output().await.unwrap().stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let headers: Vec<_> =
        std::str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": ")).collect();
    let status =
        headers.iter().find(|(name, _)| *name == "Status").map_or(200, |(_, status)| status[..3].parse().unwrap());
    answer(status, &headers, output[end + 4..].to_vec())
}
