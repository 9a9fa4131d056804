//! Builds one document's value from the YAML parser's events, within the limits on nesting and aliases.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{Event, EventData, Mark, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::document::{Document, invalid_yaml};
use super::scalar;
use super::split::Section;
use crate::api::{Failure, Limits};

/// What a value costs in memory beside its text, for the alias limit.
const NODE_BYTES: u64 = 64;

/// Reads the document of a section, if it has one. Adds what its anchors and aliases copy to `copied_bytes`.
pub fn read_section(
    file: &str,
    section: &Section,
    limits: &Limits,
    copied_bytes: &mut u64,
) -> Result<Option<Document>, Failure> {
    let mut parser = Parser::new();
    parser.set_input(section.text.as_bytes());
    let reader = Reader {
        parser,
        file,
        section,
        limits,
        anchors: HashMap::new(),
        warnings: Vec::new(),
        value_bytes: 0,
        copied_bytes,
    };
    reader.read_document()
}

struct Anchor {
    value: Value,
    bytes: u64,
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    file: &'a str,
    section: &'a Section,
    limits: &'a Limits,
    anchors: HashMap<String, Anchor>,
    warnings: Vec<String>,
    /// The size of this document's values so far.
    value_bytes: u64,
    /// The size of the copies that the file's anchors and aliases have needed so far.
    copied_bytes: &'a mut u64,
}

impl Reader<'_> {
    fn read_document(mut self) -> Result<Option<Document>, Failure> {
        let _stream_start = self.next_event()?;
        let document_start = self.next_event()?;
        if document_start.data == EventData::StreamEnd {
            return Ok(None);
        }
        let first = self.next_event()?;
        let line = self.line_of(first.start_mark);
        let value = self.read_node(first, 0)?;
        let document_end = self.next_event()?;
        let after_document = self.next_event();
        if !after_document.is_ok_and(|event| event.data == EventData::StreamEnd) {
            let problem =
                "text follows the end of the document, and kubectl would drop it; separate documents with ---";
            return Err(self.invalid(self.line_of(document_end.start_mark), problem));
        }
        if value.is_null() {
            return Ok(None);
        }
        Ok(Some(Document { line, value, warnings: self.warnings }))
    }

    /// Reads the value that starts with this event.
    fn read_node(&mut self, event: Event, depth: usize) -> Result<Value, Failure> {
        let line = self.line_of(event.start_mark);
        self.check_nesting(depth, line)?;
        let bytes_before = self.value_bytes;
        self.value_bytes += NODE_BYTES;
        let anchor_name = anchor_name(&event);
        let value = match event.data {
            EventData::Scalar { tag, value: text, style, .. } => {
                self.value_bytes += text.len() as u64;
                scalar::resolve(text, style, tag.as_deref()).map_err(|problem| self.invalid(line, problem))?
            }
            EventData::SequenceStart { .. } => self.read_sequence(depth)?,
            EventData::MappingStart { .. } => self.read_mapping(depth)?,
            EventData::Alias { anchor } => self.copy_anchor(&anchor, depth, line)?,
            _ => return Err(self.invalid(line, "a value is missing")),
        };
        if let Some(name) = anchor_name {
            let bytes = self.value_bytes - bytes_before;
            self.count_copy(bytes, line)?;
            self.anchors.insert(name, Anchor { value: value.clone(), bytes });
        }
        Ok(value)
    }

    fn read_sequence(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        loop {
            let event = self.next_event()?;
            if event.data == EventData::SequenceEnd {
                return Ok(items.into());
            }
            items.push(self.read_node(event, depth + 1)?);
        }
    }

    fn read_mapping(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut map = Map::new();
        // A key that `<<` brought in is meant to be overridden, so that is worth no warning.
        let mut merged_keys = HashSet::new();
        loop {
            let key_event = self.next_event()?;
            if key_event.data == EventData::MappingEnd {
                return Ok(map.into());
            }
            let line = self.line_of(key_event.start_mark);
            let is_merge = is_merge_key(&key_event);
            let key = self.read_node(key_event, depth + 1)?;
            let key = scalar::key(key).map_err(|problem| self.invalid(line, problem))?;
            let value_event = self.next_event()?;
            let value = self.read_node(value_event, depth + 1)?;
            if is_merge {
                let merged = merged_map(value).ok_or_else(|| self.invalid(line, "<< takes a map or a list of maps"))?;
                merged_keys.extend(merged.keys().cloned());
                map.extend(merged);
                continue;
            }
            let overrides_merge = merged_keys.remove(&key);
            if !overrides_merge && map.contains_key(&key) {
                self.warnings.push(format!("{}:{line}: the key {key:?} is repeated; the last one wins", self.file));
            }
            map.insert(key, value);
        }
    }

    /// The value of an alias. The limits are checked before the copy is made.
    fn copy_anchor(&mut self, name: &str, depth: usize, line: usize) -> Result<Value, Failure> {
        let Some(anchor) = self.anchors.get(name) else {
            return Err(self.invalid(line, "this alias has no anchor before it; quote a value that starts with *"));
        };
        let bytes = anchor.bytes;
        self.value_bytes += bytes;
        self.count_copy(bytes, line)?;
        let value = &self.anchors[name].value;
        self.check_nesting(depth + depth_of(value), line)?;
        Ok(value.clone())
    }

    fn count_copy(&mut self, bytes: u64, line: usize) -> Result<(), Failure> {
        *self.copied_bytes += bytes;
        Limits::check("alias expansion", *self.copied_bytes, "aliasMiB", self.limits.alias_mib)
            .map_err(|failure| self.locate(failure, line))
    }

    fn check_nesting(&self, depth: usize, line: usize) -> Result<(), Failure> {
        self.limits.check_nesting(depth).map_err(|failure| self.locate(failure, line))
    }

    fn next_event(&mut self) -> Result<Event, Failure> {
        // The parser panics on a tag that a comma follows, such as `[!a, b]`.
        let Ok(parsed) = catch_unwind(AssertUnwindSafe(|| self.parser.parse())) else {
            return Err(self.invalid(self.section.first_line, "a tag in this document is malformed"));
        };
        parsed.map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &libyaml_safer::Error) -> Failure {
        let first_line = self.section.first_line;
        let line = error.problem_mark().map_or(first_line, |mark| self.line_of(mark));
        let context = match error.context().zip(error.context_mark()) {
            Some((context, mark)) => format!(" {context} that starts on line {}", self.line_of(mark)),
            None => String::new(),
        };
        let hint = hint_near(&self.section.text, line - first_line);
        self.invalid(line, format!("{}{context}{hint}", error.problem()))
    }

    fn line_of(&self, mark: Mark) -> usize {
        self.section.first_line + usize::try_from(mark.line).unwrap_or(0)
    }

    fn invalid(&self, line: usize, problem: impl Display) -> Failure {
        invalid_yaml(self.file, line, problem)
    }

    fn locate(&self, failure: Failure, line: usize) -> Failure {
        failure.at(format_args!("{}:{line}", self.file))
    }
}

/// The name that `&name` gives to the value that starts with this event.
fn anchor_name(event: &Event) -> Option<String> {
    match &event.data {
        EventData::Scalar { anchor, .. }
        | EventData::SequenceStart { anchor, .. }
        | EventData::MappingStart { anchor, .. } => anchor.clone(),
        _ => None,
    }
}

fn is_merge_key(event: &Event) -> bool {
    matches!(&event.data, EventData::Scalar { value, style: ScalarStyle::Plain, tag: None, .. } if value == "<<")
}

/// What the value of `<<` adds to its map. Of a list of maps, the earlier ones win.
fn merged_map(value: Value) -> Option<Map<String, Value>> {
    let sources = match value {
        Value::Array(list) => list,
        single => vec![single],
    };
    let mut merged = Map::new();
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return None };
        merged.extend(source);
    }
    Some(merged)
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(list) => 1 + list.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

/// Names a cause that the parser's words do not, from the line at `line_index` or the one before it.
fn hint_near(text: &str, line_index: usize) -> &'static str {
    let hint_at = |index| text.lines().nth(index).and_then(hint_for_line);
    hint_at(line_index).or_else(|| hint_at(line_index.saturating_sub(1))).unwrap_or_default()
}

fn hint_for_line(line: &str) -> Option<&'static str> {
    let line = line.trim_start_matches(' ');
    if line.starts_with('\t') {
        Some("; indent with spaces, not tabs")
    } else if line.starts_with("```") {
        Some("; remove the Markdown fence")
    } else if line.starts_with('\u{a0}') || line.contains(":\u{a0}") {
        Some("; replace the no-break space with a plain one")
    } else {
        None
    }
}
