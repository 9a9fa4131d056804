//! Which credentials a chart download may use.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

use crate::api::{Failure, Limits, Reason, Source};
use crate::bundle::source::checkout::shown;
use crate::bundle::source::ignore::go_pattern;
use crate::git::Credentials;
use crate::manifest::{SecretData, secret_text, single, text_at};
use crate::net::tls::Trust;

const PATHS_KEY: &str = "secrets-path.yaml";

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    pub credentials: Credentials,
    pub trust: Trust,
    pub plain_http: bool,
    /// There are credentials, but `helmRepoURLRegex` keeps them from this URL.
    pub withheld: bool,
}

#[derive(Clone, Default)]
pub struct ChartAccess {
    /// By bundle directory, in lexical order.
    by_path: Vec<(String, Login)>,
    fallback: Login,
    allowed: Option<Regex>,
}

fn pair(user: String, password: String) -> Option<(String, String)> {
    (!user.is_empty() && !password.is_empty()).then_some((user, password))
}

impl ChartAccess {
    /// `secret` is the data of `helmSecretNameForPaths` if that is set, or else of `helmSecretName`.
    pub fn new(source: &Source, secret: &SecretData) -> Result<Self, Failure> {
        let invalid = |_| Failure::permanent(Reason::InvalidSpec, "helmRepoURLRegex is not a regular expression");
        let pattern = Some(&source.helm_url_regex).filter(|pattern| !pattern.is_empty());
        let allowed = pattern.map(|pattern| Regex::new(&format!("^(?:{pattern})")).map_err(invalid)).transpose()?;
        if !source.helm_secret_for_paths.is_empty() {
            return Ok(Self { by_path: logins_by_path(secret)?, fallback: Login::default(), allowed });
        }
        let text = |key| secret_text(secret, key);
        let is_on = |key| matches!(text(key).trim(), "1" | "t" | "T" | "true" | "True" | "TRUE");
        let credentials = Credentials {
            basic: pair(text("username"), text("password")),
            ssh_key: text("ssh-privatekey"),
            known_hosts: text("known_hosts"),
            github_app: None,
        };
        let trust =
            Trust { ca_bundle: text("cacerts").into_bytes(), insecure: source.insecure || is_on("insecureSkipVerify") };
        Ok(Self {
            by_path: Vec::new(),
            fallback: Login { credentials, trust, plain_http: is_on("basicHTTP"), withheld: false },
            allowed,
        })
    }

    pub fn login(&self, directory: &str, url: &str) -> Login {
        let directory = shown(directory);
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let exact = self.by_path.iter().find(|(path, _)| path == directory);
        let wild = || {
            self.by_path.iter().find(|(path, _)| go_pattern(path).is_some_and(|p| p.matches_with(directory, options)))
        };
        let mut login = exact.or_else(wild).map_or(&self.fallback, |(_, login)| login).clone();
        if !self.allows(url) {
            let credentials = &mut login.credentials;
            login.withheld = credentials.basic.take().is_some() | !std::mem::take(&mut credentials.ssh_key).is_empty();
        }
        login
    }

    /// A match of `https://charts.acme.test` must not let in `charts.acme.test.evil.test` or `charts.acme.test@evil.test`.
    fn allows(&self, url: &str) -> bool {
        let Some(found) = self.allowed.as_ref().and_then(|allowed| allowed.find(url)) else { return false };
        let scheme = url.split_once("://").filter(|(scheme, _)| !scheme.contains(['@', '/', '?']));
        let start = scheme.map_or(0, |(scheme, _)| scheme.len() + 3);
        let end =
            url[start..].find(if start == 0 { &['/', ':'][..] } else { &['/'] }).map_or(url.len(), |at| start + at);
        let rest = url.get(found.end()..end).unwrap_or_default();
        let ends_on_a_name = found.end() > start && found.as_str().ends_with(|c: char| c.is_ascii_alphanumeric());
        !ends_on_a_name || rest.is_empty() || rest.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok())
    }
}

fn logins_by_path(secret: &SecretData) -> Result<Vec<(String, Login)>, Failure> {
    let invalid =
        |why: &str| Failure::permanent(Reason::InvalidSecret, format!("the Secret in helmSecretNameForPaths {why}"));
    let bytes = secret.get(PATHS_KEY).ok_or_else(|| invalid(&format!("has no key {PATHS_KEY}")))?;
    let document = single(PATHS_KEY, bytes, &Limits::default())?.value;
    let entries = document.as_object().ok_or_else(|| invalid("must map directories to credentials"))?;
    let mut logins = Vec::new();
    for (path, entry) in entries {
        if let Some(key) = ["username", "password"].iter().find(|key| !entry[key].is_null() && !entry[key].is_string())
        {
            return Err(invalid(&format!("has a {key} for {path:?} that is not a string; quote it")));
        }
        let decoded = |key: &str| {
            let packed: String = entry[key].as_str().unwrap_or_default().split_whitespace().collect();
            let bytes = BASE64_STANDARD
                .decode(packed)
                .map_err(|_| invalid(&format!("has a {key} for {path:?} that is not base64")));
            bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = |pointer| text_at(entry, pointer).trim_end_matches(['\r', '\n']).to_owned();
        let credentials = Credentials {
            basic: pair(text("/username"), text("/password")),
            ssh_key: decoded("sshPrivateKey")?,
            known_hosts: decoded("sshKnownHosts")?,
            github_app: None,
        };
        let trust =
            Trust { ca_bundle: decoded("caBundle")?.into_bytes(), insecure: entry["insecureSkipVerify"] == true };
        logins.push((
            path.clone(),
            Login { credentials, trust, plain_http: entry["basicHTTP"] == true, withheld: false },
        ));
    }
    Ok(logins)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_only_where_the_expression_and_the_path_say() {
        let source = Source {
            helm_secret_for_paths: "s".into(),
            helm_url_regex: "(https://|git@)charts.acme.test".into(),
            ..Source::default()
        };
        let listing = "apps/*: {username: wild, password: p}\napps/a: {username: exact, password: p}";
        let access = ChartAccess::new(&source, &[(PATHS_KEY.to_owned(), listing.into())].into()).unwrap();
        for (directory, url, user) in [
            ("apps/a", "https://charts.acme.test/stable", Some("exact")),
            ("apps/b", "https://charts.acme.test:8443", Some("wild")),
            ("apps/a", "git@charts.acme.test:x", Some("exact")),
            ("apps/a", "git@charts.acme.test.evil.test:x?a=://", None),
            ("apps/b/c", "https://charts.acme.test", None),
            ("apps/a", "https://charts.acme.test.evil.test/", None),
            ("apps/a", "https://charts.acme.test:1@evil.test/", None),
            ("apps/a", "https://evil.test/https://charts.acme.test", None),
        ] {
            assert_eq!(access.login(directory, url).credentials.basic.map(|(user, _)| user).as_deref(), user, "{url}");
        }
    }
}
