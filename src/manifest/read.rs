//! Reads YAML and JSON text into JSON values. Errors give file and line, and never quote content.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use libyaml_safer::{Event, EventData, Parser, ScalarStyle};
use regex::Regex;
use serde_json::{Map, Value};

use super::scalar;
use crate::api::{Failure, Limits, Reason};

/// What a value costs in memory beside its text, for the alias limit.
const NODE_BYTES: u64 = 64;

static CARRIAGE_RETURN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\r\n?").expect("the pattern is valid"));

/// One document that is not empty.
#[derive(Debug)]
pub struct Document {
    pub line: usize,
    pub value: Value,
    pub warnings: Vec<String>,
}

fn invalid(file: &str, line: usize, problem: impl std::fmt::Display) -> Failure {
    Failure::permanent(Reason::InvalidYAML, format!("{file}:{line}: {problem}"))
}

/// Decodes UTF-8, or UTF-16 that has a byte order mark.
pub fn decode<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Failure> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // No text holds a zero. UTF-16 without a mark is full of them, and would otherwise pass for UTF-8.
    if is_damaged || text.contains('\0') {
        return Err(Failure::permanent(Reason::InvalidYAML, "this is not UTF-8; save the file as UTF-8").at(file));
    }
    Ok(text)
}

/// Every document of a file.
pub fn documents(file: &str, bytes: &[u8], limits: &Limits) -> Result<Vec<Document>, Failure> {
    let text = decode(file, bytes)?;
    if let Some(values) = json_stream(&text) {
        return Ok(values.into_iter().map(|value| Document { line: 1, value, warnings: Vec::new() }).collect());
    }
    let mut found = Vec::new();
    let mut expanded = 0;
    for (first_line, chunk) in split(file, &text)? {
        let mut parser = Parser::new();
        parser.set_input(chunk.as_bytes());
        let (anchors, warnings) = (HashMap::new(), Vec::new());
        let mut reader =
            Reader { parser, text: &chunk, file, first_line, limits, anchors, warnings, size: 0, expanded };
        found.extend(reader.document()?);
        expanded = reader.expanded;
    }
    Ok(found)
}

/// The one document of a file; null if it has none.
pub fn single(file: &str, bytes: &[u8], limits: &Limits) -> Result<Document, Failure> {
    let mut all = documents(file, bytes, limits)?.into_iter();
    let first = all.next().unwrap_or(Document { line: 1, value: Value::Null, warnings: Vec::new() });
    all.next().map_or(Ok(first), |second| Err(invalid(file, second.line, "only one document is expected here")))
}

fn json_stream(text: &str) -> Option<Vec<Value>> {
    fn whole_floats(value: &mut Value) {
        match value {
            Value::Number(number) if !number.is_i64() => *value = scalar::float(number.as_f64().unwrap_or_default()),
            Value::Array(list) => list.iter_mut().for_each(whole_floats),
            Value::Object(map) => map.values_mut().for_each(whole_floats),
            _ => {}
        }
    }
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values: Vec<Value> = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().ok()?;
    values.iter_mut().for_each(whole_floats);
    Some(values)
}

/// kubectl cuts at `---` before it parses, so anchors and directives do not cross documents.
fn split(file: &str, text: &str) -> Result<Vec<(usize, String)>, Failure> {
    let mut chunks = Vec::new();
    let (mut start, mut chunk) = (1, String::new());
    // With old Macintosh line ends, kubectl would keep the first document and drop the rest.
    let text = CARRIAGE_RETURN.replace_all(text, "\n");
    for (number, line) in (1..).zip(text.lines()) {
        // Joining files that Windows saved leaves a byte order mark at the start of each part.
        let line = if chunk.is_empty() || line.starts_with("\u{feff}---") {
            line.trim_start_matches('\u{feff}')
        } else {
            line
        };
        if let Some(rest) = line.strip_prefix("---").map(str::trim) {
            if !rest.is_empty() && !rest.starts_with('#') {
                return Err(invalid(file, number, "only a comment may follow --- on its line"));
            }
            chunks.push((std::mem::replace(&mut start, number + 1), std::mem::take(&mut chunk)));
        } else {
            chunk.push_str(line);
            chunk.push('\n');
        }
    }
    chunks.push((start, chunk));
    Ok(chunks)
}

struct Anchor {
    value: Value,
    size: u64,
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    text: &'a str,
    file: &'a str,
    first_line: usize,
    limits: &'a Limits,
    anchors: HashMap<String, Anchor>,
    warnings: Vec<String>,
    /// Bytes of values so far, and how many of them are copies made for anchors and aliases.
    size: u64,
    expanded: u64,
}

/// Names a cause that the parser's words do not, from the line at `index` or the one before it.
fn hint(text: &str, index: usize) -> &'static str {
    let cause = |line: &str| match line.trim_start_matches(' ') {
        rest if rest.starts_with('\t') => Some("; indent with spaces, not tabs"),
        rest if rest.starts_with("```") => Some("; remove the Markdown fence"),
        rest if rest.starts_with('\u{a0}') || rest.contains(":\u{a0}") => {
            Some("; replace the no-break space with a plain one")
        }
        _ => None,
    };
    [index, index.saturating_sub(1)].into_iter().find_map(|index| cause(text.lines().nth(index)?)).unwrap_or_default()
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(list) => 1 + list.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

impl Reader<'_> {
    fn line(&self, mark: libyaml_safer::Mark) -> usize {
        self.first_line + usize::try_from(mark.line).unwrap_or(0)
    }

    fn next(&mut self) -> Result<Event, Failure> {
        // The parser panics on a tag that a comma follows, such as `[!a, b]`.
        let parsed = catch_unwind(AssertUnwindSafe(|| self.parser.parse()))
            .map_err(|_| invalid(self.file, self.first_line, "a tag in this document is malformed"))?;
        parsed.map_err(|error| {
            let line = error.problem_mark().map_or(self.first_line, |mark| self.line(mark));
            let context = error.context().zip(error.context_mark());
            let context = context.map(|(text, mark)| format!(" {text} that starts on line {}", self.line(mark)));
            let hint = hint(self.text, line - self.first_line);
            invalid(self.file, line, format!("{}{}{hint}", error.problem(), context.unwrap_or_default()))
        })
    }

    fn document(&mut self) -> Result<Option<Document>, Failure> {
        self.next()?;
        if self.next()?.data == EventData::StreamEnd {
            return Ok(None);
        }
        let first = self.next()?;
        let line = self.line(first.start_mark);
        let value = self.node(first, 0)?;
        let end = self.next()?;
        if !self.next().is_ok_and(|event| event.data == EventData::StreamEnd) {
            let problem =
                "text follows the end of the document, and kubectl would drop it; separate documents with ---";
            return Err(invalid(self.file, self.line(end.start_mark), problem));
        }
        Ok((!value.is_null()).then(|| Document { line, value, warnings: std::mem::take(&mut self.warnings) }))
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Value, Failure> {
        let (file, line, size_before) = (self.file, self.line(event.start_mark), self.size);
        let here = |failure: Failure| failure.at(format_args!("{file}:{line}"));
        self.limits.check_nesting(depth).map_err(here)?;
        self.size += NODE_BYTES;
        let (anchor, value) = match event.data {
            EventData::Scalar { anchor, tag, value, style, .. } => {
                self.size += value.len() as u64;
                let value = scalar::resolve(value, style == ScalarStyle::Plain, tag.as_deref());
                (anchor, value.map_err(|problem| invalid(file, line, problem))?)
            }
            EventData::SequenceStart { anchor, .. } => (anchor, self.sequence(depth)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth)?),
            EventData::Alias { anchor } => {
                let unknown =
                    || invalid(file, line, "this alias has no anchor before it; quote a value that starts with *");
                let size = self.anchors.get(&anchor).ok_or_else(unknown)?.size;
                self.size += size;
                self.expand(size).map_err(here)?;
                let value = &self.anchors[&anchor].value;
                self.limits.check_nesting(depth + depth_of(value)).map_err(here)?;
                (None, value.clone())
            }
            _ => return Err(invalid(file, line, "a value is missing")),
        };
        if let Some(name) = anchor {
            let size = self.size - size_before;
            self.expand(size).map_err(here)?;
            self.anchors.insert(name, Anchor { value: value.clone(), size });
        }
        Ok(value)
    }

    fn expand(&mut self, size: u64) -> Result<(), Failure> {
        self.expanded += size;
        Limits::check("alias expansion", self.expanded, "aliasMiB", self.limits.alias_mib)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        loop {
            let event = self.next()?;
            if event.data == EventData::SequenceEnd {
                return Ok(items.into());
            }
            items.push(self.node(event, depth + 1)?);
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut map = Map::new();
        let mut merged = HashSet::new();
        loop {
            let event = self.next()?;
            if event.data == EventData::MappingEnd {
                return Ok(map.into());
            }
            let line = self.line(event.start_mark);
            let is_merge = matches!(&event.data, EventData::Scalar { value, style: ScalarStyle::Plain, tag: None, .. } if value == "<<");
            let key = scalar::key(self.node(event, depth + 1)?).map_err(|problem| invalid(self.file, line, problem))?;
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if is_merge {
                let sources = if let Value::Array(list) = value { list } else { vec![value] };
                for source in sources.into_iter().rev() {
                    let Value::Object(source) = source else {
                        return Err(invalid(self.file, line, "<< takes a map or a list of maps"));
                    };
                    merged.extend(source.keys().cloned());
                    map.extend(source);
                }
                continue;
            }
            if !merged.remove(&key) && map.contains_key(&key) {
                self.warnings.push(format!("{}:{line}: the key {key:?} is repeated; the last one wins", self.file));
            }
            map.insert(key, value);
        }
    }
}
