//! Finds the template, or the values, that a chart has made a field from.

use std::cmp::Reverse;

use serde_json::Value;

use super::{Home, Locator, Place, field_at, nearness};
use crate::content::child;
use crate::manifest::{Object, text_at, to_text};

impl Locator {
    /// `template` is the file that Helm names for the object. For a chart from elsewhere it is the bundle's own file.
    pub(super) fn of_field_in_chart(
        &self,
        object: &Object,
        path: &[String],
        home: &Home,
        template: Option<Place>,
    ) -> Option<Place> {
        let field = field_at(&object.value, path);
        let keys: Vec<_> = path.iter().map(String::as_str).filter(|step| step.parse::<usize>().is_err()).collect();
        let text = template.as_ref().map(|place| self.text_of(&place.file)).unwrap_or_default();
        let line = follow_keys(&text, text_at(&object.value, "/kind"), &keys, field);
        let in_template = template.map(|place| Place { line: line.number, ..place });
        if line.spells_the_field_out {
            return in_template;
        }
        self.of_value(home, |key, value| keys.last() == Some(&key) && field == Some(value)).or(in_template)
    }

    /// Finds a value by its key in the files that are no manifests. Of several, that nearest to the bundle is taken.
    pub fn of_value(&self, home: &Home, is_wanted: impl Fn(&str, &Value) -> bool) -> Option<Place> {
        let is_a_manifest = |root: &Value| root["apiVersion"].is_string() && root["kind"].is_string();
        let files_of_values = self.written().iter().filter(|written| !is_a_manifest(&written.document.value));
        let matches =
            files_of_values.filter_map(|written| Some((written, path_to(&written.document.value, &is_wanted)?)));
        let directory = child(&home.directory, "");
        let (written, path) = matches.min_by_key(|(written, _)| Reverse(nearness(&written.file, &directory)))?;
        Some(Place { file: written.file.clone(), line: self.line_at(written, &path) })
    }

    /// The text of the template that an object came from. It is empty unless that is in the repository.
    pub fn template_of(&self, object: &Object, home: &Home) -> String {
        self.first_file_in(&object.file, Some(home)).map(|(file, _)| self.text_of(file)).unwrap_or_default()
    }
}

/// The steps to the first field, at any depth, whose key and value are wanted.
pub fn path_to(root: &Value, is_wanted: &impl Fn(&str, &Value) -> bool) -> Option<Vec<String>> {
    let fields = root.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value));
    let items = root.as_array().into_iter().flatten().enumerate().map(|(position, item)| (position.to_string(), item));
    fields.chain(items).find_map(|(step, value)| {
        let rest = if is_wanted(&step, value) { Vec::new() } else { path_to(value, is_wanted)? };
        Some([vec![step], rest].concat())
    })
}

struct TemplateLine {
    number: usize,
    /// The line has the last key and its value, and nothing that Helm fills in.
    spells_the_field_out: bool,
}

/// A template is no YAML, so each key is looked for in its text, from the line of the key before.
fn follow_keys(template: &str, kind: &str, keys: &[&str], field: Option<&Value>) -> TemplateLine {
    let lines: Vec<_> = template.lines().collect();
    let kind_line = lines.iter().position(|line| line.trim_end() == format!("kind: {kind}")).unwrap_or(0);
    let mut position = lines[..kind_line].iter().rposition(|line| line.starts_with("---")).unwrap_or(0);
    let value = field.map(to_text).unwrap_or_default();
    let mut has_the_key = false;
    for key in keys {
        let mut candidates = (position..lines.len()).filter(|candidate| has_key(lines[*candidate], key));
        // The items of a list have the same keys, and differ in their values.
        let found = candidates.clone().find(|candidate| lines[*candidate].contains(&value)).or(candidates.next());
        has_the_key = found.is_some();
        position = found.unwrap_or(position);
    }
    let spells_the_field_out = has_the_key && lines[position].contains(&value) && !lines[position].contains("{{");
    TemplateLine { number: position + 1, spells_the_field_out }
}

fn has_key(line: &str, key: &str) -> bool {
    line.match_indices(key).any(|(start, _)| {
        let starts_a_word = !line[..start].ends_with(char::is_alphanumeric);
        starts_a_word && line[start + key.len()..].trim_start_matches('"').starts_with(':')
    })
}
