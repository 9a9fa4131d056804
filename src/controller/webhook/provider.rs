//! What each git host sends on a push.

use http::HeaderMap;
use serde::Deserialize;
use serde::de::{IgnoredAny, SeqAccess, Visitor};

use crate::git::{Reference, is_commit_id};
use crate::net::Url;

/// Items of a list that are read. The body is not yet verified, and must not grow in memory.
const MAX_ITEMS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    GitHub,
    GitLab,
    /// Also Forgejo and Gogs.
    Gitea,
    BitbucketCloud,
    BitbucketServer,
    Azure,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Delivery {
    identities: Vec<String>,
    /// `/project/slug`, for a Bitbucket Server that sends no URL.
    path_end: Option<String>,
    /// Full ref names, each with its new id if that is known.
    pub refs: Vec<(String, Option<String>)>,
    /// More refs may have moved than are listed.
    is_partial: bool,
}

impl Delivery {
    pub fn names(&self, url: &Url) -> bool {
        let identity = url.identity();
        self.identities.contains(&identity) || self.path_end.as_ref().is_some_and(|end| identity.ends_with(end))
    }

    pub fn may_move(&self, reference: &Reference) -> bool {
        self.is_partial || self.refs.iter().any(|(name, _)| reference.follows(name))
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

struct Few<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Few<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Few<T> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while self.0.len() < MAX_ITEMS {
            let Some(item) = items.next_element()? else { return Ok(self) };
            self.0.push(item);
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}

fn items<T>(list: Option<Few<T>>) -> Vec<T> {
    list.map(|few| few.0).unwrap_or_default()
}

/// The parts of all the hosts' payloads that matter. Their names do not clash.
#[derive(Deserialize)]
struct Payload {
    #[serde(rename = "ref")]
    name: Option<String>,
    ref_type: Option<String>,
    after: Option<String>,
    repository: Option<Repository>,
    project: Option<Repository>,
    changes: Option<Few<Change>>,
    push: Option<Changes>,
    #[serde(rename = "eventType")]
    event_type: Option<String>,
    resource: Option<Changes>,
    #[serde(rename = "refLimitExceeded", default)]
    ref_limit_exceeded: bool,
}

#[derive(Deserialize)]
struct Changes {
    #[serde(alias = "refUpdates")]
    changes: Option<Few<Change>>,
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct Change {
    #[serde(alias = "refId")]
    name: Option<String>,
    #[serde(alias = "toHash", alias = "newObjectId")]
    id: Option<String>,
    new: Option<Tip>,
    old: Option<Tip>,
}

#[derive(Deserialize)]
struct Tip {
    #[serde(rename = "type")]
    kind: String,
    name: String,
    target: Option<Target>,
}

#[derive(Deserialize)]
struct Target {
    hash: String,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(alias = "git_http_url", alias = "remoteUrl")]
    clone_url: Option<String>,
    #[serde(alias = "web_url")]
    html_url: Option<String>,
    #[serde(alias = "sshUrl")]
    ssh_url: Option<String>,
    git_ssh_url: Option<String>,
    links: Option<Links>,
    slug: Option<String>,
    project: Option<Project>,
}

#[derive(Deserialize)]
struct Project {
    key: Option<String>,
}

#[derive(Deserialize)]
struct Links {
    html: Option<Link>,
    clone: Option<Few<Link>>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

impl Repository {
    fn path_end(&self) -> Option<String> {
        Some(format!("/{}/{}", self.project.as_ref()?.key.as_ref()?, self.slug.as_ref()?).to_lowercase())
    }

    fn urls(self) -> impl Iterator<Item = String> {
        let links = self.links.into_iter().flat_map(|links| items(links.clone).into_iter().chain(links.html));
        [self.clone_url, self.html_url, self.ssh_url, self.git_ssh_url]
            .into_iter()
            .flatten()
            .chain(links.map(|link| link.href))
    }
}

fn full_name(kind: Option<&str>, name: String) -> String {
    match kind {
        _ if name.starts_with("refs/") => name,
        Some("tag" | "annotated_tag") => format!("refs/tags/{name}"),
        _ => format!("refs/heads/{name}"),
    }
}

impl Change {
    fn moved(self) -> Option<(String, Option<String>)> {
        let new_id = self.new.as_ref().and_then(|tip| Some(tip.target.as_ref()?.hash.clone()));
        match self.new.or(self.old) {
            Some(tip) => Some((full_name(Some(&tip.kind), tip.name), new_id)),
            None => Some((self.name?, self.id)),
        }
    }
}

impl Provider {
    /// Gitea and its kin send GitHub's headers too. Azure DevOps documents none, and is told by its body.
    pub fn of(headers: &HeaderMap) -> Self {
        let marks = [
            ("x-forgejo-event", Self::Gitea),
            ("x-gitea-event", Self::Gitea),
            ("x-gogs-event", Self::Gitea),
            ("x-github-event", Self::GitHub),
            ("x-gitlab-event", Self::GitLab),
            ("x-hook-uuid", Self::BitbucketCloud),
            ("x-event-key", Self::BitbucketServer),
        ];
        marks.into_iter().find(|(name, _)| headers.contains_key(*name)).map_or(Self::Azure, |(_, provider)| provider)
    }

    /// `None` for a ping, or any other event that moves no ref.
    pub fn read(self, headers: &HeaderMap, json: &[u8]) -> Result<Option<Delivery>, String> {
        let events =
            ["x-forgejo-event", "x-gitea-event", "x-gogs-event", "x-github-event", "x-gitlab-event", "x-event-key"];
        let event = events.map(|name| header(headers, name)).into_iter().find(|event| !event.is_empty());
        // Gogs announces tags, and Gitea deleted branches, only by create and delete.
        let moves = [
            "push",
            "create",
            "delete",
            "Push Hook",
            "Tag Push Hook",
            "repo:push",
            "repo:refs_changed",
            "mirror:repo_synchronized",
        ];
        if event.is_some_and(|event| !moves.contains(&event)) {
            return Ok(None);
        }
        let unknown = "this is no webhook of GitHub, GitLab, Gitea, Forgejo, Gogs, Bitbucket or Azure DevOps";
        let payload: Payload = serde_json::from_slice(json).map_err(|error| match self {
            Self::Azure => unknown.to_owned(),
            _ => format!("the body is not the JSON of a push (line {}, column {})", error.line(), error.column()),
        })?;
        if self == Self::Azure && payload.event_type.as_deref().ok_or(unknown)? != "git.push" {
            return Ok(None);
        }
        let (nested, azure) =
            payload.push.or(payload.resource).map_or((None, None), |inner| (inner.changes, inner.repository));
        let path_end = payload.repository.as_ref().and_then(Repository::path_end);
        let urls = [payload.repository, payload.project, azure].into_iter().flatten().flat_map(Repository::urls);
        let identities: Vec<_> = urls.filter_map(|url| Some(Url::parse(&url).ok()?.identity())).collect();
        let single = payload.name.map(|name| (full_name(payload.ref_type.as_deref(), name), payload.after));
        let moved = items(payload.changes.or(nested)).into_iter().filter_map(Change::moved).chain(single);
        let refs: Vec<_> = moved
            .map(|(name, id)| (name, id.filter(|id| is_commit_id(id) && id.bytes().any(|digit| digit != b'0'))))
            .collect();
        let path_end = path_end.filter(|_| self == Self::BitbucketServer && identities.is_empty());
        let is_partial = payload.ref_limit_exceeded || refs.len() >= MAX_ITEMS;
        if (identities.is_empty() && path_end.is_none()) || (refs.is_empty() && !is_partial) {
            let remedy = if self == Self::Azure { "; set \"Resource details to send\" to All" } else { "" };
            return Err(format!("the payload names no repository URL, or no ref{remedy}"));
        }
        Ok(Some(Delivery { identities, path_end, refs, is_partial }))
    }
}
