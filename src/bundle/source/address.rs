//! The addresses by which charts and kustomizations name other places: `[git::]URL[//directory][?query]`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::api::{Failure, Limits};
use crate::bundle::blocking::wait;
use crate::bundle::source::checkout::Checkout;
use crate::git::{self, Reference, Remote, Worktree};
use crate::net::Url;

const SHORTHAND_HOSTS: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];

pub struct Address {
    /// Without the directory and the query.
    pub url: String,
    pub directory: String,
    pub query: BTreeMap<String, String>,
    /// It can only be a git repository.
    pub is_git: bool,
    raw_query: String,
}

impl Address {
    /// `None` for what looks like a local path.
    pub fn parse(text: &str) -> Option<Self> {
        let plain = text.strip_prefix("git::").unwrap_or(text);
        let (location, raw_query) = plain.split_once('?').unwrap_or((plain, ""));
        let is_shorthand = SHORTHAND_HOSTS.iter().any(|host| location.starts_with(host));
        let location = if is_shorthand { format!("https://{location}") } else { location.to_owned() };
        let after_scheme = location.find("://").map(|at| at + 3).or_else(|| Url::parse(&location).ok().map(|_| 0))?;
        let (url, directory) = match location[after_scheme..].find("//") {
            Some(at) => (&location[..after_scheme + at], &location[after_scheme + at + 2..]),
            None => (location.as_str(), ""),
        };
        let mut address = Self {
            url: url.to_owned(),
            directory: directory.to_owned(),
            query: url::form_urlencoded::parse(raw_query.as_bytes()).into_owned().collect(),
            is_git: plain != text || is_shorthand || !url.starts_with("http"),
            raw_query: raw_query.to_owned(),
        };
        if is_shorthand {
            address.split_repository();
        }
        Some(address)
    }

    /// With no `//`, the repository ends at `.git`, or on a big host after owner and name.
    pub fn split_repository(&mut self) {
        let on_big_host = SHORTHAND_HOSTS.iter().any(|host| self.url.starts_with(&format!("https://{host}")));
        let after_name = self.url.match_indices('/').nth(4).filter(|_| on_big_host).map(|(at, _)| at);
        if let Some(end) = self.url.find(".git/").map(|at| at + 4).or(after_name).filter(|_| self.directory.is_empty())
        {
            self.directory = self.url.split_off(end).split_off(1);
        }
    }

    /// The URL to download, less the parameters that are meant for us.
    pub fn download_url(&self) -> String {
        let ours = |pair: &&str| pair.is_empty() || pair.starts_with("checksum=") || pair.starts_with("archive=");
        let query: Vec<_> = self.raw_query.split('&').filter(|pair| !ours(pair)).collect();
        if query.is_empty() { self.url.clone() } else { format!("{}?{}", self.url, query.join("&")) }
    }

    /// Checks the repository out under `scratch`, which must outlive the result.
    pub fn check_out(&self, remote: &Remote, scratch: &Path, limits: Limits) -> Result<Checkout, Failure> {
        let name = self.query.get("ref").or(self.query.get("version")).map_or("", String::as_str);
        let commit = wait(git::fetch(remote, &Reference::named(name), scratch, &limits))?;
        let root = tempfile::tempdir_in(scratch)?.keep();
        let mut worktree = Worktree::create(&commit, remote, &root, scratch, limits)?;
        let unfetched = worktree.unfetched();
        let fetcher = move |path: &str| wait(worktree.fetch_submodule(path)).map(|()| worktree.unfetched());
        Ok(Checkout::with_submodules(&root, limits, unfetched, Box::new(fetcher)))
    }
}

/// A URL without the parts that may be credentials.
pub fn without_secrets(text: &str) -> String {
    let text = text.split('?').next().unwrap_or(text);
    match text.split_once("://") {
        Some((scheme, rest)) => {
            let host_start = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{scheme}://{}", &rest[host_start..])
        }
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_split_into_repository_and_directory() {
        for (text, url, directory, is_git) in [
            ("git::https://h/a/b.git//charts/x?ref=v1", "https://h/a/b.git", "charts/x", true),
            ("github.com/a/b/charts/x", "https://github.com/a/b", "charts/x", true),
            ("git@h:a/b.git//x", "git@h:a/b.git", "x", true),
            ("https://h/x.tgz?checksum=md5:00", "https://h/x.tgz", "", false),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((&*address.url, &*address.directory, address.is_git), (url, directory, is_git));
        }
        assert!(Address::parse("../charts/x").is_none());
        assert_eq!(without_secrets("https://u:p@h/a@b?sshkey=k"), "https://h/a@b");
    }
}
