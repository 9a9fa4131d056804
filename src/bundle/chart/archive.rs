//! Unpacks chart archives in memory. Only plain files are taken, so no link can lead anywhere.

use std::fmt::Display;
use std::io::{Cursor, Read};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;
use zip::ZipArchive;

use crate::api::{Failure, Limits, MIB, Reason};
use crate::bundle::source::file_name::CHART_FILE;
use crate::content::{Files, child, join};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BZIP2_MAGIC: &[u8] = b"BZh";
const XZ_MAGIC: &[u8] = b"\xfd7z";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// The files of the chart in an archive's `directory`, or one level below it.
pub fn unpack_chart(bytes: &[u8], directory: &str, limits: &Limits) -> Result<Files, Failure> {
    let files = unpack(bytes, limits)?;
    let directory_prefix = child(&join("", directory)?, "");
    let chart_prefix = find_chart_prefix(&files, &directory_prefix).ok_or_else(no_chart_file)?;
    let mut chart = Files::new();
    for (path, content) in files {
        if let Some(path_in_chart) = path.strip_prefix(&chart_prefix) {
            chart.insert(path_in_chart.to_owned(), content);
        }
    }
    Ok(chart)
}

pub fn no_chart_file() -> Failure {
    Failure::permanent(Reason::ChartNotFound, "there is no Chart.yaml at its top, or one level down")
}

/// What the paths of the chart's files start with. Of several charts, the one with the shortest path counts.
fn find_chart_prefix(files: &Files, directory_prefix: &str) -> Option<String> {
    let is_one_directory = |prefix: &str| prefix.strip_suffix('/').is_some_and(|name| !name.contains('/'));
    let shortest = files
        .keys()
        .filter_map(|path| path.strip_prefix(directory_prefix)?.strip_suffix(CHART_FILE))
        .filter(|prefix| prefix.is_empty() || is_one_directory(prefix))
        .min_by_key(|prefix| prefix.len())?;
    Some(format!("{directory_prefix}{shortest}"))
}

/// Unpacks every file. The kind of archive is told from its first bytes.
pub fn unpack(bytes: &[u8], limits: &Limits) -> Result<Files, Failure> {
    let mut unpacker = Unpacker { limits, files: Files::new(), size: 0 };
    if bytes.starts_with(ZIP_MAGIC) {
        unpacker.add_zip(bytes)?;
    } else {
        unpacker.add_tar(decompressed(bytes)?)?;
    }
    Ok(unpacker.files)
}

fn decompressed(bytes: &[u8]) -> Result<Box<dyn Read + '_>, Failure> {
    if bytes.starts_with(GZIP_MAGIC) {
        Ok(Box::new(MultiGzDecoder::new(bytes)))
    } else if bytes.starts_with(BZIP2_MAGIC) {
        Ok(Box::new(MultiBzDecoder::new(bytes)))
    } else if bytes.starts_with(XZ_MAGIC) {
        let allow_multiple_streams = true;
        Ok(Box::new(XzReader::new(bytes, allow_multiple_streams)))
    } else if bytes.starts_with(ZSTD_MAGIC) {
        Ok(Box::new(zstd::Decoder::new(bytes).map_err(unreadable)?))
    } else {
        Ok(Box::new(bytes))
    }
}

struct Unpacker<'a> {
    limits: &'a Limits,
    files: Files,
    size: usize,
}

impl Unpacker<'_> {
    fn add_zip(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(unreadable)?;
            let path = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            if entry.is_file() && !path.ends_with('/') {
                self.add_file(&path, entry)?;
            }
        }
        Ok(())
    }

    fn add_tar(&mut self, stream: impl Read) -> Result<(), Failure> {
        // The whole stream has a limit, because headers and skipped entries can be made endless too.
        let mut archive = tar::Archive::new(stream.take(self.limits.rendered_mib * MIB * 4));
        for entry in archive.entries().map_err(unreadable)? {
            let entry = entry.map_err(|error| unreadable(error.kind()))?;
            if entry.header().entry_type().is_file() {
                let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                self.add_file(&path, entry)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &str, entry: impl Read) -> Result<(), Failure> {
        let mut content = Vec::new();
        entry.take(self.limits.rendered_mib * MIB + 1).read_to_end(&mut content).map_err(unreadable)?;
        self.size += content.len() + path.len();
        self.limits.check_rendered(self.size)?;
        self.files.insert(join("", path)?, content);
        self.limits.check_checkout("the archive", self.files.len() as u64, 0)
    }
}

fn unreadable(error: impl Display) -> Failure {
    Failure::transient(Reason::ChartUnavailable, format!("this is not a readable tar or zip archive ({error})"))
}
