//! Checks that a listed key signed a commit.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::packet::SignatureType;
use russh::keys::ssh_key::{PublicKey, SshSig};

use super::object::CommitObject;
use crate::api::text::short;
use crate::api::{Failure, Reason};
use crate::manifest::{SecretData, secret_text};

const PGP_HEADER: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Default)]
struct Keyring {
    ssh: Vec<PublicKey>,
    pgp: Vec<SignedPublicKey>,
}

impl Keyring {
    fn read(secret: &SecretData) -> Result<Self, Failure> {
        let mut keyring = Self::default();
        for name in secret.keys() {
            let text = secret_text(secret, name);
            let ssh_keys = ssh_keys_in(&text);
            let pgp_keys = pgp_keys_in(&text);
            if ssh_keys.is_empty() && pgp_keys.is_empty() {
                let problem =
                    format!("the key {name:?} of the verify Secret holds no SSH or armoured OpenPGP public key");
                return Err(Failure::permanent(Reason::InvalidSecret, problem));
            }
            keyring.ssh.extend(ssh_keys);
            keyring.pgp.extend(pgp_keys);
        }
        Ok(keyring)
    }

    fn accepts(&self, signature: &str, signed: &[u8]) -> bool {
        if let Ok(signature) = SshSig::from_pem(signature) {
            return self.ssh.iter().any(|key| key.verify("git", signed, &signature).is_ok());
        }
        let Ok((signature, _)) = DetachedSignature::from_string(signature) else { return false };
        self.pgp.iter().any(|key| pgp_key_accepts(key, &signature, signed))
    }
}

fn ssh_keys_in(text: &str) -> Vec<PublicKey> {
    text.lines().filter(|line| !line.starts_with('#')).filter_map(ssh_key_in_line).collect()
}

/// A line of allowed_signers has an address and options before the key.
fn ssh_key_in_line(line: &str) -> Option<PublicKey> {
    let words: Vec<_> = line.split_whitespace().collect();
    words.windows(2).find_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok())
}

fn pgp_keys_in(text: &str) -> Vec<SignedPublicKey> {
    let mut keys = Vec::new();
    for block in text.split(PGP_HEADER).skip(1) {
        let armoured = format!("{PGP_HEADER}{block}\n");
        let Ok((parsed, _headers)) = SignedPublicKey::from_string_many(&armoured) else { continue };
        keys.extend(parsed.filter_map(Result::ok));
    }
    keys
}

/// Whether the key or one of its subkeys made the signature, and has not been revoked.
fn pgp_key_accepts(key: &SignedPublicKey, signature: &DetachedSignature, signed: &[u8]) -> bool {
    if !key.details.revocation_signatures.is_empty() {
        return false;
    }
    let mut subkeys = key.public_subkeys.iter().filter(|subkey| !is_revoked(subkey));
    signature.verify(key, signed).is_ok() || subkeys.any(|subkey| signature.verify(subkey, signed).is_ok())
}

fn is_revoked(subkey: &SignedPublicSubKey) -> bool {
    subkey.signatures.iter().any(|signature| signature.typ() == Some(SignatureType::SubkeyRevocation))
}

pub fn verify(id: &str, commit: &CommitObject, keys: &SecretData) -> Result<(), Failure> {
    let keyring = Keyring::read(keys)?;
    let refusal =
        |problem: &str| Failure::permanent(Reason::SignatureRefused, format!("commit {} {problem}", short(id)));
    let Some(signature) = &commit.signature else { return Err(refusal("is not signed")) };
    if !keyring.accepts(signature, &commit.unsigned) {
        return Err(refusal("is not signed by any key in spec.verify.secretName"));
    }
    Ok(())
}
