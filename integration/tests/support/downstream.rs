//! Real API servers as downstream clusters, and a line to them that can be cut.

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
    std::fs::read_to_string(Kube::admin("").kubeconfig).unwrap().replace(":6443", &format!(":{port}"))
}

impl Downstream {
    pub fn start(namespace: &str) -> Self {
        let port = free_port();
        let daemon = Daemon::serving(
            std::process::Command::new("integration/cluster").args(["api-server", &port.to_string()]),
            port,
        );
        let kube = Kube::new(scratch_file(&kubeconfig_for(port)), namespace);
        eventually(|| kube.send("GET", "namespaces/kube-system", &Value::Null).map_err(|error| error.to_string()));
        Self { kube, port, _daemon: daemon }
    }
}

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
        let relay = self.relay.take().unwrap();
        relay.abort();
        assert!(block_on(relay).is_err());
    }

    pub fn mend(&mut self) {
        let (listener, target) = (block_on(TcpListener::bind((NODE, self.port))).unwrap(), self.target);
        self.relay = Some(AbortOnDropHandle::new(RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                connections.spawn(async move {
                    tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect((NODE, target)).await?).await
                });
            }
        })));
    }
}
