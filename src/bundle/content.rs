//! The storage format of Contents.
//!
//! Format 1: a tar archive of plain files, compressed with zstd and cut into chunks. Its name is the
//! SHA-256 of the salt and the uncompressed archive, so a new compressor changes no name.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Files;
use crate::api::{Content, ContentSpec, Failure, MIB, Reason, sha256};
use crate::manifest::Object;

pub const FORMAT: u32 = 1;
/// With base64 on top, well within etcd's usual 1.5 MiB.
const CHUNK_BYTES: usize = 600 << 10;
/// Past any sensible `limits.renderedMiB`; it only stops a forged Content from exhausting memory.
const MAX_ARCHIVE: u64 = 512 * MIB;
const MAX_CHUNKS: u32 = 1024;
const NAME_DIGITS: usize = 40;

/// A packed archive.
#[derive(Clone, Debug)]
pub struct Blob {
    pub name: String,
    salt: String,
    compressed: Vec<u8>,
}

fn name_of(salt: &str, archive: &[u8]) -> String {
    sha256(&[salt.as_bytes(), b"\0", archive])[..NAME_DIGITS].to_owned()
}

pub fn chunk_name(name: &str, index: u32) -> String {
    if index == 0 { name.to_owned() } else { format!("{name}-{index}") }
}

/// The name of the archive that a Content is a chunk of.
pub fn archive_name(chunk: &str) -> &str {
    chunk.split('-').next().unwrap_or(chunk)
}

pub fn corrupt(name: &str, why: impl std::fmt::Display) -> Failure {
    Failure::passing(Reason::ContentUnreadable, format!("Content {name} {why}"))
}

impl Blob {
    pub fn pack(salt: &str, files: &Files) -> Result<Self, Failure> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, bytes) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, path, bytes.as_slice())?;
        }
        let archive = archive.into_inner()?;
        Ok(Self {
            name: name_of(salt, &archive),
            salt: salt.to_owned(),
            compressed: zstd::bulk::compress(&archive, 3)?,
        })
    }

    /// The resources to store, in order: the first chunk comes last, so that its presence vouches for the rest.
    pub fn chunks(&self) -> Vec<Content> {
        let parts = self.compressed.chunks(CHUNK_BYTES);
        let chunks = u32::try_from(parts.len()).unwrap_or(u32::MAX);
        let content = |(index, part)| {
            let spec =
                ContentSpec { format: FORMAT, salt: self.salt.clone(), chunks, data: BASE64_STANDARD.encode(part) };
            Content::new(&chunk_name(&self.name, index), spec)
        };
        (0..chunks).zip(parts).map(content).rev().collect()
    }

    /// Joins chunks, first chunk first.
    pub fn assemble(name: &str, chunks: &[ContentSpec]) -> Result<Self, Failure> {
        let mut blob = Self { name: name.to_owned(), salt: String::new(), compressed: Vec::new() };
        for chunk in chunks {
            if chunk.format != FORMAT {
                let problem = format!("Content {name} has format {}, which needs a newer Towline", chunk.format);
                return Err(Failure::passing(Reason::UnknownFormat, problem));
            }
            blob.salt.clone_from(&chunk.salt);
            BASE64_STANDARD
                .decode_vec(&chunk.data, &mut blob.compressed)
                .map_err(|_| corrupt(name, "is not base64"))?;
        }
        Ok(blob)
    }

    /// Reads an archive's chunks from the API server.
    pub async fn fetch(client: &kube::Client, namespace: &str, name: &str) -> Result<Self, Failure> {
        let api = kube::Api::<Content>::namespaced(client.clone(), namespace);
        let (mut chunks, mut count) = (Vec::new(), 1);
        for index in 0..MAX_CHUNKS {
            if index == count {
                break;
            }
            let chunk = api.get_opt(&chunk_name(name, index)).await;
            let chunk = chunk.map_err(|error| Failure::passing(Reason::APIError, crate::runtime::describe(&error)))?;
            chunks.push(chunk.ok_or_else(|| corrupt(name, "is missing"))?.spec);
            count = chunks[0].chunks.max(1);
        }
        Self::assemble(name, &chunks)
    }

    /// Reads an archive from the API server, and unpacks it off the async thread.
    pub async fn fetch_files(client: &kube::Client, namespace: &str, name: &str) -> Result<Files, Failure> {
        let blob = Self::fetch(client, namespace, name).await?;
        tokio::task::spawn_blocking(move || blob.unpack()).await?
    }

    /// The files, if the archive is what its name says.
    pub fn unpack(&self) -> Result<Files, Failure> {
        let damaged = |_| corrupt(&self.name, "is damaged");
        let mut archive = Vec::new();
        let decoder = zstd::Decoder::new(self.compressed.as_slice()).map_err(damaged)?;
        decoder.take(MAX_ARCHIVE).read_to_end(&mut archive).map_err(damaged)?;
        if name_of(&self.salt, &archive) != self.name {
            return Err(corrupt(&self.name, "does not match its digest"));
        }
        let mut files = Files::new();
        for entry in tar::Archive::new(archive.as_slice()).entries().map_err(damaged)? {
            let (mut entry, mut bytes) = (entry.map_err(damaged)?, Vec::new());
            entry.by_ref().take(archive.len() as u64).read_to_end(&mut bytes).map_err(damaged)?;
            files.insert(super::checkout::join("", &String::from_utf8_lossy(&entry.path_bytes()))?, bytes);
        }
        Ok(files)
    }
}

pub(super) fn json_file(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("JSON values can be written")
}

pub(super) fn from_json_file<T: DeserializeOwned>(files: &Files, path: &str) -> Result<T, Failure> {
    let parsed = files.get(path).and_then(|bytes| serde_json::from_slice(bytes).ok());
    parsed.ok_or_else(|| Failure::lasting(Reason::UnknownFormat, format!("the Content holds no readable {path}")))
}

/// What a bundle deploys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Payload {
    /// Finished objects. With a chart, they are added to its output.
    pub objects: Vec<Object>,
    pub chart: Files,
    /// A kustomization to run over the chart's output.
    pub kustomization: Option<Kustomization>,
}

/// A kustomization with every file that it reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kustomization {
    pub directory: String,
    pub files: Files,
}

impl Payload {
    pub fn into_files(self) -> Files {
        let mut files = Files::from([("objects.json".to_owned(), json_file(&self.objects))]);
        files.extend(self.chart.into_iter().map(|(path, bytes)| (format!("chart/{path}"), bytes)));
        if let Some(kustomization) = self.kustomization {
            files.insert("kustomize.json".into(), json_file(&kustomization.directory));
            files.extend(kustomization.files.into_iter().map(|(path, bytes)| (format!("kustomize/{path}"), bytes)));
        }
        files
    }

    pub fn from_files(files: Files) -> Result<Self, Failure> {
        let mut payload = Self { objects: from_json_file(&files, "objects.json")?, ..Self::default() };
        if files.contains_key("kustomize.json") {
            payload.kustomization =
                Some(Kustomization { directory: from_json_file(&files, "kustomize.json")?, files: Files::new() });
        }
        for (path, bytes) in files {
            match (path.split_once('/'), &mut payload.kustomization) {
                (Some(("chart", path)), _) => drop(payload.chart.insert(path.to_owned(), bytes)),
                (Some(("kustomize", path)), Some(kustomization)) => {
                    drop(kustomization.files.insert(path.to_owned(), bytes));
                }
                _ => {}
            }
        }
        Ok(payload)
    }
}
