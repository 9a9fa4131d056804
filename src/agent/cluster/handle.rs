//! One cluster that the agent deploys to.

use std::sync::Arc;

use kube::{Client, Config};
use tokio::sync::{Mutex, OnceCell, Semaphore};

use super::watches::SharedWatches;
use crate::api::Failure;
use crate::manifest::text_at;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};
use crate::runtime::{Queue, http_status};

const PASSES_AT_ONCE: usize = 8;

pub struct ClusterHandle {
    pub client: Client,
    /// For Helm, which makes its own connections.
    pub config: Config,
    /// Where named accounts live, unless this is the hub's own cluster.
    pub agent_namespace: String,
    /// Of its Cluster and its Secret, if it is reached by kubeconfig.
    pub cluster_uid: String,
    pub secret_version: String,
    pub watches: SharedWatches,
    pub workers: Arc<Semaphore>,
    /// Held from reading the other inventories until acting on what they said.
    pub claims: Mutex<()>,
    key: OnceCell<String>,
}

impl ClusterHandle {
    pub fn new(config: Config, agent_namespace: &str, cluster_uid: String, queue: Queue) -> kube::Result<Self> {
        let client = Client::try_from(config.clone())?;
        Ok(Self {
            watches: SharedWatches::new(client.clone(), queue),
            client,
            config,
            agent_namespace: agent_namespace.to_owned(),
            cluster_uid,
            secret_version: String::new(),
            workers: Arc::new(Semaphore::new(PASSES_AT_ONCE)),
            claims: Mutex::new(()),
            key: OnceCell::new(),
        })
    }

    /// A value that stays the same for the cluster's life, to key digests of secret things with.
    pub async fn key(&self) -> Result<&str, Failure> {
        let read = || async {
            let place = ObjectAddress::core("Namespace", "", "kube-system");
            match ObjectClient::new(self.client.clone(), None).get(&place).await {
                Err(error) if http_status(&error) == 403 => Ok(self.cluster_uid.clone()),
                other => Ok(text_at(&other.map_err(about(&place))?.unwrap_or_default(), "/metadata/uid").to_owned()),
            }
        };
        self.key.get_or_try_init(read).await.map(String::as_str)
    }
}
