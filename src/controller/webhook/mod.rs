//! Takes push webhooks. A request is only a hint to poll; nothing in it is believed.

mod body;
mod delivery;
mod payload;
mod provider;
mod signature;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::json;
use tokio::net::TcpListener;

use self::body::{MemoryBudget, json_in};
use self::delivery::Delivery;
use self::provider::Provider;
use self::signature::{SignedRequest, requirement};
use super::shared::poller::Poller;
use super::shared::settings::Settings;
use crate::api::GitRepo;
use crate::api::names::POLL_ANNOTATION;
use crate::git::Reference;
use crate::manifest::{SecretData, secret_data};
use crate::net::Url;
use crate::net::server::{self, Reply};
use crate::runtime::{Cache, Key, describe, ignore_not_found, metrics};

const MAX_ANNOUNCED_IDS: usize = 10;

pub fn serve(
    listener: TcpListener,
    repos: Cache<GitRepo>,
    poller: Arc<OnceLock<Arc<Poller>>>,
    settings: &Settings,
) -> impl Future<Output = ()> + use<> {
    let global_secret = Key::new(&settings.process.system_namespace, &settings.webhook_secret);
    let receiver = Arc::new(Receiver { repos, poller, global_secret, budget: MemoryBudget::default() });
    server::serve(listener, move |request| receiver.clone().answer(request))
}

struct Receiver {
    repos: Cache<GitRepo>,
    /// The poller is set while this replica leads.
    poller: Arc<OnceLock<Arc<Poller>>>,
    global_secret: Key,
    budget: MemoryBudget,
}

impl Receiver {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let (status, text) = match self.handle(request).await {
            Ok(text) => (StatusCode::OK, text),
            Err(refusal) => refusal,
        };
        metrics::webhook_answered(result_label(status));
        (status, format!("{text}\n"))
    }

    /// Returns what was done, or the reply that refuses the request.
    async fn handle(&self, request: Request<Incoming>) -> Result<String, Reply> {
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "only POST is taken".into()));
        }
        let (head, incoming) = request.into_parts();
        let headers = &head.headers;
        let body = self.budget.read(incoming).await?;
        let json = json_in(headers, &body.bytes);
        let provider = Provider::of(headers);
        let delivery = Delivery::read(provider, headers, &json).map_err(|why| (StatusCode::BAD_REQUEST, why))?;
        let Some(delivery) = delivery else { return Ok("this event changes no ref, so nothing was done".into()) };

        let signed = SignedRequest { provider, headers, body: &body.bytes, json: &json };
        let mut repos = self.verified_repos(&delivery, &signed).await?;
        repos.retain(|repo| delivery.may_move(&Reference::of(&repo.spec.source())));
        for repo in &repos {
            self.request_poll(repo, &delivery).await.map_err(|error| unavailable(&error))?;
        }
        Ok(format!("matched {} GitRepos", repos.len()))
    }

    /// Returns the GitRepos of this repository that the request proves itself to.
    /// Without a proof the answer is the same whether or not any exist.
    async fn verified_repos(
        &self,
        delivery: &Delivery,
        request: &SignedRequest<'_>,
    ) -> Result<Vec<Arc<GitRepo>>, Reply> {
        let mut repos = self.repos.all();
        repos.retain(|repo| Url::parse(&repo.spec.repo).is_ok_and(|url| delivery.names(&url)));
        let mut secrets: Vec<_> = repos.iter().map(|repo| self.secret_of(repo)).collect();
        if secrets.is_empty() {
            secrets.push(self.global_secret.clone());
        }
        let mut fits_secret = HashMap::new();
        for key in &secrets {
            if !fits_secret.contains_key(key) {
                let secret = self.read_secret(key).await.map_err(|error| unavailable(&error))?;
                fits_secret.insert(key, request.verify(&secret));
            }
        }
        if !fits_secret.values().any(|fits| *fits) {
            return Err(unverified(request.provider));
        }
        repos.retain(|repo| fits_secret[&self.secret_of(repo)]);
        Ok(repos)
    }

    fn secret_of(&self, repo: &GitRepo) -> Key {
        let own = &repo.spec.webhook_secret;
        if own.is_empty() { self.global_secret.clone() } else { Key::of(repo).sibling(own) }
    }

    async fn read_secret(&self, key: &Key) -> kube::Result<SecretData> {
        let api = Api::<Secret>::namespaced(self.repos.client().clone(), &key.namespace);
        let secret = api.get_opt(&key.name).await?;
        Ok(secret.map(secret_data).unwrap_or_default())
    }

    /// The leader tells its poller. Any other replica leaves an annotation for the leader.
    async fn request_poll(&self, repo: &GitRepo, delivery: &Delivery) -> kube::Result<()> {
        let key = Key::of(repo);
        let reference = Reference::of(&repo.spec.source());
        let ids: Vec<_> = delivery.new_ids_of(&reference).take(MAX_ANNOUNCED_IDS).collect();
        let announced = ids.join(" ");
        if let Some(poller) = self.poller.get() {
            poller.hint(&key, &announced);
            return Ok(());
        }
        let request = format!("{} {announced}", Timestamp::now());
        let patch = json!({"metadata": {"annotations": {POLL_ANNOTATION: request}}});
        ignore_not_found(self.repos.patch_any(&key, patch).await)?;
        Ok(())
    }
}

fn result_label(status: StatusCode) -> &'static str {
    if status == StatusCode::OK {
        "accepted"
    } else if status == StatusCode::UNAUTHORIZED {
        "unverified"
    } else if status.is_client_error() {
        "malformed"
    } else {
        "failed"
    }
}

fn unverified(provider: Provider) -> Reply {
    let requirement = requirement(provider);
    let why = format!(
        "not verified: {requirement}, in the webhookSecret of a GitRepo of this repository or in the global Secret"
    );
    (StatusCode::UNAUTHORIZED, why)
}

fn unavailable(error: &kube::Error) -> Reply {
    tracing::warn!(error = describe(error), "cannot take a webhook");
    (StatusCode::SERVICE_UNAVAILABLE, "the Kubernetes API did not answer; deliver it again".into())
}
