//! `git http-backend` behind an HTTP server that a test can make misbehave. It serves plain files too.

use std::convert::Infallible;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::{BodyExt, Collected, Full};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{CONTROLLER_ADDRESSES, NODE, RUNTIME, acceptor, block_on, until};

type Answer = Response<Full<Bytes>>;
type Override = Box<dyn Fn(&Parts) -> Option<Answer> + Send>;

/// What a test can change about a running server, and the requests that the server has had.
#[derive(Default)]
pub struct Knobs {
    /// The login that the server wants, as `user:password`.
    pub login: Option<String>,
    pub only_old_protocol: bool,
    /// A request for what has changed since some commit fails.
    pub refuses_comparisons: bool,
    /// Requests from pods get no answer until this is cleared, which keeps their Jobs running.
    pub hold_pods: bool,
    pub hold_all: bool,
    /// If this returns an answer, it is sent in place of the server's.
    pub answer: Option<Override>,
    pub log: Vec<Logged>,
}

impl Knobs {
    fn is_holding(&self, from_pod: bool) -> bool {
        self.hold_all || (self.hold_pods && from_pod)
    }

    /// Returns the test's own answer, or else the refusal of a wrong login.
    fn early_answer(&self, head: &Parts) -> Option<Answer> {
        if let Some(reply) = self.answer.as_ref().and_then(|answer| answer(head)) {
            return Some(reply);
        }
        let login = self.login.as_ref()?;
        let wanted = format!("Basic {}", BASE64_STANDARD.encode(login));
        if header(head, "authorization") == Some(wanted.as_str()) {
            return None;
        }
        Some(answer(401, &[("www-authenticate", "Basic realm=\"test\"")], ""))
    }

    /// Returns the request's position in the log.
    fn record(&mut self, request: Logged) -> usize {
        self.log.push(request);
        self.log.len() - 1
    }
}

#[derive(Clone, Debug)]
pub struct Logged {
    pub path: String,
    pub from_pod: bool,
    pub authorization: Option<String>,
    pub body: String,
    pub reply_bytes: usize,
    pub at: Instant,
}

pub struct GitServer {
    pub url: String,
    knobs: Arc<Mutex<Knobs>>,
    _task: AbortOnDropHandle<()>,
}

pub fn answer(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Answer {
    let mut reply = Response::builder().status(status);
    for (name, value) in headers {
        reply = reply.header(*name, *value);
    }
    reply.body(Full::new(body.into())).unwrap()
}

impl GitServer {
    pub fn http(root: &Path) -> Self {
        Self::on_port(root, false, 0)
    }

    /// It uses the certificate that `private_ca` made in `root`.
    pub fn https(root: &Path) -> Self {
        Self::on_port(root, true, 0)
    }

    pub fn on_port(root: &Path, uses_tls: bool, port: u16) -> Self {
        let listener = block_on(TcpListener::bind((NODE, port))).unwrap();
        let scheme = if uses_tls { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let knobs = Arc::new(Mutex::new(Knobs::default()));
        let tls = uses_tls.then(|| acceptor(root));
        let handler = Handler { root: root.to_owned(), knobs: knobs.clone(), tls };
        let task = RUNTIME.spawn(handler.listen(listener));
        Self { url, knobs, _task: AbortOnDropHandle::new(task) }
    }

    pub fn knobs(&self) -> MutexGuard<'_, Knobs> {
        self.knobs.lock()
    }

    /// Answers every request with this status, or with `None` works again.
    pub fn fail(&self, status: Option<u16>) {
        let Some(status) = status else {
            self.knobs().answer = None;
            return;
        };
        self.knobs().answer = Some(Box::new(move |_| Some(answer(status, &[], ""))));
    }

    fn count_ref_listings(&self, test: impl Fn(&Logged) -> bool) -> usize {
        self.knobs().log.iter().filter(|request| test(request) && request.path.contains("/info/refs")).count()
    }

    pub fn polls(&self) -> usize {
        self.count_ref_listings(|request| !request.from_pod)
    }

    pub fn clones(&self) -> usize {
        self.count_ref_listings(|request| request.from_pod)
    }

    /// Lets the system run for this many more polls: the way to show that something does not happen.
    #[track_caller]
    pub fn await_polls(&self, more: usize) {
        let before = self.polls();
        until("more polls", || self.polls() >= before + more);
    }
}

/// The installed controller's polls come from a pod too, but only Jobs' pods are meant by `from_pod`.
fn is_job_pod(address: IpAddr) -> bool {
    let address = address.to_string();
    address != NODE && !CONTROLLER_ADDRESSES.contains(&address)
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap())
}

#[derive(Clone)]
struct Handler {
    root: PathBuf,
    knobs: Arc<Mutex<Knobs>>,
    tls: Option<TlsAcceptor>,
}

impl Handler {
    async fn listen(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((stream, peer)) = listener.accept().await {
            let from_pod = is_job_pod(peer.ip());
            connections.spawn(self.clone().serve(stream, from_pod));
        }
    }

    /// Errors are ignored, because clients hang up and distrust certificates on purpose.
    async fn serve(self, stream: TcpStream, from_pod: bool) {
        let tls = self.tls.clone();
        let service = service_fn(move |request| self.clone().handle(request, from_pod));
        let http = http1::Builder::new();
        let Some(tls) = tls else {
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            return;
        };
        if let Ok(stream) = tls.accept(stream).await {
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
        }
    }

    async fn handle(self, request: Request<Incoming>, from_pod: bool) -> Result<Answer, Infallible> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map(Collected::to_bytes).unwrap_or_default();
        let logged = Logged {
            path: head.uri.to_string(),
            from_pod,
            authorization: header(&head, "authorization").map(str::to_owned),
            body: String::from_utf8_lossy(&body).into(),
            reply_bytes: 0,
            at: Instant::now(),
        };
        let position = self.knobs.lock().record(logged);
        while self.knobs.lock().is_holding(from_pod) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let reply = self.reply(&head, &body).await;
        let reply_bytes = reply.body().size_hint().lower();
        self.knobs.lock().log[position].reply_bytes = reply_bytes.try_into().unwrap();
        Ok(reply)
    }

    async fn reply(&self, head: &Parts, body: &[u8]) -> Answer {
        if let Some(reply) = self.knobs.lock().early_answer(head) {
            return reply;
        }
        if self.knobs.lock().refuses_comparisons && String::from_utf8_lossy(body).contains("have ") {
            return answer(500, &[], "");
        }
        if let Ok(file) = std::fs::read(self.root.join(&head.uri.path()[1..])) {
            return answer(200, &[], file);
        }
        self.run_backend(head, body).await
    }

    async fn run_backend(&self, head: &Parts, body: &[u8]) -> Answer {
        let only_old_protocol = self.knobs.lock().only_old_protocol;
        let protocol = if only_old_protocol { None } else { header(head, "git-protocol") };
        let mut command = tokio::process::Command::new("git");
        command.arg("http-backend");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.env("GIT_PROJECT_ROOT", &self.root);
        command.envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", head.method.as_str()),
            ("PATH_INFO", head.uri.path()),
            ("QUERY_STRING", head.uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header(head, "content-type").unwrap_or_default()),
            ("GIT_PROTOCOL", protocol.unwrap_or_default()),
        ]);
        let mut child = command.spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(body).await;
        let output = child.wait_with_output().await.unwrap();
        parse_cgi_output(&output.stdout)
    }
}

fn parse_cgi_output(output: &[u8]) -> Answer {
    let head_end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let head = std::str::from_utf8(&output[..head_end]).unwrap();
    let headers: Vec<_> = head.lines().filter_map(|line| line.split_once(": ")).collect();
    let status = match headers.iter().find(|(name, _)| *name == "Status") {
        Some((_, status)) => status[..3].parse().unwrap(),
        None => 200,
    };
    answer(status, &headers, output[head_end + 4..].to_vec())
}
