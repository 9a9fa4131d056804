//! Unpacks chart archives in memory. Only plain files are taken, so no link can lead anywhere.

use std::io::{Cursor, Read};

use md5::Digest;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};

use crate::api::{Failure, Limits, MIB, Reason};
use crate::content::{Files, join};

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::transient(Reason::ChartUnavailable, format!("this is not a readable tar or zip archive ({error})"))
}

/// The kind of archive is told from its first bytes.
pub fn unpack(bytes: &[u8], limits: &Limits) -> Result<Files, Failure> {
    let (mut files, mut total) = (Files::new(), 0);
    let mut add = |path: &str, entry: &mut dyn Read| {
        let mut content = Vec::new();
        entry.take(limits.rendered_mib * MIB + 1).read_to_end(&mut content).map_err(unreadable)?;
        total += content.len() + path.len();
        limits.check_rendered(total)?;
        files.insert(join("", path)?, content);
        limits.check_checkout("the archive", files.len() as u64, 0)
    };
    let stream: Box<dyn Read> = match bytes {
        [b'P', b'K', 3, 4, ..] => {
            let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
            for index in 0..archive.len() {
                let mut entry = archive.by_index(index).map_err(unreadable)?;
                let path = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
                if entry.is_file() && !path.ends_with('/') {
                    add(&path, &mut entry)?;
                }
            }
            return Ok(files);
        }
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::read::MultiBzDecoder::new(bytes)),
        [0xfd, b'7', b'z', ..] => Box::new(lzma_rust2::XzReader::new(bytes, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(bytes).map_err(unreadable)?),
        _ => Box::new(bytes),
    };
    // Headers and skipped entries can be made endless too.
    let mut archive = tar::Archive::new(stream.take(limits.rendered_mib * MIB * 4));
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(|error| unreadable(error.kind()))?;
        if entry.header().entry_type().is_file() {
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            add(&path, &mut entry)?;
        }
    }
    Ok(files)
}

/// Checks bytes against `type:hex`, or bare hex whose length tells the type.
pub fn check_sum(bytes: &[u8], checksum: &str) -> Result<(), Failure> {
    let expected = checksum.rsplit(':').next().unwrap_or_default();
    let found = match expected.len() {
        32 => hex::encode(md5::Md5::digest(bytes)),
        40 => hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes)),
        64 => hex::encode(digest(&SHA256, bytes)),
        128 => hex::encode(digest(&SHA512, bytes)),
        _ => {
            return Err(Failure::permanent(
                Reason::InvalidFleetYAML,
                "a checksum must be md5, sha1, sha256 or sha512, in hex",
            ));
        }
    };
    if found.eq_ignore_ascii_case(expected) {
        return Ok(());
    }
    Err(Failure::transient(Reason::ChecksumMismatch, format!("the download's checksum is {found}, not {expected}")))
}

/// The files of the chart in `directory`, or one level below it.
pub fn chart_in(files: Files, directory: &str) -> Result<Files, Failure> {
    let prefix = crate::content::child(&join("", directory)?, "");
    let roots = files.keys().filter_map(|path| path.strip_prefix(&prefix)?.strip_suffix("Chart.yaml"));
    let root =
        roots.filter(|root| root.is_empty() || root.find('/') == Some(root.len() - 1)).min_by_key(|root| root.len());
    let root = root.ok_or_else(|| {
        Failure::permanent(Reason::ChartNotFound, "there is no Chart.yaml at its top, or one level down")
    })?;
    let prefix = format!("{prefix}{root}");
    Ok(files.into_iter().filter_map(|(path, bytes)| Some((path.strip_prefix(&prefix)?.to_owned(), bytes))).collect())
}
