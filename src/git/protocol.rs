//! The upload-pack conversation, in protocol v2 or the older one, over any transport.

use std::collections::BTreeMap;
use std::io::Write;

use super::pkt::{self, DELIMITER, FLUSH, Packet, line};
use super::transport::{Connection, Version};
use super::{Remote, is_commit_id};
use crate::api::{Failure, Limits, Reason};
use crate::net::Error;

const MAX_REF_BYTES: usize = 32 << 20;
const MAX_CAPABILITIES: usize = 256;
const RECENT_COMMITS: u32 = 50;

/// While a pack is sent, the first byte of each packet says what the rest is.
const PACK_BAND: u8 = 1;
const ERROR_BAND: u8 = 3;

/// Refs by full name.
pub type Refs = BTreeMap<String, Ref>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ref {
    /// What to ask the server for. For an annotated tag, that is the tag object.
    pub object: String,
    pub commit: String,
}

/// How much to ask for, beside the wanted objects themselves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent<'a> {
    /// The files of the wanted commits are sent, and no history if the server can do that.
    Files,
    /// The same without the content of any file, for a server that `sends_files_later`.
    Directories,
    /// The last few commits are sent, without their files if the server can do that.
    RecentCommits,
    /// What this commit lacks is sent, without the files if the server can do that, and with no delta by offset.
    Since(&'a str),
    /// All that the wanted objects lead to is sent.
    Everything,
}

pub struct UploadPack {
    connection: Connection,
    version: Version,
    capabilities: Vec<String>,
    /// An old server lists every ref unasked; this is the first line of that list.
    first_advertised_ref: Option<String>,
}

impl UploadPack {
    pub async fn open(remote: &Remote) -> Result<Self, Error> {
        let connection = Connection::open(remote).await?;
        let mut upload_pack =
            Self { connection, version: Version::Old, capabilities: Vec::new(), first_advertised_ref: None };
        upload_pack.read_greeting().await?;
        if upload_pack.offers("object-format=sha256") {
            let failure = Failure::permanent(Reason::UnsupportedRepository, "SHA-256 repositories are not supported");
            return Err(failure.into());
        }
        Ok(upload_pack)
    }

    /// Learns the server's version and capabilities.
    async fn read_greeting(&mut self) -> Result<(), Error> {
        let mut first_line = self.read_line().await?.unwrap_or_default();
        // Over HTTP, the name of the service and a flush may come first.
        if first_line.starts_with("# service=") {
            pkt::read(&mut self.connection.reader).await?;
            first_line = self.read_line().await?.unwrap_or_default();
        }
        if first_line == "version 2" {
            self.version = Version::Two;
            while let Some(capability) = self.read_line().await? {
                if self.capabilities.len() < MAX_CAPABILITIES {
                    self.capabilities.push(capability);
                }
            }
        } else if let Some((first_ref, capabilities)) = first_line.split_once('\0') {
            self.capabilities = capabilities.split(' ').map(str::to_owned).collect();
            self.first_advertised_ref = Some(first_ref.to_owned());
        }
        Ok(())
    }

    /// The refs that start with any of the prefixes. Call it once, before `fetch_pack`.
    pub async fn refs(&mut self, prefixes: &[String]) -> Result<Refs, Error> {
        let mut next_line = match self.version {
            Version::Old => self.first_advertised_ref.take(),
            Version::Two => {
                self.connection.send(list_refs_request(prefixes), self.version).await?;
                self.read_line().await?
            }
        };
        let mut refs = Refs::new();
        let mut kept_bytes = 0;
        while let Some(text) = next_line {
            if let Some((name, listed)) = parse_ref(&text)
                && prefixes.iter().any(|prefix| name.starts_with(prefix))
            {
                kept_bytes += text.len();
                add_ref(&mut refs, name, listed);
            }
            if kept_bytes > MAX_REF_BYTES {
                return Err(Error::protocol("the server lists too many refs"));
            }
            next_line = self.read_line().await?;
        }
        Ok(refs)
    }

    /// An old server lists its refs before it listens. Call this in place of `refs`.
    pub async fn skip_refs(&mut self) -> Result<(), Error> {
        if self.version == Version::Old {
            self.refs(&[]).await?;
        }
        Ok(())
    }

    /// Whether the server can leave files out of a pack, and then takes more requests on the same connection.
    pub fn sends_files_later(&self) -> bool {
        self.version == Version::Two && self.offers_for_fetch("filter")
    }

    /// Streams a pack with the wanted objects into `sink`.
    pub async fn fetch_pack(
        &mut self,
        wants: &[&str],
        extent: Extent<'_>,
        sink: &mut (dyn Write + Send),
        limits: &Limits,
    ) -> Result<(), Error> {
        let request = match self.version {
            Version::Old => self.old_fetch_request(wants, extent)?,
            Version::Two => self.fetch_request(wants, extent),
        };
        self.connection.send(request, self.version).await?;
        self.skip_to_pack().await?;
        let mut received_bytes = 0;
        while let Packet::Data(data) = pkt::read(&mut self.connection.reader).await? {
            received_bytes += data.len() as u64;
            limits.check_checkout("the download", 0, received_bytes)?;
            match data.split_first() {
                Some((&PACK_BAND, pack)) => sink.write_all(pack).map_err(Failure::from)?,
                Some((&ERROR_BAND, message)) => return Err(pkt::server_error(message)),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn close(self) {
        self.connection.close().await;
    }

    fn fetch_request(&self, wants: &[&str], extent: Extent<'_>) -> String {
        let command = line("command=fetch");
        let mut options = [line("no-progress"), self.depth_line(extent)].concat();
        if !matches!(extent, Extent::Since(_)) {
            options += &line("ofs-delta");
        }
        match extent {
            Extent::RecentCommits if self.offers_for_fetch("filter") => options += &line("filter tree:0"),
            Extent::Directories | Extent::Since(_) if self.offers_for_fetch("filter") => {
                options += &line("filter blob:none");
            }
            _ => {}
        }
        [&command, DELIMITER, &options, &want_lines(wants), &have_line(extent), &line("done"), FLUSH].concat()
    }

    fn old_fetch_request(&self, wants: &[&str], extent: Extent<'_>) -> Result<String, Error> {
        let nothing_to_fetch = || Error::protocol("the server has nothing that Towline can fetch");
        let band = ["side-band-64k", "side-band"].into_iter().find(|band| self.offers(band));
        let band = band.ok_or_else(nothing_to_fetch)?;
        let (first, others) = wants.split_first().ok_or_else(nothing_to_fetch)?;
        // Azure DevOps turns away clients that do not ask for multi_ack.
        let mut capabilities = vec![band, "multi_ack_detailed", "multi_ack", "shallow", "no-progress"];
        if !matches!(extent, Extent::Since(_)) {
            capabilities.push("ofs-delta");
        }
        capabilities.retain(|capability| self.offers(capability));
        let first_want = line(&format!("want {first} {}", capabilities.join(" ")));
        Ok([&first_want, &want_lines(others), &self.depth_line(extent), FLUSH, &have_line(extent), &line("done")]
            .concat())
    }

    fn depth_line(&self, extent: Extent<'_>) -> String {
        match extent {
            Extent::Files | Extent::Directories if self.offers_for_fetch("shallow") => line("deepen 1"),
            Extent::RecentCommits if self.offers_for_fetch("shallow") => line(&format!("deepen {RECENT_COMMITS}")),
            _ => String::new(),
        }
    }

    fn offers(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|offered| offered == capability)
    }

    /// Version 2 lists `shallow` and `filter` among the features of its fetch command.
    fn offers_for_fetch(&self, feature: &str) -> bool {
        self.offers(feature)
            || self.capabilities.iter().any(|offered| offered.starts_with("fetch=") && offered.contains(feature))
    }

    async fn skip_to_pack(&mut self) -> Result<(), Error> {
        loop {
            let text = self.read_line().await?.unwrap_or_default();
            // An old server's last acknowledgement has no word after the id.
            if text == "packfile" || text == "NAK" || text.strip_prefix("ACK ").is_some_and(is_commit_id) {
                return Ok(());
            }
        }
    }

    async fn read_line(&mut self) -> Result<Option<String>, Error> {
        pkt::read_line(&mut self.connection.reader).await
    }
}

fn list_refs_request(prefixes: &[String]) -> String {
    let prefix_lines: String = prefixes.iter().map(|prefix| line(&format!("ref-prefix {prefix}"))).collect();
    [&line("command=ls-refs"), DELIMITER, &line("peel"), &prefix_lines, FLUSH].concat()
}

fn want_lines(objects: &[&str]) -> String {
    objects.iter().map(|object| line(&format!("want {object}"))).collect()
}

fn have_line(extent: Extent<'_>) -> String {
    if let Extent::Since(commit) = extent { line(&format!("have {commit}")) } else { String::new() }
}

/// Reads `OBJECT NAME [peeled:COMMIT]`, and returns the ref with its name.
fn parse_ref(text: &str) -> Option<(&str, Ref)> {
    let mut words = text.split(' ');
    let object = words.next()?;
    if !is_commit_id(object) {
        return None;
    }
    let name = words.next()?;
    let commit = match words.find_map(|word| word.strip_prefix("peeled:")) {
        Some(peeled) if is_commit_id(peeled) => peeled,
        _ => object,
    };
    Some((name, Ref { object: object.to_lowercase(), commit: commit.to_lowercase() }))
}

/// An old server gives an annotated tag's commit on a line of its own, named `TAG^{}`.
fn add_ref(refs: &mut Refs, name: &str, listed: Ref) {
    if let Some(tag_name) = name.strip_suffix("^{}")
        && let Some(tag) = refs.get_mut(tag_name)
    {
        tag.commit = listed.commit;
    } else {
        refs.insert(name.to_owned(), listed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotated_tag_leads_to_its_commit_in_either_version() {
        let object = "a".repeat(40);
        let commit = "b".repeat(40);
        let version_2 = format!("{object} refs/tags/v1 peeled:{commit}");
        let old_version = format!("{object} refs/tags/v1\n{commit} refs/tags/v1^{{}}\nshallow {commit}");
        for listing in [version_2, old_version] {
            let mut refs = Refs::new();
            for (name, listed) in listing.lines().filter_map(parse_ref) {
                add_ref(&mut refs, name, listed);
            }
            let tag = Ref { object: object.clone(), commit: commit.clone() };
            assert_eq!(refs, Refs::from([("refs/tags/v1".into(), tag)]));
        }
    }
}
