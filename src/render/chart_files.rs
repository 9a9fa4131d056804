//! Looks into a chart's files, those of its packed subcharts included.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use crate::api::{Failure, Limits, MIB, Reason};
use crate::content::{Files, write_files};
use crate::manifest::{decode, list_at};

/// Helm has these built in, and fetches any other.
const KNOWN_DRAFTS: [&str; 6] =
    ["schema", "draft-04/schema", "draft-06/schema", "draft-07/schema", "draft/2019-09/schema", "draft/2020-12/schema"];

/// Every file, with each packed subchart as a directory. An archive may hold a path twice.
fn all_files(chart: &Files, limits: &Limits) -> Result<Vec<(String, Vec<u8>)>, Failure> {
    let mut to_visit: Vec<_> = chart.clone().into_iter().collect();
    let mut files = Vec::new();
    let mut unpacked_bytes = 0;
    while let Some((path, bytes)) = to_visit.pop() {
        // Helm takes a byte order mark off every file, an archive too.
        let packed = &bytes[bytes.chunks(3).take_while(|chunk| *chunk == "\u{feff}".as_bytes()).count() * 3..];
        let is_packed_subchart =
            path.starts_with("charts/") && path.contains(".tgz") && packed.starts_with(b"\x1f\x8b");
        if !is_packed_subchart {
            files.push((path, bytes));
            continue;
        }
        let unreadable = |error: std::io::Error| Failure::permanent(Reason::InvalidChart, format!("{path}: {error}"));
        let mut tar = Vec::new();
        let most = limits.rendered_mib * MIB + 1;
        MultiGzDecoder::new(packed).take(most).read_to_end(&mut tar).map_err(unreadable)?;
        unpacked_bytes += tar.len();
        limits.check_rendered(unpacked_bytes)?;
        to_visit.extend(entries_of(&tar, &path.replace(".tgz", "")).map_err(unreadable)?);
    }
    Ok(files)
}

/// As in Helm, an archive's top directory is left out of its paths, and either slash divides them.
fn entries_of(tar: &[u8], directory: &str) -> std::io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        if let Some((_, inner)) = name.split_once('/').filter(|_| !entry.header().entry_type().is_dir()) {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.push((format!("{directory}/{inner}"), bytes));
        }
    }
    Ok(files)
}

/// The chart with each packed subchart as a directory.
pub fn unpacked(chart: &Files, limits: &Limits) -> Result<Files, Failure> {
    Ok(all_files(chart, limits)?.into_iter().collect())
}

/// Writes a chart for Helm to load. Helm reads no `.helmignore` in an archive, but it would in this directory.
pub async fn write(directory: &Path, mut chart: Files) -> Result<(), Failure> {
    chart.remove(".helmignore");
    write_files(directory, chart).await
}

/// Helm would open any file or address that a schema refers to, from wherever it runs.
pub fn check_schemas(chart: &Files, limits: &Limits) -> Result<(), Failure> {
    for (path, bytes) in all_files(chart, limits)? {
        if !path.split('/').any(|part| part == "values.schema.json") || bytes.is_empty() {
            continue;
        }
        let refuse = |problem: String| {
            Failure::permanent(
                Reason::InvalidChart,
                format!("{path} {problem}; such a chart needs helm.skipSchemaValidation"),
            )
        };
        let schema =
            serde_json::from_str(&decode(&path, &bytes)?).map_err(|error| refuse(format!("is not JSON ({error})")))?;
        if let Some(reference) = outside_reference(&schema) {
            return Err(refuse(format!("refers outside itself, to {reference}")));
        }
    }
    Ok(())
}

fn outside_reference(schema: &Value) -> Option<&str> {
    let own = ["$ref", "$dynamicRef", "$recursiveRef", "$schema"].iter().filter_map(|key| schema[key].as_str());
    let inner = list_at(schema, "").iter().chain(schema.as_object().into_iter().flat_map(|fields| fields.values()));
    own.filter(|reference| !is_at_hand(reference)).chain(inner.filter_map(outside_reference)).next()
}

fn is_at_hand(reference: &str) -> bool {
    let document = reference.split('#').next().unwrap_or_default();
    let draft = document.strip_prefix("http://json-schema.org/").or(document.strip_prefix("https://json-schema.org/"));
    document.is_empty() || draft.is_some_and(|draft| KNOWN_DRAFTS.contains(&draft))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;
    use serde_json::json;

    use super::*;

    fn packed(path: &str, bytes: &[u8]) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, bytes).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn a_schema_may_refer_only_to_itself_however_deep_it_is_packed() {
        for (schema, is_allowed) in [
            (json!({"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#/a"}}), true),
            (json!({"properties": {"$ref": {"type": "string"}}}), true),
            (json!({"allOf": [{"$ref": "file:///a.json"}]}), false),
            (json!({"$ref": "other.json#/a"}), false),
            (json!({"$dynamicRef": "https://example.test/a"}), false),
            (json!({"$schema": "https://example.test/meta"}), false),
        ] {
            let text = format!("\u{feff}{schema}").into_bytes();
            let marked = ["\u{feff}".as_bytes(), &packed("b/values.schema.json", &text)].concat();
            let nested = packed("a/charts/b-1.tgz", &marked);
            for file in [("values.schema.json".to_owned(), text.clone()), ("charts/a-1.tgz".to_owned(), nested)] {
                assert_eq!(check_schemas(&[file].into(), &Limits::default()).is_ok(), is_allowed, "{schema}");
            }
        }
    }
}
