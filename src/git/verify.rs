//! Checks that a listed key signed a commit.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::packet::{Signature, SignatureType};
use russh::keys::ssh_key::{PublicKey, SshSig};

use super::Commit;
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
    fn read(data: &SecretData) -> Result<Self, Failure> {
        let mut ring = Self::default();
        for name in data.keys() {
            let (text, before) = (secret_text(data, name), ring.ssh.len() + ring.pgp.len());
            for block in text.split(PGP_HEADER).skip(1) {
                let armoured = format!("{PGP_HEADER}{block}\n");
                ring.pgp.extend(
                    SignedPublicKey::from_string_many(&armoured).into_iter().flat_map(|(keys, _)| keys).flatten(),
                );
            }
            // A line of allowed_signers has an address and options before the key.
            for line in text.lines().filter(|line| !line.starts_with('#')) {
                let words: Vec<_> = line.split_whitespace().collect();
                ring.ssh.extend(words.windows(2).find_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok()));
            }
            if ring.ssh.len() + ring.pgp.len() == before {
                let problem =
                    format!("the key {name:?} of the verify Secret holds no SSH or armoured OpenPGP public key");
                return Err(Failure::permanent(Reason::InvalidSecret, problem));
            }
        }
        Ok(ring)
    }

    fn accepts(&self, signature: &str, signed: &[u8]) -> bool {
        if let Ok(signature) = SshSig::from_pem(signature) {
            return self.ssh.iter().any(|key| key.verify("git", signed, &signature).is_ok());
        }
        let Ok((signature, _)) = DetachedSignature::from_string(signature) else { return false };
        let revokes = |signature: &Signature| signature.typ() == Some(SignatureType::SubkeyRevocation);
        self.pgp.iter().filter(|key| key.details.revocation_signatures.is_empty()).any(|key| {
            let mut subkeys = key.public_subkeys.iter().filter(|subkey| !subkey.signatures.iter().any(revokes));
            signature.verify(key, signed).is_ok() || subkeys.any(|subkey| signature.verify(subkey, signed).is_ok())
        })
    }
}

pub fn verify(commit: &Commit, keys: &SecretData) -> Result<(), Failure> {
    let keyring = Keyring::read(keys)?;
    let problem = match commit.repository.extract_signature(&commit.oid, None) {
        Ok((signature, signed)) if keyring.accepts(&String::from_utf8_lossy(&signature), &signed) => return Ok(()),
        Ok(_) => "is not signed by any key in spec.verify.secretName",
        Err(_) => "is not signed",
    };
    Err(Failure::permanent(Reason::SignatureRefused, format!("commit {} {problem}", short(&commit.id))))
}
