//! Real API servers as downstream clusters, and a line to them that can be cut.

use std::process::Command;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{Daemon, Kube, NODE, RUNTIME, Value, block_on, eventually, free_port, scratch_file};

/// It has storage of its own, and no controllers or pods.
pub struct Downstream {
    pub kube: Kube,
    pub port: u16,
    _daemon: Daemon,
}

/// The admin's kubeconfig, for another port.
pub fn kubeconfig_for(port: u16) -> String {
    let kubeconfig = std::fs::read_to_string(Kube::admin("").kubeconfig).unwrap();
    kubeconfig.replace(":6443", &format!(":{port}"))
}

impl Downstream {
    pub fn start(namespace: &str) -> Self {
        let port = free_port();
        let mut command = Command::new("integration/cluster");
        command.args(["api-server", &port.to_string()]);
        let daemon = Daemon::serving(&mut command, port);
        let kube = Kube::new(scratch_file(&kubeconfig_for(port)), namespace);
        eventually(|| kube.send("GET", "namespaces/kube-system", &Value::Null).map_err(|error| error.to_string()));
        Self { kube, port, _daemon: daemon }
    }
}

/// A TCP relay from `port` to another port of the node.
pub struct Line {
    pub port: u16,
    target: u16,
    relay: Option<AbortOnDropHandle<()>>,
}

impl Line {
    pub fn to(target: u16) -> Self {
        let mut line = Self { port: free_port(), target, relay: None };
        line.mend();
        line
    }

    /// Ends every connection, and refuses new ones.
    pub fn cut(&mut self) {
        let Some(relay) = self.relay.take() else { return };
        relay.abort();
        assert!(block_on(relay).is_err());
    }

    pub fn mend(&mut self) {
        if self.relay.is_some() {
            return;
        }
        let listener = block_on(TcpListener::bind((NODE, self.port))).unwrap();
        let task = RUNTIME.spawn(relay(listener, self.target));
        self.relay = Some(AbortOnDropHandle::new(task));
    }
}

async fn relay(listener: TcpListener, target: u16) {
    let mut connections = JoinSet::new();
    while let Ok((mut near, _)) = listener.accept().await {
        connections.spawn(async move {
            let mut far = TcpStream::connect((NODE, target)).await?;
            tokio::io::copy_bidirectional(&mut near, &mut far).await
        });
    }
}
