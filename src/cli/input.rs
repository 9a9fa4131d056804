//! The kinds of input that several commands take.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, bail};
use serde_json::{Map, Value};

use crate::api::Limits;
use crate::manifest::{Object, decode, documents, line_in_document, list_at, single, text_at};
use crate::render::values::as_map;

/// Parses a flag's `KEY=VALUE`.
pub fn parse_key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Reads a file, or standard input if the path is `-`.
pub fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = if path == "-" { read_stdin() } else { fs::read(path) };
    bytes.with_context(|| format!("cannot read {}", path.display()))
}

fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = read_file(path)?;
    let text = decode(&path.to_string_lossy(), &bytes)?.replace("\r\n", "\n");
    if text.trim().is_empty() {
        bail!("{} is empty", path.display());
    }
    Ok(text)
}

pub fn read_values(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let file = path.display().to_string();
    let document = single(&file, &read_file(path)?, &Limits::default())?;
    Ok(as_map(&file, document.value)?)
}

/// An object, with where it is written.
pub struct Written {
    pub object: Object,
    text: Rc<[u8]>,
    document_line: usize,
    /// The path to it within its document, if that is a List.
    start: Vec<String>,
}

impl Written {
    pub fn line_of(&self, field: &[String]) -> usize {
        let path: Vec<_> = self.start.iter().chain(field).map(String::as_str).collect();
        line_in_document(&self.text, self.document_line, &path).unwrap_or(self.document_line)
    }
}

pub fn objects_in_files(paths: &[PathBuf]) -> anyhow::Result<Vec<Value>> {
    Ok(written_in_files(paths)?.into_iter().map(|written| written.object.value).collect())
}

/// Returns the objects of some files, with each List replaced by its items.
pub fn written_in_files(paths: &[PathBuf]) -> anyhow::Result<Vec<Written>> {
    let mut objects = Vec::new();
    for path in paths {
        let file = path.to_string_lossy();
        let text: Rc<[u8]> = read_file(path)?.into();
        for document in documents(&file, &text, &Limits::default())? {
            let written = |value: &Value, start| Written {
                object: Object { file: file.to_string(), value: value.clone() },
                text: text.clone(),
                document_line: document.line,
                start,
            };
            if text_at(&document.value, "/kind").ends_with("List") {
                let items = list_at(&document.value, "/items").iter().enumerate();
                objects.extend(items.map(|(position, item)| written(item, vec!["items".into(), position.to_string()])));
            } else {
                objects.push(written(&document.value, Vec::new()));
            }
        }
    }
    Ok(objects)
}
