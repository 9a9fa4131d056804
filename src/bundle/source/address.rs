//! The addresses by which charts and kustomizations name other places: `[git::]URL[//directory][?query]`.

use std::collections::BTreeMap;

use url::form_urlencoded;

use crate::api::{Failure, Limits};
use crate::bundle::blocking::wait;
use crate::bundle::source::checkout::Checkout;
use crate::git::{CommitFiles, Fetcher, Need, Reference, Remote};
use crate::net::Url;

/// On these hosts an address needs no scheme, and a repository's path is always `owner/name`.
const WELL_KNOWN_HOSTS: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];

pub struct Address {
    /// The URL, without the directory and the query.
    pub url: String,
    pub directory: String,
    pub query: BTreeMap<String, String>,
    /// The address can only be that of a git repository.
    pub is_git: bool,
    raw_query: String,
}

impl Address {
    /// Returns `None` for what looks like a local path.
    pub fn parse(text: &str) -> Option<Self> {
        let has_git_prefix = text.starts_with("git::");
        let text = text.strip_prefix("git::").unwrap_or(text);
        let (location, raw_query) = text.split_once('?').unwrap_or((text, ""));
        let is_shorthand = starts_with_well_known_host(location);
        let location = if is_shorthand { format!("https://{location}") } else { location.to_owned() };
        let (url, directory) = split_at_double_slash(&location)?;
        let mut address = Self {
            url: url.to_owned(),
            directory: directory.to_owned(),
            query: form_urlencoded::parse(raw_query.as_bytes()).into_owned().collect(),
            is_git: has_git_prefix || is_shorthand || !url.starts_with("http"),
            raw_query: raw_query.to_owned(),
        };
        if is_shorthand {
            address.split_repository();
        }
        Some(address)
    }

    /// Whether the address is more likely that of a git repository than of a file.
    pub fn looks_like_git(&self) -> bool {
        self.is_git || !self.directory.is_empty() || format!("{}/", self.url).contains(".git/")
    }

    /// Moves the end of the URL to `directory`, if no `//` has said where the repository ends.
    pub fn split_repository(&mut self) {
        if self.directory.is_empty()
            && let Some(slash) = slash_after_repository(&self.url)
        {
            self.directory = self.url[slash + 1..].to_owned();
            self.url.truncate(slash);
        }
    }

    /// The URL to download, less the parameters that are meant for us.
    pub fn download_url(&self) -> String {
        let is_ours = |pair: &str| pair.starts_with("checksum=") || pair.starts_with("archive=");
        let query: Vec<_> = self.raw_query.split('&').filter(|pair| !pair.is_empty() && !is_ours(pair)).collect();
        if query.is_empty() { self.url.clone() } else { format!("{}?{}", self.url, query.join("&")) }
    }

    pub fn check_out(&self, remote: Remote, limits: Limits) -> Result<Checkout, Failure> {
        let revision = self.query.get("ref").or(self.query.get("version")).map_or("", String::as_str);
        let fetcher = Fetcher::new(remote, std::env::temp_dir(), limits);
        let need = if self.directory.is_empty() { Need::AllFiles } else { Need::SomeFiles };
        let commit = wait(fetcher.fetch(&Reference::named(revision), need))?;
        Ok(Checkout::new(Box::new(CommitFiles::new(commit, fetcher)), limits))
    }
}

fn starts_with_well_known_host(text: &str) -> bool {
    WELL_KNOWN_HOSTS.iter().any(|host| text.starts_with(host))
}

/// Splits `URL//directory`. Returns `None` if the text does not begin with a URL.
fn split_at_double_slash(location: &str) -> Option<(&str, &str)> {
    let after_scheme = if let Some(scheme_end) = location.find("://") {
        scheme_end + "://".len()
    } else if Url::parse(location).is_ok() {
        // An address such as `git@host:path` has no scheme.
        0
    } else {
        return None;
    };
    let Some(offset) = location[after_scheme..].find("//") else { return Some((location, "")) };
    let url_end = after_scheme + offset;
    Some((&location[..url_end], &location[url_end + "//".len()..]))
}

/// A repository's URL ends at `.git`, or on a well-known host after the owner and the name.
fn slash_after_repository(url: &str) -> Option<usize> {
    if let Some(suffix) = url.find(".git/") {
        return Some(suffix + ".git".len());
    }
    if !url.strip_prefix("https://").is_some_and(starts_with_well_known_host) {
        return None;
    }
    // `https://host/owner/name` has four slashes.
    url.match_indices('/').nth(4).map(|(position, _)| position)
}

/// A URL without the parts that may be credentials.
pub fn without_secrets(text: &str) -> String {
    let location = text.split_once('?').map_or(text, |(location, _)| location);
    let Some((scheme, rest)) = location.split_once("://") else { return location.to_owned() };
    let authority = rest.split_once('/').map_or(rest, |(authority, _)| authority);
    let host_start = authority.rfind('@').map_or(0, |at_sign| at_sign + 1);
    format!("{scheme}://{}", &rest[host_start..])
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
            assert_eq!(address.url, url);
            assert_eq!(address.directory, directory);
            assert_eq!(address.is_git, is_git, "{text}");
        }
        assert!(Address::parse("../charts/x").is_none());
        assert_eq!(without_secrets("https://u:p@h/a@b?sshkey=k"), "https://h/a@b");
    }
}
