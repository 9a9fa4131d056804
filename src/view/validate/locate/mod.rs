//! Finds the file and the line that a finding is about.
//!
//! Helm and Kustomize do not say where a field came from, so for their output this is the likeliest place.

mod chart;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub use self::chart::path_to;
use crate::api::{Limits, SnapshotBundle, Variant};
use crate::bundle::{KUSTOMIZATION_FILES, Reading};
use crate::content::{Files, child, join};
use crate::manifest::{Document, Object, decode, documents, line_in_document, list_at, text_at};

/// Our messages and Helm's put the line just after the file. A YAML parser's have it later.
static LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^:(\d+)|\bline (\d+)").expect("the pattern is valid"));
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["']([^"'\s]{3,})["']"#).expect("the pattern is valid"));

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl Place {
    /// Takes this place off the start of a message, if it stands there.
    pub fn strip_from<'a>(&self, message: &'a str) -> &'a str {
        let Self { file, line } = self;
        let rest =
            message.strip_prefix(&format!("{file}:{line}: ")).or_else(|| message.strip_prefix(&format!("{file}: ")));
        rest.unwrap_or(message)
    }
}

/// Where a bundle's files are.
#[derive(Clone)]
pub struct Home {
    pub bundle: String,
    /// Where its GitRepo is declared.
    pub gitrepo: Option<Place>,
    directory: String,
    options_file: Option<String>,
    chart_directory: String,
}

impl Home {
    pub fn of(bundle: &SnapshotBundle, reading: &Reading, variant: Option<&Variant>, gitrepo: Option<Place>) -> Self {
        let within = |path: &str| join(&bundle.path, path).unwrap_or_default();
        Self {
            bundle: bundle.name.clone(),
            gitrepo,
            directory: within(""),
            options_file: reading.options_files.get(&bundle.name).cloned(),
            chart_directory: within(variant.map_or("", |variant| &variant.chart)),
        }
    }
}

/// A manifest, a patch or a file of options.
struct Written {
    file: String,
    document: Document,
}

pub struct Locator {
    files: Files,
    written: OnceCell<Vec<Written>>,
}

impl Locator {
    pub fn new(files: Files) -> Self {
        Self { files, written: OnceCell::new() }
    }

    pub fn of_message(&self, message: &str, home: Option<&Home>) -> Option<Place> {
        let Some((file, rest)) = self.first_file_in(message, home) else {
            let file = self.own_file(home?)?;
            return Some(Place { line: self.line_by_words(&file, message).unwrap_or(1), file });
        };
        let stated = LINE.captures(rest).and_then(|found| found.get(1).or(found.get(2))?.as_str().parse().ok());
        Some(Place { line: stated.or_else(|| self.line_by_words(file, message)).unwrap_or(1), file: file.clone() })
    }

    /// Returns the file that the message names first, and what follows its name.
    fn first_file_in<'a>(&self, message: &'a str, home: Option<&Home>) -> Option<(&String, &'a str)> {
        let mut mentions = Vec::new();
        for file in self.files.keys() {
            for name in names_of(file, home) {
                let starts_a_word =
                    |start: &usize| name.starts_with('/') || !message[..*start].ends_with(is_part_of_a_path);
                let start = message.match_indices(&name).map(|(start, _)| start).find(starts_a_word);
                mentions.extend(start.map(|start| (start, Reverse(name.len()), file)));
            }
        }
        let (start, Reverse(length), file) = mentions.into_iter().min()?;
        Some((file, &message[start + length..]))
    }

    fn own_file(&self, home: &Home) -> Option<String> {
        let mut usual = KUSTOMIZATION_FILES.iter().chain(&["Chart.yaml"]).map(|name| child(&home.directory, name));
        home.options_file.clone().or_else(|| usual.find(|file| self.files.contains_key(file)))
    }

    /// Looks for a text that the message quotes, and then for a field that it names.
    fn line_by_words(&self, file: &str, message: &str) -> Option<usize> {
        let mut quoted = QUOTED.captures_iter(message);
        quoted.find_map(|found| self.line_with(file, &found[1])).or_else(|| self.line_of_named_field(file, message))
    }

    fn line_with(&self, file: &str, text: &str) -> Option<usize> {
        Some(self.text_of(file).lines().position(|line| line.contains(text))? + 1)
    }

    fn text_of(&self, file: &str) -> String {
        let text = self.files.get(file).and_then(|bytes| decode(file, bytes).ok());
        text.map(String::from).unwrap_or_default()
    }

    /// Where several documents or customizations have the field, the one whose name or value is mentioned is taken.
    fn line_of_named_field(&self, file: &str, message: &str) -> Option<usize> {
        let is_mentioned =
            |value: &Value| value.as_str().is_some_and(|text| message.contains(text.trim_start_matches(['.', '/'])));
        message.split([' ', ':', ',', ';']).filter(|word| !word.is_empty()).find_map(|word| {
            let mut candidates = Vec::new();
            for written in self.written().iter().filter(|written| written.file == file) {
                let root = &written.document.value;
                for mut path in starts_in(root) {
                    path.extend(word.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned));
                    let Some(field) = field_at(root, &path) else { continue };
                    let likelihood = [is_mentioned(field), is_mentioned(&root["metadata"]["name"])];
                    candidates.push((Reverse(likelihood), self.line_at(written, &path)));
                }
            }
            candidates.into_iter().min().map(|(_, line)| line)
        })
    }

    pub fn of_field(&self, object: &Object, path: &[String], home: &Home) -> Option<Place> {
        let named = self.of_message(&object.file, Some(home));
        let is_plain = self.files.contains_key(&object.file);
        let is_kustomized = object.file.ends_with("kustomization");
        if !is_plain && !is_kustomized {
            return self.of_field_in_chart(object, path, home, named);
        }
        let candidates = self.written().iter().filter(|written| is_kustomized || written.file == object.file);
        let sources = candidates.flat_map(|written| {
            objects_of(written).filter_map(move |(start, source)| {
                let likelihood = likelihood(source, object, path, is_plain)?;
                Some(((likelihood, nearness(&written.file, &object.file)), written, start))
            })
        });
        let Some((_, written, start)) = sources.min_by_key(|(rank, ..)| Reverse(*rank)) else { return named };
        Some(Place { file: written.file.clone(), line: self.line_at(written, &[start.as_slice(), path].concat()) })
    }

    fn line_at(&self, written: &Written, path: &[String]) -> usize {
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        line_in_document(&self.files[&written.file], written.document.line, &path).unwrap_or(written.document.line)
    }

    fn written(&self) -> &[Written] {
        self.written.get_or_init(|| {
            let mut written = Vec::new();
            for (file, bytes) in &self.files {
                let found = documents(file, bytes, &Limits::default()).unwrap_or_default();
                written.extend(found.into_iter().map(|document| Written { file: file.clone(), document }));
            }
            written
        })
    }
}

/// The length of the start that two paths share.
fn nearness(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(one, other)| one == other).count()
}

fn is_part_of_a_path(character: char) -> bool {
    character.is_alphanumeric() || "/-_.".contains(character)
}

/// Helm names a chart's file after the chart, and we name a kustomization without its extension.
fn names_of(file: &str, home: Option<&Home>) -> Vec<String> {
    let mut names = vec![file.to_owned()];
    let in_chart = home.and_then(|home| file.strip_prefix(&child(&home.chart_directory, "")));
    names.extend(in_chart.filter(|name| name.contains("templates/")).map(|name| format!("/{name}")));
    let kustomization = KUSTOMIZATION_FILES.iter().find_map(|name| file.strip_suffix(name));
    names.extend(kustomization.map(|directory| format!("{directory}kustomization")));
    names
}

/// The paths at which a fleet.yaml's keys may start.
fn starts_in(root: &Value) -> Vec<Vec<String>> {
    let mut starts = vec![Vec::new()];
    for list in ["targets", "targetCustomizations"] {
        let positions = 0..list_at(root, &format!("/{list}")).len();
        starts.extend(positions.map(|position| vec![list.to_owned(), position.to_string()]));
    }
    starts
}

/// A document's object, or the items of its List, each with the path to it.
fn objects_of(written: &Written) -> impl Iterator<Item = (Vec<String>, &Value)> {
    let root = &written.document.value;
    let items = list_at(root, "/items").iter().enumerate();
    std::iter::once((Vec::new(), root))
        .chain(items.map(|(position, item)| (vec!["items".into(), position.to_string()], item)))
}

/// How likely it is that a field came from this source. Kustomize may have added to the name, or a variable changed it.
fn likelihood(source: &Value, object: &Object, path: &[String], is_its_file: bool) -> Option<[bool; 4]> {
    let name = text_at(&object.value, "/metadata/name");
    let own_name = text_at(source, "/metadata/name");
    let is_related = name.contains(own_name);
    if source["kind"] != object.value["kind"] || !(is_related || is_its_file) {
        return None;
    }
    let field = field_at(source, path);
    let has_the_value = field == field_at(&object.value, path);
    Some([is_its_file && name == own_name, has_the_value, field.is_some(), name == own_name])
}

pub fn field_at<'a>(root: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(root, |value, step| value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?)))
}
