//! Takes push webhooks. A request is only a hint to poll; nothing in it is believed.

mod body;
mod provider;
mod signature;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, Method, Request, StatusCode};
use hyper::body::Incoming;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::json;
use tokio::net::TcpListener;

use self::provider::{Delivery, Provider};
use super::Settings;
use super::shared::poller::Poller;
use crate::api::GitRepo;
use crate::api::names::POLL_ANNOTATION;
use crate::git::Reference;
use crate::manifest::SecretData;
use crate::net::Url;
use crate::net::server::{self, Reply};
use crate::runtime::{Cache, Key, describe, ignore_not_found, metrics};

struct Receiver {
    repos: Cache<GitRepo>,
    /// Set while this replica leads.
    poller: Arc<OnceLock<Arc<Poller>>>,
    global_secret: Key,
    room: body::Room,
}

pub fn serve(
    listener: TcpListener,
    repos: Cache<GitRepo>,
    poller: Arc<OnceLock<Arc<Poller>>>,
    settings: &Settings,
) -> impl Future<Output = ()> + use<> {
    let global_secret = Key::new(&settings.process.system_namespace, &settings.webhook_secret);
    let receiver = Arc::new(Receiver { repos, poller, global_secret, room: body::Room::default() });
    server::serve(listener, move |request| {
        let receiver = receiver.clone();
        async move {
            let (Ok((status, text)) | Err((status, text))) = receiver.handle(request).await;
            let result = match status {
                StatusCode::OK => "accepted",
                StatusCode::UNAUTHORIZED => "unverified",
                _ if status.is_client_error() => "malformed",
                _ => "failed",
            };
            metrics::webhook_answered(result);
            (status, format!("{text}\n"))
        }
    })
}

fn bad_request(why: impl Into<String>) -> Reply {
    (StatusCode::BAD_REQUEST, why.into())
}

fn unavailable(error: &kube::Error) -> Reply {
    tracing::warn!(error = describe(error), "cannot take a webhook");
    (StatusCode::SERVICE_UNAVAILABLE, "the Kubernetes API did not answer; deliver it again".into())
}

impl Receiver {
    async fn handle(&self, request: Request<Incoming>) -> Result<Reply, Reply> {
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "only POST is taken".into()));
        }
        let (head, incoming) = request.into_parts();
        let (raw, _room) = self.room.read(incoming).await?;
        let payload = body::payload(&head.headers, &raw);
        let provider = Provider::of(&head.headers);
        let Some(delivery) = provider.read(&head.headers, &payload).map_err(bad_request)? else {
            return Ok((StatusCode::OK, "this event changes no ref, so nothing was done".into()));
        };
        let verified = self.verified(provider, &delivery, &head.headers, &raw, &payload).await?;
        let matched: Vec<_> =
            verified.iter().filter(|repo| delivery.may_move(&Reference::of(&repo.spec.source()))).collect();
        for repo in &matched {
            self.hint(repo, &delivery).await.map_err(|error| unavailable(&error))?;
        }
        Ok((StatusCode::OK, format!("matched {} GitRepos", matched.len())))
    }

    /// The GitRepos of this repository that the request proves itself to.
    /// Without a proof the answer is the same whether or not any exist.
    async fn verified(
        &self,
        provider: Provider,
        delivery: &Delivery,
        headers: &HeaderMap,
        raw: &[u8],
        payload: &[u8],
    ) -> Result<Vec<Arc<GitRepo>>, Reply> {
        let is_named = |repo: &GitRepo| Url::parse(&repo.spec.repo).is_ok_and(|url| delivery.names(&url));
        let mut repos = self.repos.all();
        repos.retain(|repo| is_named(repo));
        let secret_of = |repo: &GitRepo| match &repo.spec.webhook_secret {
            own if own.is_empty() => self.global_secret.clone(),
            own => Key::of(repo).sibling(own),
        };
        let mut verdicts = HashMap::new();
        for key in repos.iter().map(|repo| secret_of(repo)).chain(repos.is_empty().then(|| self.global_secret.clone()))
        {
            if let Entry::Vacant(entry) = verdicts.entry(key) {
                let secret = self.secret(entry.key()).await.map_err(|error| unavailable(&error))?;
                entry.insert(signature::verify(provider, &secret, headers, raw, payload));
            }
        }
        if !verdicts.values().any(|verdict| *verdict) {
            let why = format!(
                "not verified: {}, in the webhookSecret of a GitRepo of this repository or in the global Secret",
                signature::needs(provider)
            );
            return Err((StatusCode::UNAUTHORIZED, why));
        }
        repos.retain(|repo| verdicts[&secret_of(repo)]);
        Ok(repos)
    }

    async fn secret(&self, key: &Key) -> kube::Result<SecretData> {
        let secret = Api::<Secret>::namespaced(self.repos.client().clone(), &key.namespace).get_opt(&key.name).await?;
        Ok(secret.map(crate::manifest::secret_data).unwrap_or_default())
    }

    async fn hint(&self, repo: &GitRepo, delivery: &Delivery) -> kube::Result<()> {
        let reference = Reference::of(&repo.spec.source());
        let announced: Vec<_> = delivery
            .refs
            .iter()
            .filter(|(name, _)| reference.follows(name))
            .filter_map(|(_, id)| id.as_deref())
            .take(10)
            .collect();
        if let Some(poller) = self.poller.get() {
            poller.hint(&Key::of(repo), &announced.join(" "));
            return Ok(());
        }
        let request = format!("{} {}", jiff::Timestamp::now(), announced.join(" "));
        ignore_not_found(
            self.repos
                .patch_any(&Key::of(repo), json!({"metadata": {"annotations": {POLL_ANNOTATION: request}}}))
                .await,
        )
        .map(drop)
    }
}
