//! Repository URLs.

use percent_encoding::percent_decode_str;

use crate::api::{Failure, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Https,
    Http,
    Ssh,
    Git,
}

/// A remote's address. A password is refused, and the user is never shown, as it may be a token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Url {
    pub scheme: Scheme,
    pub user: String,
    pub host: String,
    pub port: u16,
    /// As written, without a trailing slash. In the form `user@host:path` it may be relative.
    pub path: String,
}

impl Scheme {
    fn name_and_port(self) -> (&'static str, u16) {
        match self {
            Self::Https => ("https", 443),
            Self::Http => ("http", 80),
            Self::Ssh => ("ssh", 22),
            Self::Git => ("git", 9418),
        }
    }
}

/// Encoded ones count too: a path is decoded before it goes into git's protocol, where a zero byte ends it.
fn holds_control(text: &str) -> bool {
    percent_decode_str(text).decode_utf8_lossy().contains(char::is_control)
}

/// Splits `host:path`, where the host may be an IPv6 address in brackets.
fn split_host(text: &str) -> Option<(&str, &str)> {
    let end = if text.starts_with('[') { text.find("]:")? + 1 } else { text.find(':')? };
    Some((&text[..end], &text[end + 1..]))
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let invalid = |why: &str| Failure::permanent(Reason::InvalidURL, format!("the repository URL {why}"));
        if holds_control(text) {
            return Err(invalid("holds a control character"));
        }
        if !text.contains("://") {
            let parts = text.split_once('@').and_then(|(user, rest)| Some((user, split_host(rest)?)));
            let (user, (host, path)) =
                parts.ok_or_else(|| invalid("is a local path; only remote repositories work"))?;
            let host = ::url::Host::parse(host).ok().filter(|_| !user.contains([':', '/']) && !path.starts_with('-'));
            let host = host.ok_or_else(|| invalid("is not of the form user@host:path"))?.to_string();
            let path = path.trim_end_matches('/').to_owned();
            return Ok(Self { scheme: Scheme::Ssh, user: user.into(), host, port: 22, path });
        }
        let url = ::url::Url::parse(text).map_err(|error| invalid(&format!("is malformed: {error}")))?;
        let scheme = match url.scheme() {
            "https" => Scheme::Https,
            "http" => Scheme::Http,
            "ssh" | "git+ssh" => Scheme::Ssh,
            "git" => Scheme::Git,
            other => return Err(invalid(&format!("uses {other}://, which is not allowed"))),
        };
        if url.password().is_some() {
            return Err(invalid("holds a password; put it in a Secret"));
        }
        Ok(Self {
            scheme,
            user: percent_decode_str(url.username()).decode_utf8_lossy().into_owned(),
            host: url.host_str().ok_or_else(|| invalid("names no host"))?.to_lowercase(),
            port: url.port().unwrap_or(scheme.name_and_port().1),
            path: url.path().trim_end_matches('/').to_owned(),
        })
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme, Scheme::Http | Scheme::Https)
    }

    pub fn decoded_path(&self) -> String {
        percent_decode_str(&self.path).decode_utf8_lossy().into_owned()
    }

    /// The host as a resolver wants it: an IPv6 address has no brackets.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// Whether a credential meant for this URL may go to `other`.
    pub fn shares_credentials_with(&self, other: &Self) -> bool {
        let upgraded = (self.scheme, self.port, other.scheme, other.port) == (Scheme::Http, 80, Scheme::Https, 443);
        self.host == other.host && ((self.scheme, self.port) == (other.scheme, other.port) || upgraded)
    }

    /// A submodule's URL, which may be relative to this one.
    pub fn join(&self, other: &str) -> Result<Self, Failure> {
        if !other.starts_with("./") && !other.starts_with("../") {
            return Self::parse(other);
        }
        let root = if self.path.starts_with('/') || self.is_http() { "/" } else { "" };
        let mut parts: Vec<_> = self.path.split('/').filter(|part| !part.is_empty()).collect();
        for part in other.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part != ".." {
                parts.push(part);
            } else if parts.pop().is_none() {
                return Err(Failure::permanent(Reason::InvalidURL, "a relative URL climbs above its host"));
            }
        }
        let path = format!("{root}{}", parts.join("/"));
        if path.starts_with('-') || holds_control(&path) {
            return Err(Failure::permanent(Reason::InvalidURL, "a relative URL is malformed"));
        }
        Ok(Self { path, ..self.clone() })
    }

    /// The same text for all the URLs by which a host offers one repository.
    pub fn identity(&self) -> String {
        let path = self.decoded_path().to_lowercase();
        let mut parts: Vec<_> =
            path.strip_suffix(".git").unwrap_or(&path).split('/').filter(|p| !p.is_empty()).collect();
        let user = self.user.to_lowercase();
        let mut host = self.host.as_str();
        if self.scheme == Scheme::Ssh {
            host = host.strip_prefix("ssh.").or(host.strip_prefix("altssh.")).unwrap_or(host);
        }
        let old_azure = host.strip_suffix(".visualstudio.com");
        if host == "dev.azure.com" || old_azure.is_some() {
            host = "dev.azure.com";
            if parts.first() == Some(&"v3") && self.scheme == Scheme::Ssh {
                parts.remove(0);
            } else if let Some(organisation) = old_azure {
                parts.insert(0, if organisation == "vs-ssh" { &user } else { organisation });
            }
            parts.retain(|part| !matches!(*part, "_git" | "_ssh" | "defaultcollection"));
            // The project is left out when it has the repository's name.
            if let [_, repository] = parts[..] {
                parts.push(repository);
            }
        }
        format!("{host}/{}", parts.join("/"))
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (scheme, usual_port) = self.scheme.name_and_port();
        let port = if self.port == usual_port { String::new() } else { format!(":{}", self.port) };
        write!(f, "{scheme}://{}{port}/{}", self.host, self.path.trim_start_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn a_host_is_a_host_and_no_control_character_hides_in_a_path() {
        assert_eq!(url("git@[::1]:team/shop").authority(), "[::1]:22");
        for bad in ["git@a@git.test:shop", "git@git test:shop", "git://git.test/shop%00host=other"] {
            assert_eq!(Url::parse(bad).unwrap_err().reason, Reason::InvalidURL, "{bad}");
        }
        assert!(url("git://git.test/shop").join("../%0aother").is_err());
    }

    #[test]
    fn every_spelling_of_a_repository_has_one_identity() {
        let groups: [&[&str]; 4] = [
            &[
                "https://GitHub.com/Acme/shop.git/",
                "git@github.com:acme/shop",
                "ssh://git@ssh.github.com:443/acme/shop.git",
            ],
            &["https://github.com/acme/shop-eu"],
            &[
                "https://acme@dev.azure.com/acme/My%20Project/_git/shop",
                "https://acme.visualstudio.com/DefaultCollection/My%20Project/_git/shop",
                "git@ssh.dev.azure.com:v3/acme/My%20Project/shop",
                "acme@vs-ssh.visualstudio.com:v3/acme/My%20Project/shop",
                "ssh://acme@vs-ssh.visualstudio.com:22/My%20Project/_ssh/shop",
            ],
            &["https://dev.azure.com/acme/_git/shop", "git@ssh.dev.azure.com:v3/acme/shop/shop"],
        ];
        for (index, group) in groups.iter().enumerate() {
            for (other, text) in groups.iter().enumerate().flat_map(|(i, g)| g.iter().map(move |text| (i, text))) {
                assert_eq!(url(group[0]).identity() == url(text).identity(), index == other, "{text}");
            }
        }
    }

    #[test]
    fn local_paths_and_passwords_are_refused_without_being_shown() {
        for text in [
            "/srv/git",
            "file:///srv/git",
            "../x",
            "https://u:hunter2@h/x",
            "u:hunter2@h:x",
            "git@h:-oProxy",
            "ext::sh",
        ] {
            assert!(!Url::parse(text).unwrap_err().message.contains("hunter2"), "{text}");
        }
        assert_eq!(url("https://token@h:8443/x").to_string(), "https://h:8443/x");
    }

    #[test]
    fn relative_urls_and_credentials_stay_on_their_host() {
        assert_eq!(url("git@h:team/app.git").join("../lib.git").unwrap(), url("git@h:team/lib.git"));
        assert!(url("https://h/app").join("../../x").is_err());
        for (other, shared) in
            [("https://h/b", true), ("http://h/b", false), ("https://h:444/b", false), ("https://a.h/b", false)]
        {
            assert_eq!(url("https://h/a").shares_credentials_with(&url(other)), shared, "{other}");
        }
    }
}
