//! What a push webhook says, whichever host sent it.

use http::HeaderMap;

use super::payload::{MAX_ITEMS, MovedRef, Payload};
use super::provider::{Provider, names_other_event};
use crate::git::Reference;
use crate::net::Url;

const UNKNOWN_SENDER: &str = "this is no webhook of GitHub, GitLab, Gitea, Forgejo, Gogs, Bitbucket or Azure DevOps";

#[derive(Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The identities of the repository's URLs.
    identities: Vec<String>,
    /// `/project/slug`, for a Bitbucket Server that sends no URL.
    path_end: Option<String>,
    pub refs: Vec<MovedRef>,
    /// More refs may have moved than are listed.
    is_partial: bool,
}

impl Delivery {
    /// Returns `None` for a ping, or any other event that moves no ref.
    pub fn read(provider: Provider, headers: &HeaderMap, json: &[u8]) -> Result<Option<Self>, String> {
        if names_other_event(headers) {
            return Ok(None);
        }
        let payload: Payload = serde_json::from_slice(json).map_err(|error| describe_bad_json(provider, &error))?;
        if provider == Provider::Azure {
            let event = payload.event_type.as_deref().ok_or(UNKNOWN_SENDER)?;
            if event != "git.push" {
                return Ok(None);
            }
        }
        let delivery = Self::of(provider, &payload);
        let names_repository = !delivery.identities.is_empty() || delivery.path_end.is_some();
        let names_refs = !delivery.refs.is_empty() || delivery.is_partial;
        if !names_repository || !names_refs {
            let remedy = if provider == Provider::Azure { "; set \"Resource details to send\" to All" } else { "" };
            return Err(format!("the payload names no repository URL, or no ref{remedy}"));
        }
        Ok(Some(delivery))
    }

    fn of(provider: Provider, payload: &Payload) -> Self {
        let urls = payload.urls().filter_map(|url| Url::parse(url).ok());
        let identities: Vec<_> = urls.map(|url| url.identity()).collect();
        let goes_by_path = provider == Provider::BitbucketServer && identities.is_empty();
        let path_end = if goes_by_path { payload.path_end() } else { None };
        let refs = payload.moved_refs();
        let is_partial = payload.ref_limit_exceeded || refs.len() >= MAX_ITEMS;
        Self { identities, path_end, refs, is_partial }
    }

    pub fn names(&self, url: &Url) -> bool {
        let identity = url.identity();
        self.identities.contains(&identity) || self.path_end.as_ref().is_some_and(|end| identity.ends_with(end))
    }

    pub fn may_move(&self, reference: &Reference) -> bool {
        self.is_partial || self.refs.iter().any(|moved| reference.follows(&moved.name))
    }

    pub fn new_ids_of(&self, reference: &Reference) -> impl Iterator<Item = &str> {
        let followed = self.refs.iter().filter(move |moved| reference.follows(&moved.name));
        followed.filter_map(|moved| moved.new_id.as_deref())
    }
}

fn describe_bad_json(provider: Provider, error: &serde_json::Error) -> String {
    // A request with no known header is taken for Azure's, and may be anything.
    if provider == Provider::Azure {
        return UNKNOWN_SENDER.to_owned();
    }
    format!("the body is not the JSON of a push (line {}, column {})", error.line(), error.column())
}
