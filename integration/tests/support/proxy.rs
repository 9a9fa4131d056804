//! A proxy before the real API server that can fail, delay or race a chosen request.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{Kube, RUNTIME, block_on, scratch_file};

type Body = UnsyncBoxBody<Bytes, kube::Error>;

#[derive(Clone)]
pub enum Fault {
    /// Answers 500 without asking the server.
    Fail,
    /// Passes the request on, and answers 500 all the same.
    LoseReply,
    Hang,
    /// Runs first, so the request meets whatever this changes.
    Before(Arc<dyn Fn() + Send + Sync>),
}

struct Rule {
    method: &'static str,
    path: String,
    times: usize,
    fault: Fault,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub path: String,
    pub body: Value,
    pub status: u16,
}

#[derive(Default)]
struct State {
    rules: Vec<Rule>,
    /// Watches whose path holds this deliver nothing for now.
    held: Option<String>,
    calls: Vec<Call>,
}

pub struct Proxy {
    pub kubeconfig: PathBuf,
    state: Arc<Mutex<State>>,
    _task: AbortOnDropHandle<()>,
}

pub struct Gate {
    arrival: Receiver<()>,
    _shut: Sender<()>,
}

impl Gate {
    #[track_caller]
    pub fn await_request(&self) {
        self.arrival.recv_timeout(super::patience()).expect("the request comes");
    }
}

impl Proxy {
    /// Requests go on with the credentials of `upstream`.
    pub fn start(upstream: &Kube) -> Self {
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = json!({
            "current-context": "proxy", "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        let state = Arc::new(Mutex::new(State::default()));
        let shared = (upstream.client.clone(), state.clone());
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let shared = shared.clone();
                let service = hyper::service::service_fn(move |request| forward(shared.clone(), request));
                let _ = stream.set_nodelay(true);
                connections.spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(hyper_util::rt::TokioIo::new(stream), service),
                );
            }
        });
        Self { kubeconfig: scratch_file(&config.to_string()), state, _task: AbortOnDropHandle::new(task) }
    }

    /// For the next `times` requests with this method whose path holds `path`.
    pub fn inject(&self, method: &'static str, path: &str, times: usize, fault: Fault) {
        self.state.lock().rules.push(Rule { method, path: path.to_owned(), times, fault });
    }

    pub fn race(&self, method: &'static str, path: &str, first: impl Fn() + Send + Sync + 'static) {
        self.inject(method, path, 1, Fault::Before(Arc::new(first)));
    }

    /// Holds the next such request until the gate is dropped.
    pub fn gate(&self, method: &'static str, path: &str) -> Gate {
        let (arrive, arrival) = channel();
        let (shut, opening) = channel::<()>();
        let opening = Mutex::new(opening);
        self.race(method, path, move || {
            let _ = (arrive.send(()), opening.lock().recv());
        });
        Gate { arrival, _shut: shut }
    }

    pub fn hold_watches(&self, path: Option<&str>) {
        self.state.lock().held = path.map(str::to_owned);
    }

    /// Ends every fault.
    pub fn heal(&self) {
        self.state.lock().rules.clear();
        self.hold_watches(None);
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.lock().calls)
    }

    /// The same, but only writes, and none to Leases.
    pub fn take_writes(&self) -> Vec<Call> {
        self.take_calls().into_iter().filter(|call| call.method != "GET" && !call.path.contains("/leases")).collect()
    }
}

fn server_error() -> Response<Body> {
    let status =
        json!({"kind": "Status", "status": "Failure", "code": 500, "reason": "InternalError", "message": "injected"});
    Response::builder()
        .status(500)
        .body(Full::new(Bytes::from(status.to_string())).map_err(|never| match never {}).boxed_unsync())
        .unwrap()
}

async fn forward(
    (client, state): (kube::Client, Arc<Mutex<State>>),
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await.map(http_body_util::Collected::to_bytes).unwrap_or_default();
    let (method, path) = (head.method.to_string(), head.uri.to_string());
    head.headers.remove("host");
    let fault = state
        .lock()
        .rules
        .iter_mut()
        .find(|rule| rule.times > 0 && rule.method == method && path.contains(&rule.path))
        .map(|rule| {
            rule.times -= 1;
            rule.fault.clone()
        });
    match fault.clone() {
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Before(first)) => tokio::task::spawn_blocking(move || first()).await.unwrap(),
        _ => {}
    }
    let reply = match fault {
        Some(Fault::Fail) => None,
        _ => client
            .send(Request::from_parts(head, body.to_vec().into()))
            .await
            .ok()
            .filter(|_| !matches!(fault, Some(Fault::LoseReply))),
    };
    let status = reply.as_ref().map_or(500, |reply| reply.status().as_u16());
    state.lock().calls.push(Call {
        method,
        path: path.clone(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        status,
    });
    let gate = move |frame| {
        let (state, path) = (state.clone(), path.clone());
        async move {
            while path.contains("watch=true") && state.lock().held.as_ref().is_some_and(|held| path.contains(held)) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            frame
        }
    };
    Ok(reply.map_or_else(server_error, |reply| {
        reply.map(|body| StreamBody::new(BodyStream::new(body).then(gate)).boxed_unsync())
    }))
}
