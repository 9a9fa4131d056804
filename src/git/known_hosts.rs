//! OpenSSH's known_hosts format.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use russh::keys::PublicKey;

/// The name under which a host is listed.
pub fn entry_name(host: &str, port: u16) -> String {
    if port == 22 { host.to_owned() } else { format!("[{host}]:{port}") }
}

/// The keys listed for an entry, less the revoked ones.
pub fn keys_for(known_hosts: &str, entry: &str) -> Vec<PublicKey> {
    let (mut listed, mut revoked) = (Vec::new(), Vec::new());
    for line in known_hosts.lines() {
        let (keys, hosts, kind, key) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["@revoked", hosts, kind, key, ..] => (&mut revoked, hosts, kind, key),
            [hosts, kind, key, ..] if !hosts.starts_with(['#', '@']) => (&mut listed, hosts, kind, key),
            _ => continue,
        };
        if names(hosts, entry) {
            keys.extend(PublicKey::from_openssh(&format!("{kind} {key}")));
        }
    }
    listed.retain(|key| !revoked.contains(key));
    listed
}

fn names(hosts: &str, entry: &str) -> bool {
    if let Some((salt, hash)) = hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
        let (Ok(salt), Ok(hash)) = (BASE64_STANDARD.decode(salt), BASE64_STANDARD.decode(hash)) else { return false };
        return hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), entry.as_bytes(), &hash)
            .is_ok();
    }
    // Brackets are no wildcard here.
    let matches = |pattern: &str| crate::api::text::wildcard(&pattern.to_lowercase().replace('[', "[[]"), entry);
    let (refusals, patterns): (Vec<_>, Vec<_>) = hosts.split(',').partition(|pattern| pattern.starts_with('!'));
    patterns.into_iter().any(matches) && !refusals.iter().any(|pattern| matches(&pattern[1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIPPED: &str = include_str!("../../charts/towline/files/known_hosts");

    #[test]
    fn the_chart_has_the_keys_that_github_publishes() {
        let prints: Vec<_> = keys_for(SHIPPED, "github.com")
            .iter()
            .map(|key| key.fingerprint(russh::keys::HashAlg::Sha256).to_string())
            .collect();
        assert!(prints.contains(&"SHA256:+DiY3wvvV6TuJJhbpZisF/zLDA0zPMSvHdkr4UvCOqU".to_owned()), "{prints:?}");
        for (entry, count) in
            [("[ssh.github.com]:443", 3), ("gitlab.com", 3), ("bitbucket.org", 3), ("ssh.dev.azure.com", 1)]
        {
            assert_eq!(keys_for(SHIPPED, entry).len(), count, "{entry}");
        }
    }

    #[test]
    fn wildcards_negations_and_revocations_count() {
        let key = keys_for(SHIPPED, "github.com")[0].to_openssh().unwrap();
        let list = format!("*.a.test,![x.a.test]:22,!bad.a.test,[b.test]:2222 {key}\n@revoked old.a.test {key}");
        for (entry, count) in
            [("git.a.test", 1), ("bad.a.test", 0), ("old.a.test", 0), ("[b.test]:2222", 1), ("b.test", 0)]
        {
            assert_eq!(keys_for(&list, entry).len(), count, "{entry}");
        }
    }
}
