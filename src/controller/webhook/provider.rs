//! What the headers of a webhook say: which git host sent it, and about what.

use http::HeaderMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    GitHub,
    GitLab,
    /// This stands for Forgejo and Gogs too.
    Gitea,
    BitbucketCloud,
    BitbucketServer,
    Azure,
}

/// The order matters, because Gitea and its kin send GitHub's headers too.
const PROVIDER_HEADERS: [(&str, Provider); 7] = [
    ("x-forgejo-event", Provider::Gitea),
    ("x-gitea-event", Provider::Gitea),
    ("x-gogs-event", Provider::Gitea),
    ("x-github-event", Provider::GitHub),
    ("x-gitlab-event", Provider::GitLab),
    ("x-hook-uuid", Provider::BitbucketCloud),
    ("x-event-key", Provider::BitbucketServer),
];

const EVENT_HEADERS: [&str; 6] =
    ["x-forgejo-event", "x-gitea-event", "x-gogs-event", "x-github-event", "x-gitlab-event", "x-event-key"];

/// The events that move a ref. Gogs announces tags, and Gitea deleted branches, only by `create` and `delete`.
const REF_EVENTS: [&str; 8] = [
    "push",
    "create",
    "delete",
    "Push Hook",
    "Tag Push Hook",
    "repo:push",
    "repo:refs_changed",
    "mirror:repo_synchronized",
];

impl Provider {
    pub fn of(headers: &HeaderMap) -> Self {
        for (name, provider) in PROVIDER_HEADERS {
            if headers.contains_key(name) {
                return provider;
            }
        }
        // Azure DevOps documents no header, and is told by its body.
        Self::Azure
    }
}

/// Whether the headers name an event that moves no ref, such as a ping.
pub fn names_other_event(headers: &HeaderMap) -> bool {
    let event = EVENT_HEADERS.into_iter().map(|name| header(headers, name)).find(|event| !event.is_empty());
    event.is_some_and(|event| !REF_EVENTS.contains(&event))
}

/// Returns a header's text, which is empty if the header is missing or is no text.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
