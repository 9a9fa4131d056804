//! An agent's connection to its hub.
//!
//! It works with a token that lasts an hour and is never stored. A second token, which can only ask
//! for tokens, is kept in a Secret and renewed along with it; that one lasts `offlineDays`.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::heartbeat::beat;
use crate::api::names::{AGENT_ACCOUNT, RENEWAL_ACCOUNT};
use crate::manifest::{SecretData, secret_data, secret_text, text_at};
use crate::runtime::{Key, describe, http_status, retry};

const WORKING_SECONDS: u64 = 3600;
const RENEW_EVERY: Duration = Duration::from_mins(20);
const DEADLINE: Duration = Duration::from_secs(20);
const KEY: &str = "token";

pub struct Link {
    /// The hub namespace.
    pub namespace: String,
    /// What the chart was given.
    settings: SecretData,
    /// The chart's Secret, in this cluster.
    secret: Key,
    secrets: Api<Secret>,
    /// kube reads the working token from here, once a minute.
    token_file: tempfile::NamedTempFile,
    client: Option<Client>,
    renewed: Instant,
}

impl Link {
    /// Returns once the hub has let the agent in.
    pub async fn open(local: Client, namespace: &str, name: &str) -> anyhow::Result<Self> {
        let secrets = Api::<Secret>::namespaced(local, namespace);
        let settings = secret_data(secrets.get(name).await.with_context(|| format!("cannot read the Secret {name}"))?);
        let (secret, token_file) = (Key::new(namespace, name), tempfile::NamedTempFile::new()?);
        let namespace = secret_text(&settings, "namespace");
        let mut link = Self { namespace, settings, secret, secrets, token_file, client: None, renewed: Instant::now() };
        for failures in 1.. {
            let Err(error) = link.renew().await else { break };
            tracing::warn!("cannot log in to the hub: {error:#}");
            tokio::time::sleep(retry::WATCH.delay(failures, fastrand::u64(..))).await;
        }
        let mut config = link.config()?;
        config.auth_info.token_file = Some(link.token_file.path().to_string_lossy().into_owned());
        link.client = Some(Client::try_from(config)?);
        Ok(link)
    }

    pub fn client(&self) -> Client {
        self.client.clone().expect("an open link has a client")
    }

    fn config(&self) -> anyhow::Result<Config> {
        use rustls::pki_types::pem::PemObject;
        let mut config = Config::new(secret_text(&self.settings, "server").parse().context("hub.server is no URL")?);
        let pem = secret_text(&self.settings, "ca.crt");
        let roots: Vec<_> = rustls::pki_types::CertificateDer::pem_slice_iter(pem.as_bytes())
            .flatten()
            .map(|der| der.to_vec())
            .collect();
        config.root_cert = Some(roots).filter(|roots| !roots.is_empty());
        config.proxy_url = Some(secret_text(&self.settings, "proxy"))
            .filter(|url| !url.is_empty())
            .map(|url| url.parse())
            .transpose()?;
        // Longer than a watch lasts: a line that is cut without a word must not stay open for ever.
        config.read_timeout = Some(Duration::from_mins(6));
        Ok(config)
    }

    async fn request_token(&self, with: &str, account: &str, seconds: u64) -> anyhow::Result<kube::Result<String>> {
        let mut config = self.config()?;
        config.auth_info.token = Some(with.to_owned().into());
        let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", self.namespace);
        let body = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": seconds}});
        let request =
            http::Request::post(path).header("content-type", "application/json").body(body.to_string().into_bytes())?;
        let reply = tokio::time::timeout(DEADLINE, Client::try_from(config)?.request::<Value>(request))
            .await
            .context("it does not answer")?;
        Ok(reply.map(|reply| text_at(&reply, "/status/token").to_owned()))
    }

    /// Tries the stored token, and then the one that the chart was installed with.
    async fn renew(&mut self) -> anyhow::Result<()> {
        let store = format!("{}-credential", self.secret.name);
        let stored = self.secrets.get_opt(&store).await?.map(secret_data).unwrap_or_default();
        let days: u64 = secret_text(&self.settings, "offlineDays").parse().context("hub.offlineDays is no number")?;
        for token in
            [&stored, &self.settings].map(|data| secret_text(data, KEY)).iter().filter(|token| !token.is_empty())
        {
            let renewal = match self.request_token(token, RENEWAL_ACCOUNT, days * 86_400).await? {
                Err(error) if matches!(http_status(&error), 401 | 403) => continue,
                other => other.map_err(|error| anyhow::anyhow!(describe(&error)))?,
            };
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": store}, "stringData": {KEY: renewal}});
            self.secrets.patch(&store, &PatchParams::apply("towline-agent").force(), &Patch::Apply(secret)).await?;
            std::fs::write(
                self.token_file.path(),
                self.request_token(&renewal, AGENT_ACCOUNT, WORKING_SECONDS).await??,
            )?;
            self.renewed = Instant::now();
            return Ok(());
        }
        let cluster = secret_text(&self.settings, "cluster");
        anyhow::bail!(
            "the credential has expired or its Cluster was deleted; run the command that `towline cluster add {cluster}` prints"
        )
    }

    /// Sends heartbeats and renews the tokens, for ever. Without the hub, nothing on this cluster changes.
    pub async fn keep_up(mut self, every: u16) {
        let cluster = Key::new(&self.namespace, &secret_text(&self.settings, "cluster"));
        loop {
            let beaten = beat(&self.client(), &cluster, every, None).await;
            if let Err(error) = &beaten {
                tracing::warn!(error = describe(error), "cannot reach the hub");
            }
            if (self.renewed.elapsed() > RENEW_EVERY || beaten.is_err_and(|error| http_status(&error) == 401))
                && let Err(error) = self.renew().await
            {
                tracing::warn!("cannot renew the credential: {error:#}");
            }
            tokio::time::sleep(Duration::from_secs(every.into())).await;
        }
    }
}
