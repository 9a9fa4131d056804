//! The upload-pack conversation, in protocol v2 or the older one, over any transport.

use std::collections::BTreeMap;
use std::io::Write;

use futures::TryStreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::io::{AsyncWriteExt, BufReader};

use super::pkt::{self, DELIMITER, FLUSH, Packet, line};
use super::stream::{Reader, Writer};
use super::{Remote, is_commit_id, ssh};
use crate::api::{Failure, Limits, Reason};
use crate::net::url::Scheme;
use crate::net::{Error, http, tcp};

const MAX_REF_BYTES: usize = 32 << 20;
const MAX_CAPABILITIES: usize = 256;

/// Refs by full name.
pub type Refs = BTreeMap<String, Ref>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ref {
    /// What to ask the server for. For an annotated tag, that is the tag object.
    pub object: String,
    pub commit: String,
}

enum Transport {
    Http { client: reqwest::Client, address: String, login: Option<(String, String)> },
    Stream(Writer),
}

pub struct UploadPack {
    transport: Transport,
    reader: Reader,
    capabilities: Vec<String>,
    /// An old server lists every ref unasked; this is the first line of that list.
    advertised: Option<String>,
    v2: bool,
}

fn body(response: reqwest::Response) -> Reader {
    let chunks = response.bytes_stream().map_err(|error| std::io::Error::other(error.without_url()));
    Box::pin(tokio_util::io::StreamReader::new(chunks))
}

async fn connect_http(remote: &Remote) -> Result<(Transport, Reader), Error> {
    let (client, login) = (http::client(&remote.trust)?, remote.login().await?);
    let headers = HeaderMap::from_iter([(
        ::http::HeaderName::from_static("git-protocol"),
        HeaderValue::from_static("version=2"),
    )]);
    let address = format!("{}/info/refs?service=git-upload-pack", remote.url.to_string().trim_end_matches('/'));
    let (response, login) = http::get(&client, &address, login.as_ref(), headers).await?;
    let is_git = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-git-upload-pack"));
    let mut address = response.url().clone();
    let Some(base) = address.path().strip_suffix("/info/refs").filter(|_| is_git).map(str::to_owned) else {
        return Err(Error::protocol(
            "this is a web page or a plain file server, not a git server; check the URL and the credentials",
        ));
    };
    address.set_path(&format!("{base}/git-upload-pack"));
    address.set_query(None);
    Ok((Transport::Http { client, address: address.into(), login: login.cloned() }, body(response)))
}

async fn connect(remote: &Remote) -> Result<(Transport, Reader), Error> {
    let url = &remote.url;
    match url.scheme {
        Scheme::Http | Scheme::Https => connect_http(remote).await,
        Scheme::Ssh => ssh::upload_pack(remote).await.map(|(reader, writer)| (Transport::Stream(writer), reader)),
        Scheme::Git => {
            let (reader, mut writer) = tcp::connect(url).await?.into_split();
            let hello = format!("git-upload-pack {}\0host={}\0\0version=2\0", url.decoded_path(), url.authority());
            writer.write_all(format!("{:04x}{hello}", hello.len() + 4).as_bytes()).await?;
            Ok((Transport::Stream(Box::pin(writer)), Box::pin(BufReader::new(reader))))
        }
    }
}

impl UploadPack {
    pub async fn open(remote: &Remote) -> Result<Self, Error> {
        let (transport, mut reader) = connect(remote).await?;
        let mut first = pkt::read_line(&mut reader).await?.unwrap_or_default();
        if first.starts_with("# service=") {
            pkt::read(&mut reader).await?;
            first = pkt::read_line(&mut reader).await?.unwrap_or_default();
        }
        let mut upload_pack =
            Self { transport, reader, capabilities: Vec::new(), advertised: None, v2: first == "version 2" };
        if let Some((first_ref, capabilities)) = first.split_once('\0') {
            upload_pack.capabilities = capabilities.split(' ').map(str::to_owned).collect();
            upload_pack.advertised = Some(first_ref.to_owned());
        }
        while upload_pack.v2
            && let Some(capability) = pkt::read_line(&mut upload_pack.reader).await?
        {
            upload_pack.capabilities.push(capability);
            upload_pack.capabilities.truncate(MAX_CAPABILITIES);
        }
        if upload_pack.offers("object-format=sha256") {
            return Err(
                Failure::permanent(Reason::UnsupportedRepository, "SHA-256 repositories are not supported").into()
            );
        }
        Ok(upload_pack)
    }

    fn offers(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|offered| offered == capability)
    }

    async fn send(&mut self, request: String) -> Result<(), Error> {
        match &mut self.transport {
            Transport::Stream(writer) => {
                writer.write_all(request.as_bytes()).await?;
                writer.flush().await?;
            }
            Transport::Http { client, address, login } => {
                let mut post = http::with_login(client.post(&*address), login.as_ref())
                    .header(CONTENT_TYPE, "application/x-git-upload-pack-request")
                    .header("accept", "application/x-git-upload-pack-result");
                if self.v2 {
                    post = post.header("git-protocol", "version=2");
                }
                // A body that was read to its end leaves the connection fit for this request.
                tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await?;
                self.reader = body(http::accepted(post.body(request).send().await?, login.is_some())?);
            }
        }
        Ok(())
    }

    /// Ends the conversation politely, so that the server logs no error and the connection can be reused.
    pub async fn close(mut self) {
        let _ = match &mut self.transport {
            Transport::Stream(writer) => writer.write_all(FLUSH.as_bytes()).await,
            Transport::Http { .. } => tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await.map(drop),
        };
    }

    /// The refs that start with any of the prefixes. Call it once, before `fetch_pack`.
    pub async fn refs(&mut self, prefixes: &[String]) -> Result<Refs, Error> {
        let mut next = self.advertised.take();
        if self.v2 {
            let asked: String = prefixes.iter().map(|prefix| line(&format!("ref-prefix {prefix}"))).collect();
            self.send([&line("command=ls-refs"), DELIMITER, &line("peel"), &asked, FLUSH].concat()).await?;
            next = pkt::read_line(&mut self.reader).await?;
        }
        let (mut refs, mut bytes) = (Refs::new(), 0);
        while let Some(text) = next {
            if let Some((name, found)) =
                parse_ref(&text).filter(|(name, _)| prefixes.iter().any(|p| name.starts_with(p)))
            {
                bytes += text.len();
                match name.strip_suffix("^{}").and_then(|tag| refs.get_mut(tag)) {
                    Some(tag) => tag.commit = found.commit,
                    None => drop(refs.insert(name.to_owned(), found)),
                }
            }
            if bytes > MAX_REF_BYTES {
                return Err(Error::protocol("the server lists too many refs"));
            }
            next = pkt::read_line(&mut self.reader).await?;
        }
        Ok(refs)
    }

    fn fetch_request(&self, wants: &[&str], shallow: bool) -> Result<String, Error> {
        let can_shallow =
            self.capabilities.iter().any(|c| c == "shallow" || (c.starts_with("fetch=") && c.contains("shallow")));
        let depth = if shallow && can_shallow { line("deepen 1") } else { String::new() };
        let want = |id: &&str| line(&format!("want {id}"));
        if self.v2 {
            let wants: String = wants.iter().map(want).collect();
            let options = [line("ofs-delta"), line("no-progress"), depth].concat();
            return Ok([&line("command=fetch"), DELIMITER, &options, &wants, &line("done"), FLUSH].concat());
        }
        let band = ["side-band-64k", "side-band"].into_iter().find(|band| self.offers(band));
        let (Some(band), Some((first, rest))) = (band, wants.split_first()) else {
            return Err(Error::protocol("the server has nothing that Towline can fetch"));
        };
        // Azure DevOps turns away clients that do not ask for multi_ack.
        let known = [band, "multi_ack_detailed", "multi_ack", "ofs-delta", "shallow", "no-progress"];
        let chosen: Vec<_> = known.into_iter().filter(|capability| self.offers(capability)).collect();
        let rest: String = rest.iter().map(want).collect();
        Ok([&line(&format!("want {first} {}", chosen.join(" "))), &rest, &depth, FLUSH, &line("done")].concat())
    }

    /// Streams a pack with the wanted objects into `sink`.
    pub async fn fetch_pack(
        &mut self,
        wants: &[&str],
        shallow: bool,
        sink: &mut (dyn Write + Send),
        limits: &Limits,
    ) -> Result<(), Error> {
        self.send(self.fetch_request(wants, shallow)?).await?;
        while !matches!(pkt::read_line(&mut self.reader).await?.as_deref(), Some("packfile" | "NAK")) {}
        let mut size = 0;
        while let Packet::Data(data) = pkt::read(&mut self.reader).await? {
            size += data.len() as u64;
            limits.check_checkout("the download", 0, size)?;
            match data.split_first() {
                Some((1, pack)) => sink.write_all(pack).map_err(Failure::from)?,
                Some((3, text)) => {
                    return Err(Error::protocol(format!("the server says: {}", String::from_utf8_lossy(text).trim())));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn parse_ref(text: &str) -> Option<(&str, Ref)> {
    let mut words = text.split(' ');
    let (object, name) = (words.next().filter(|id| is_commit_id(id))?, words.next()?);
    let commit = words.find_map(|word| word.strip_prefix("peeled:")).filter(|id| is_commit_id(id)).unwrap_or(object);
    Some((name, Ref { object: object.to_lowercase(), commit: commit.to_lowercase() }))
}
