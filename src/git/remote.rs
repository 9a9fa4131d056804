//! A repository, and what it takes to be let in.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::github;
use crate::api::{Failure, Reason, Source};
use crate::manifest::{SecretData, secret_text};
use crate::net::tls::Trust;
use crate::net::{Error, Url};

/// Deliberately not `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub basic: Option<(String, String)>,
    pub ssh_key: String,
    pub github_app: Option<github::App>,
    /// When empty, the installation's list is used.
    pub known_hosts: String,
}

impl Credentials {
    /// Reads Fleet's Secret formats. The keys decide, because a mounted Secret does not show its type.
    pub fn from_secret(data: &SecretData) -> Result<Self, Failure> {
        let text = |key| secret_text(data, key);
        let credentials = Self {
            basic: match (text("username"), text("password")) {
                (user, password) if user.is_empty() => (!password.is_empty()).then_some((password, user)),
                pair => Some(pair),
            },
            ssh_key: text("ssh-privatekey"),
            github_app: data.contains_key("github_app_id").then(|| github::App {
                id: text("github_app_id").trim().to_owned(),
                installation: text("github_app_installation_id").trim().to_owned(),
                private_key: text("github_app_private_key"),
            }),
            known_hosts: text("known_hosts"),
        };
        if credentials == Self::default() {
            let wanted = "username and password, ssh-privatekey, or github_app_id";
            return Err(Failure::transient(
                Reason::InvalidSecret,
                format!("the git Secret has none of the keys {wanted}"),
            ));
        }
        Ok(credentials)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Remote {
    pub url: Url,
    pub credentials: Credentials,
    pub trust: Trust,
}

impl Remote {
    pub fn new(source: &Source, credentials: Credentials) -> Result<Self, Failure> {
        let packed: String = source.ca_bundle.split_whitespace().collect();
        let ca_bundle = BASE64_STANDARD
            .decode(packed)
            .map_err(|_| Failure::permanent(Reason::InvalidSpec, "caBundle is not base64"))?;
        Ok(Self { url: Url::parse(&source.repo)?, credentials, trust: Trust { ca_bundle, insecure: source.insecure } })
    }

    /// The remote of a submodule. Credentials stay with their own host.
    pub fn for_submodule(&self, url: Url) -> Self {
        let anonymous = Credentials { known_hosts: self.credentials.known_hosts.clone(), ..Credentials::default() };
        let credentials = if self.url.shares_credentials_with(&url) { self.credentials.clone() } else { anonymous };
        Self { url, credentials, trust: self.trust.clone() }
    }

    /// The user and password for HTTP.
    pub(super) async fn login(&self) -> Result<Option<(String, String)>, Error> {
        match &self.credentials.github_app {
            Some(app) => Ok(Some(("x-access-token".into(), app.token(&self.url, &self.trust).await?))),
            None => Ok(self.credentials.basic.clone()),
        }
    }

    /// Names the repository in an error, and takes out any credential that the server echoed.
    pub(super) fn explain(&self, mut error: Error) -> Error {
        if let Some((user, password)) = &self.credentials.basic {
            let secret = if password.is_empty() { user } else { password };
            error.failure.message = error.failure.message.replace(secret, "***");
        }
        Error { failure: error.failure.at(&self.url), ..error }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn basic(pairs: &[(&str, &str)]) -> Result<Option<(String, String)>, Failure> {
        let data = pairs.iter().map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec())).collect();
        Credentials::from_secret(&data).map(|credentials| credentials.basic)
    }

    #[test]
    fn a_lone_token_is_the_user_name_and_line_ends_are_dropped() {
        assert_eq!(basic(&[("password", "\u{feff}token\r\n")]), Ok(Some(("token".into(), String::new()))));
        assert_eq!(basic(&[("username", "u\n"), ("password", " p ")]), Ok(Some(("u".into(), " p ".into()))));
        assert_eq!(basic(&[("token", "x")]).unwrap_err().reason, Reason::InvalidSecret);
    }
}
