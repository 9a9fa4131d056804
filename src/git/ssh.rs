//! Runs git-upload-pack on an SSH server whose host key is known.

use std::sync::Arc;

use bytes::Bytes;
use russh::client::{Config, Handle, Handler};
use russh::keys::{Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{ChannelMsg, ChannelReadHalf};

use super::stream::{Reader, Writer};
use super::{Remote, known_hosts};
use crate::api::Reason;
use crate::net::{Error, http, tcp};

/// The installation's known_hosts text.
pub const KNOWN_HOSTS_VARIABLE: &str = "TOWLINE_KNOWN_HOSTS";
const MAX_STDERR: usize = 2048;

struct HostCheck {
    entry: String,
    keys: Vec<PublicKey>,
}

impl HostCheck {
    fn mismatch(&self, found: &str) -> Error {
        Error::new(
            Reason::HostKeyMismatch,
            format!("the server's host key ({found}) is not the one listed for {} in known_hosts", self.entry),
        )
    }
}

impl Handler for HostCheck {
    type Error = Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Error> {
        match offered {
            PublicKeyOrCertificate::PublicKey { key, .. }
                if self.keys.iter().any(|known| known.key_data() == key.key_data()) =>
            {
                Ok(true)
            }
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                Err(self.mismatch(&key.fingerprint(HashAlg::Sha256).to_string()))
            }
            PublicKeyOrCertificate::Certificate(_) => Err(self.mismatch("a certificate")),
        }
    }
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Self {
        Self::new(Reason::RemoteUnreachable, format!("SSH failed: {error}"))
    }
}

fn private_key(text: &str) -> Result<PrivateKey, Error> {
    if text.is_empty() {
        return Err(Error::new(
            Reason::AuthenticationFailed,
            "SSH needs a Secret with an ssh-privatekey for this host",
        ));
    }
    let tidy = text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n") + "\n";
    russh::keys::decode_secret_key(&tidy, None).map_err(|error| match error {
        russh::keys::Error::KeyIsEncrypted => {
            Error::new(Reason::InvalidSecret, "ssh-privatekey has a passphrase; use a key without one")
        }
        _ => Error::new(Reason::InvalidSecret, "ssh-privatekey is not a private key in OpenSSH or PEM form"),
    })
}

fn host_check(remote: &Remote) -> Result<HostCheck, Error> {
    let (own, entry) =
        (&remote.credentials.known_hosts, known_hosts::entry_name(remote.url.bare_host(), remote.url.port));
    let (list, place) = if own.is_empty() {
        (
            std::env::var(KNOWN_HOSTS_VARIABLE).unwrap_or_default(),
            "the Secret's known_hosts, or to the chart's git.additionalKnownHosts",
        )
    } else {
        (own.clone(), "the Secret's known_hosts")
    };
    let keys = known_hosts::keys_for(&list, &entry);
    if keys.is_empty() {
        return Err(Error::new(
            Reason::UnknownHostKey,
            format!("no host key is listed for {entry}; add it to {place}"),
        ));
    }
    Ok(HostCheck { entry, keys })
}

async fn log_in(remote: &Remote) -> Result<Handle<HostCheck>, Error> {
    let (key, check) = (private_key(&remote.credentials.ssh_key)?, host_check(remote)?);
    let mut config = Config { inactivity_timeout: Some(http::SILENCE), ..Config::default() };
    // Ask first for the kinds of key that are pinned, or a server that has others too would show one of those.
    let pinned = |wanted: &Algorithm| {
        check
            .keys
            .iter()
            .map(PublicKey::algorithm)
            .any(|known| known == *wanted || (known.is_rsa() && wanted.clone().is_rsa()))
    };
    config.preferred.key.to_mut().sort_by_key(|algorithm| !pinned(algorithm));
    let mut session = russh::client::connect_stream(Arc::new(config), tcp::connect(&remote.url).await?, check).await?;
    let hash = if key.algorithm().is_rsa() {
        session.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256))
    } else {
        None
    };
    let user = if remote.url.user.is_empty() { "git" } else { &remote.url.user };
    if !session.authenticate_publickey(user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await?.success() {
        return Err(Error::new(
            Reason::AuthenticationFailed,
            format!("the server refused the SSH key for user {user}"),
        ));
    }
    Ok(session)
}

pub async fn upload_pack(remote: &Remote) -> Result<(Reader, Writer), Error> {
    let session = log_in(remote).await?;
    let channel = session.channel_open_session().await?;
    channel.set_env(false, "GIT_PROTOCOL", "version=2").await?;
    let path = remote.url.decoded_path();
    let path = if path.starts_with("/~") { &path[1..] } else { &path };
    if path.starts_with('-') {
        return Err(Error::new(Reason::InvalidURL, "the path must not start with a dash"));
    }
    // The server hands this to a shell.
    channel.exec(false, format!("git-upload-pack '{}'", path.replace('\'', r"'\''").replace('!', r"'\!'"))).await?;
    let (read, write) = channel.split();
    let output = futures::stream::try_unfold((read, session), |(mut read, session)| async move {
        std::io::Result::Ok(next_output(&mut read).await?.map(|bytes| (bytes, (read, session))))
    });
    Ok((Box::pin(tokio_util::io::StreamReader::new(output)), Box::pin(write.make_writer())))
}

/// The next standard output. If the command ends with only standard error to show, that is the error.
async fn next_output(channel: &mut ChannelReadHalf) -> std::io::Result<Option<Bytes>> {
    let mut complaint = Vec::new();
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } => return Ok(Some(Bytes::copy_from_slice(&data))),
            ChannelMsg::ExtendedData { data, .. } if complaint.len() < MAX_STDERR => complaint.extend_from_slice(&data),
            ChannelMsg::Close => break,
            _ => {}
        }
    }
    if complaint.is_empty() {
        return Ok(None);
    }
    Err(std::io::Error::other(format!("the server says: {}", String::from_utf8_lossy(&complaint).trim())))
}
