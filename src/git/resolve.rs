//! From a branch, tag or range to a commit.

use std::time::Duration;

use super::protocol::{Ref, Refs, UploadPack};
use super::{Remote, is_commit_id};
use crate::api::range::{Range, parse_version};
use crate::api::{Failure, Reason, Source};
use crate::net::Error;

const TAGS: &str = "refs/tags/";
const HEADS: &str = "refs/heads/";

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
        match (&source.branch, &source.revision, &source.semver) {
            (branch, ..) if !branch.is_empty() => Self::Branch(branch.trim_start_matches(HEADS).to_owned()),
            (_, id, _) if is_commit_id(id) => Self::Commit(id.to_lowercase()),
            (_, tag, _) if !tag.is_empty() => Self::Tag(tag.trim_start_matches(TAGS).to_owned()),
            (.., range) if !range.is_empty() => Self::Range(range.clone()),
            _ => Self::Head,
        }
    }

    pub fn named(name: &str) -> Self {
        match name {
            "" | "HEAD" => Self::Head,
            id if is_commit_id(id) => Self::Commit(id.to_lowercase()),
            name => Self::Any(name.to_owned()),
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
            Self::Range(range) => {
                let range = Range::parse(range)?;
                let versions =
                    refs.iter().filter_map(|(name, tag)| Some((parse_version(name.strip_prefix(TAGS)?)?, tag)));
                versions.filter(|(version, _)| range.contains(version)).max_by(|a, b| a.0.cmp(&b.0)).map(|(_, tag)| tag)
            }
            _ => self.prefixes().iter().find_map(|name| refs.get(name)),
        };
        found.cloned().ok_or_else(|| {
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
        })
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

/// Asks a remote for the refs that start with any of the prefixes.
pub async fn list_refs(remote: &Remote, prefixes: &[String], deadline: Duration) -> Result<Refs, Error> {
    let list = async {
        let mut upload_pack = UploadPack::open(remote).await?;
        let refs = upload_pack.refs(prefixes).await?;
        upload_pack.close().await;
        Ok(refs)
    };
    let late =
        |_| Err(Error::new(Reason::Timeout, format!("the server did not answer within {} s", deadline.as_secs())));
    tokio::time::timeout(deadline, list).await.unwrap_or_else(late).map_err(|error| remote.explain(error))
}
