use futures::executor::block_on;

use super::pkt::{self, Packet};
use crate::api::range::{Range, parse_version};
use crate::fuzzing::{fuzz, fuzz_text};
use crate::net::Url;

const URLS: [&str; 6] = [
    "https://git.test/team/shop.git",
    "http://user@[::1]:8080/a%20b/",
    "git@git.test:team/shop",
    "ssh://git@ssh.git.test:443/~me/shop.git",
    "git://git.test/shop",
    "acme@vs-ssh.visualstudio.com:v3/acme/My%20Project/shop",
];
const URL_WORDS: &str = ": @ :// [ ] ? # %00 %0a %2f %2e%2e ./ ../ .git file: ext:: -oProxyCommand= :0 :65536 _git";

#[test]
fn a_url_shows_no_user_and_leads_to_its_own_host() {
    fuzz_text(&URLS, URL_WORDS, |text| {
        let Ok(url) = Url::parse(text) else { return false };
        // This is the text that requests go to, with the credentials of `url`.
        let shown = Url::parse(&url.to_string()).unwrap();
        assert!(shown.user.is_empty() && url.shares_credentials_with(&shown), "{url:?} became {shown:?}");
        assert!(!url.path.starts_with('-') && !url.decoded_path().contains(char::is_control), "{url:?}");
        assert!(url.identity().contains('/'));
        true
    });
}

#[test]
fn a_relative_url_stays_on_its_host() {
    fuzz_text(&["../other.git", "./sub", "../../x/y"], URL_WORDS, |text| {
        let bases = URLS.map(|base| Url::parse(base).unwrap());
        if text.starts_with("./") || text.starts_with("../") {
            for base in &bases {
                let Ok(url) = base.join(text) else { continue };
                assert!(base.shares_credentials_with(&Url::parse(&url.to_string()).unwrap()), "{url:?}");
                assert!(!url.path.starts_with('-') && !url.decoded_path().contains(char::is_control), "{url:?}");
            }
        }
        bases[0].join(text).is_ok()
    });
}

#[test]
fn packets_hold_just_the_bytes_that_were_sent() {
    let sample = [&pkt::line("version 2"), pkt::DELIMITER, &pkt::line("want it"), "0004", pkt::FLUSH].concat();
    fuzz(&[sample], "0000 0001 0002 0003 0004 0005 fff0 ffff +001 0008ERR", |bytes| {
        let mut rest = bytes;
        while !rest.is_empty() {
            let before = rest;
            let Ok(packet) = block_on(pkt::read(&mut rest)) else { return false };
            let (header, sent) = before[..before.len() - rest.len()].split_at(4);
            let length = usize::from_str_radix(std::str::from_utf8(header).unwrap(), 16).unwrap();
            match packet {
                Packet::Data(data) => {
                    assert_eq!(data, sent);
                    assert_eq!(data.len() + 4, length);
                }
                Packet::Flush | Packet::Delimiter => assert!(sent.is_empty() && length < 3),
            }
        }
        true
    });
}

#[test]
fn alternatives_of_ranges_add_up() {
    let versions =
        ["0.0.0", "1.2.3", "1.3.0-rc.1", "18446744073709551615.0.0"].map(|text| parse_version(text).unwrap());
    let added = parse_version("1.2.3").unwrap();
    let samples = ["^1.2.3", ">=1.2 <2", "~0.x || 1.2 - 1.9", "!=1.3.0-rc.1"];
    fuzz_text(&samples, "x * ^ ~ > < = ! , || . + v 18446744073709551615", |text| {
        let Ok(range) = Range::parse(text) else { return false };
        let wider = Range::parse(&format!("{text} || {added}")).unwrap();
        for version in &versions {
            assert_eq!(wider.contains(version), range.contains(version) || *version == added);
        }
        true
    });
}
