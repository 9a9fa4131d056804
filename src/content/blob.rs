//! The storage format of Contents.
//!
//! Format 1: a tar archive of plain files, compressed with zstd and cut into chunks. Its name is the
//! SHA-256 of the salt and the uncompressed archive, so a new compressor changes no name.

use std::fmt::Display;
use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::files::{Files, join};
use crate::api::{Content, ContentSpec, Failure, MIB, Reason, sha256};

pub const FORMAT: u32 = 1;
/// With base64 on top, a chunk is still well within etcd's usual limit of 1.5 MiB.
const CHUNK_BYTES: usize = 600 << 10;
/// This is past any sensible `limits.renderedMiB`. It only stops a forged Content from exhausting memory.
const MAX_ARCHIVE_BYTES: u64 = 512 * MIB;
const COMPRESSION_LEVEL: i32 = 3;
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

/// The name of the Content that holds one chunk of an archive.
pub fn chunk_name(name: &str, index: u32) -> String {
    if index == 0 { name.to_owned() } else { format!("{name}-{index}") }
}

/// The name of the archive that a Content is a chunk of.
pub fn archive_name(chunk: &str) -> &str {
    chunk.split('-').next().unwrap_or(chunk)
}

pub fn corrupt(name: &str, why: impl Display) -> Failure {
    Failure::transient(Reason::ContentUnreadable, format!("Content {name} {why}"))
}

impl Blob {
    pub fn pack(salt: &str, files: &Files) -> Result<Self, Failure> {
        let archive = write_archive(files)?;
        let compressed = zstd::bulk::compress(&archive, COMPRESSION_LEVEL)?;
        Ok(Self { name: name_of(salt, &archive), salt: salt.to_owned(), compressed })
    }

    /// The resources to store, in order: the first chunk comes last, so that its presence vouches for the rest.
    pub fn chunks(&self) -> Vec<Content> {
        let parts = self.compressed.chunks(CHUNK_BYTES);
        let count = u32::try_from(parts.len()).unwrap_or(u32::MAX);
        let mut contents = Vec::new();
        for (index, part) in (0..count).zip(parts) {
            let data = BASE64_STANDARD.encode(part);
            let spec = ContentSpec { format: FORMAT, salt: self.salt.clone(), chunks: count, data };
            contents.push(Content::new(&chunk_name(&self.name, index), spec));
        }
        contents.reverse();
        contents
    }

    /// Joins chunks, which must begin with the first.
    pub fn assemble(name: &str, chunks: &[ContentSpec]) -> Result<Self, Failure> {
        let mut blob = Self { name: name.to_owned(), salt: String::new(), compressed: Vec::new() };
        for chunk in chunks {
            if chunk.format != FORMAT {
                let problem = format!("Content {name} has format {}, which needs a newer Towline", chunk.format);
                return Err(Failure::transient(Reason::UnknownFormat, problem));
            }
            blob.salt.clone_from(&chunk.salt);
            BASE64_STANDARD
                .decode_vec(&chunk.data, &mut blob.compressed)
                .map_err(|_| corrupt(name, "is not base64"))?;
        }
        Ok(blob)
    }

    /// The files, if the archive is what its name says.
    pub fn unpack(&self) -> Result<Files, Failure> {
        let damaged = |_| corrupt(&self.name, "is damaged");
        let archive = decompress(&self.compressed).map_err(damaged)?;
        if name_of(&self.salt, &archive) != self.name {
            return Err(corrupt(&self.name, "does not match its digest"));
        }
        let mut files = Files::new();
        for entry in tar::Archive::new(archive.as_slice()).entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let mut bytes = Vec::new();
            entry.by_ref().take(archive.len() as u64).read_to_end(&mut bytes).map_err(damaged)?;
            let path = join("", &String::from_utf8_lossy(&entry.path_bytes()))?;
            files.insert(path, bytes);
        }
        Ok(files)
    }
}

fn write_archive(files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, bytes.as_slice())?;
    }
    archive.into_inner()
}

fn decompress(compressed: &[u8]) -> io::Result<Vec<u8>> {
    let mut archive = Vec::new();
    zstd::Decoder::new(compressed)?.take(MAX_ARCHIVE_BYTES).read_to_end(&mut archive)?;
    Ok(archive)
}
