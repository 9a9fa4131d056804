//! One cluster that the agent deploys to.

use kube::{Client, Config};
use tokio::sync::OnceCell;

use super::ownership_locks::OwnershipLocks;
use super::watches::SharedWatches;
use crate::api::Failure;
use crate::manifest::text_at;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};
use crate::runtime::{Queue, TurnLimits, Turns, http_status};

const PASSES_AT_ONCE: usize = 8;

/// What a connection by kubeconfig was made from. When it changes, the agent connects again.
#[derive(Clone, PartialEq, Eq)]
pub struct Origin {
    pub cluster_uid: String,
    pub secret_version: String,
}

pub struct ClusterHandle {
    pub client: Client,
    /// Helm makes its own connections from this.
    pub config: Config,
    /// Named accounts live here, unless this is the hub's own cluster.
    pub agent_namespace: String,
    /// The cluster that the agent runs in has none.
    pub origin: Option<Origin>,
    pub watches: SharedWatches,
    pub workers: Turns,
    pub ownership: OwnershipLocks,
    digest_key: OnceCell<String>,
}

impl ClusterHandle {
    /// The cluster's watches wake `queue`.
    pub fn new(mut config: Config, agent_namespace: &str, origin: Option<Origin>, queue: Queue) -> kube::Result<Self> {
        // kube would repeat the 503 of a dead aggregated API for minutes. `ObjectClient` repeats only what is throttled.
        config.default_retry = false;
        let client = Client::try_from(config.clone())?;
        Ok(Self {
            watches: SharedWatches::new(client.clone(), queue),
            client,
            config,
            agent_namespace: agent_namespace.to_owned(),
            origin,
            workers: Turns::new(TurnLimits::of_requests(PASSES_AT_ONCE)),
            ownership: OwnershipLocks::default(),
            digest_key: OnceCell::new(),
        })
    }

    /// A client that impersonates nobody.
    pub fn as_agent(&self) -> ObjectClient {
        ObjectClient::new(self.client.clone(), None)
    }

    pub fn cluster_uid(&self) -> &str {
        self.origin.as_ref().map_or("", |origin| &origin.cluster_uid)
    }

    /// A value that stays the same for the cluster's life. Digests of secret things are keyed with it.
    pub async fn digest_key(&self) -> Result<&str, Failure> {
        self.digest_key.get_or_try_init(|| self.read_digest_key()).await.map(String::as_str)
    }

    async fn read_digest_key(&self) -> Result<String, Failure> {
        let address = ObjectAddress::core("Namespace", "", "kube-system");
        match self.as_agent().get(&address).await {
            Ok(namespace) => Ok(text_at(&namespace.unwrap_or_default(), "/metadata/uid").to_owned()),
            Err(error) if http_status(&error) == 403 => Ok(self.cluster_uid().to_owned()),
            Err(error) => Err(about(&address)(error)),
        }
    }
}
