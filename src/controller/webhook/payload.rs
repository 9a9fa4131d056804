//! The JSON that each git host sends on a push.

use std::fmt;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::git::is_commit_id;

/// How many items of a list are read. The body is not yet verified, and must not grow in memory.
pub const MAX_ITEMS: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub struct MovedRef {
    /// The full name of the ref.
    pub name: String,
    pub new_id: Option<String>,
}

impl MovedRef {
    fn new(name: String, id: Option<&str>) -> Self {
        // A deleted ref has an id of zeros.
        let id = id.filter(|id| is_commit_id(id) && id.bytes().any(|digit| digit != b'0'));
        Self { name, new_id: id.map(str::to_owned) }
    }
}

/// The parts of all the hosts' payloads that matter. Their names do not clash.
#[derive(Deserialize)]
pub struct Payload {
    #[serde(rename = "ref")]
    name: Option<String>,
    ref_type: Option<String>,
    after: Option<String>,
    repository: Option<Repository>,
    project: Option<Repository>,
    changes: Option<BoundedList<Change>>,
    push: Option<Changes>,
    #[serde(rename = "eventType")]
    pub event_type: Option<String>,
    resource: Option<Changes>,
    #[serde(rename = "refLimitExceeded", default)]
    pub ref_limit_exceeded: bool,
}

#[derive(Deserialize)]
struct Changes {
    #[serde(alias = "refUpdates")]
    changes: Option<BoundedList<Change>>,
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
    clone: Option<BoundedList<Link>>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

impl Payload {
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        let nested = self.nested().and_then(|nested| nested.repository.as_ref());
        let repositories = [self.repository.as_ref(), self.project.as_ref(), nested];
        repositories.into_iter().flatten().flat_map(Repository::urls)
    }

    /// Returns `/project/slug`, as Bitbucket Server names a repository.
    pub fn path_end(&self) -> Option<String> {
        let repository = self.repository.as_ref()?;
        let project = repository.project.as_ref()?.key.as_ref()?;
        let slug = repository.slug.as_ref()?;
        Some(format!("/{project}/{slug}").to_lowercase())
    }

    pub fn moved_refs(&self) -> Vec<MovedRef> {
        let changes = self.changes.as_ref().or_else(|| self.nested()?.changes.as_ref());
        let mut refs: Vec<_> = items(changes).iter().filter_map(Change::moved_ref).collect();
        if let Some(name) = &self.name {
            refs.push(MovedRef::new(full_name(self.ref_type.as_deref(), name), self.after.as_deref()));
        }
        refs
    }

    /// Bitbucket Cloud nests the changes under `push`, and Azure DevOps under `resource`.
    fn nested(&self) -> Option<&Changes> {
        self.push.as_ref().or(self.resource.as_ref())
    }
}

impl Repository {
    fn urls(&self) -> Vec<&str> {
        let fields = [&self.clone_url, &self.html_url, &self.ssh_url, &self.git_ssh_url];
        let mut urls: Vec<_> = fields.into_iter().filter_map(Option::as_deref).collect();
        if let Some(links) = &self.links {
            let links = items(links.clone.as_ref()).iter().chain(&links.html);
            urls.extend(links.map(|link| link.href.as_str()));
        }
        urls
    }
}

impl Change {
    fn moved_ref(&self) -> Option<MovedRef> {
        let Some(tip) = self.new.as_ref().or(self.old.as_ref()) else {
            return Some(MovedRef::new(self.name.clone()?, self.id.as_deref()));
        };
        let target = self.new.as_ref().and_then(|new| new.target.as_ref());
        Some(MovedRef::new(full_name(Some(&tip.kind), &tip.name), target.map(|target| target.hash.as_str())))
    }
}

fn full_name(kind: Option<&str>, name: &str) -> String {
    if name.starts_with("refs/") {
        name.to_owned()
    } else if matches!(kind, Some("tag" | "annotated_tag")) {
        format!("refs/tags/{name}")
    } else {
        format!("refs/heads/{name}")
    }
}

/// The first `MAX_ITEMS` items of a list.
struct BoundedList<T>(Vec<T>);

fn items<T>(list: Option<&BoundedList<T>>) -> &[T] {
    list.map_or(&[], |list| &list.0)
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for BoundedList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for BoundedList<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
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
