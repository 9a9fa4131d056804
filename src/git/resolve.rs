//! From a branch, tag or range to a commit.

use std::collections::BTreeMap;
use std::time::Duration;

use super::protocol::{Ref, Refs, UploadPack};
use super::{Remote, is_commit_id};
use crate::api::range::{Range, parse_version};
use crate::api::{Failure, Reason, Source};
use crate::net::Error;

pub(super) const TAGS: &str = "refs/tags/";
pub(super) const HEADS: &str = "refs/heads/";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    Head,
    Branch(String),
    Tag(String),
    Commit(String),
    Range(String),
    /// A branch, or failing that a tag, as in a chart's `?ref=`.
    Any(String),
}

impl Reference {
    pub fn of(source: &Source) -> Self {
        if !source.branch.is_empty() {
            Self::Branch(source.branch.trim_start_matches(HEADS).to_owned())
        } else if is_commit_id(&source.revision) {
            Self::Commit(source.revision.to_lowercase())
        } else if !source.revision.is_empty() {
            Self::Tag(source.revision.trim_start_matches(TAGS).to_owned())
        } else if !source.semver.is_empty() {
            Self::Range(source.semver.clone())
        } else {
            Self::Head
        }
    }

    pub fn named(name: &str) -> Self {
        if name.is_empty() || name == "HEAD" {
            Self::Head
        } else if is_commit_id(name) {
            Self::Commit(name.to_lowercase())
        } else {
            Self::Any(name.to_owned())
        }
    }

    /// The refs to ask for. A commit id needs none, but asking shows that the remote answers.
    pub fn prefixes(&self) -> Vec<String> {
        match self {
            Self::Head | Self::Commit(_) => vec!["HEAD".into()],
            Self::Branch(name) => vec![format!("{HEADS}{name}")],
            Self::Tag(name) => vec![format!("{TAGS}{name}")],
            Self::Range(_) => vec![TAGS.into()],
            Self::Any(name) => vec![format!("{HEADS}{name}"), format!("{TAGS}{name}"), name.clone()],
        }
    }

    pub fn pick(&self, refs: &Refs) -> Result<Ref, Failure> {
        let found = match self {
            Self::Commit(id) => return Ok(Ref { object: id.clone(), commit: id.clone() }),
            Self::Range(range) => highest_tag_in(&Range::parse(range)?, refs),
            _ => self.prefixes().iter().find_map(|name| refs.get(name)),
        };
        found.cloned().ok_or_else(|| self.not_found())
    }

    fn not_found(&self) -> Failure {
        let missing = match self {
            Self::Branch(name) => format!("no branch {name:?}"),
            Self::Tag(name) => {
                format!("no tag {name:?} (a commit id must be given in full, and a branch in spec.branch)")
            }
            Self::Range(range) => format!("no tag in the range {range:?}"),
            Self::Any(name) => format!("no branch or tag {name:?}"),
            Self::Head | Self::Commit(_) => "no default branch; push a commit, or set spec.branch".into(),
        };
        Failure::transient(Reason::RefNotFound, format!("the repository has {missing}"))
    }

    /// Whether a push to the ref of this full name can change what this resolves to.
    pub fn follows(&self, pushed: &str) -> bool {
        match self {
            Self::Head => pushed.starts_with(HEADS),
            Self::Commit(_) => false,
            Self::Range(_) => pushed.starts_with(TAGS),
            _ => self.prefixes().iter().any(|name| name == pushed),
        }
    }
}

fn highest_tag_in<'a>(range: &Range, refs: &'a Refs) -> Option<&'a Ref> {
    let mut tags_by_version = BTreeMap::new();
    for (name, tag) in refs {
        if let Some(version) = name.strip_prefix(TAGS).and_then(parse_version)
            && range.contains(&version)
        {
            tags_by_version.insert(version, tag);
        }
    }
    tags_by_version.into_values().next_back()
}

/// Asks a remote for the refs that start with any of the prefixes.
pub async fn list_refs(remote: &Remote, prefixes: &[String], deadline: Duration) -> Result<Refs, Error> {
    let list = async {
        let mut upload_pack = UploadPack::open(remote).await?;
        let refs = upload_pack.refs(prefixes).await?;
        upload_pack.close().await;
        Ok(refs)
    };
    let listed = tokio::time::timeout(deadline, list).await.unwrap_or_else(|_| {
        Err(Error::new(Reason::Timeout, format!("the server did not answer within {} s", deadline.as_secs())))
    });
    listed.map_err(|error| remote.explain(error))
}
