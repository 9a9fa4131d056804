//! Differences between two sets of objects, for a terminal, a pull request or a program.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::api::{ObjectId, to_json};
use crate::cli::output::{Colour, Format, plain, print};
use crate::manifest::{remove_at, to_yaml};

pub type Objects = BTreeMap<ObjectId, Value>;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    Text,
    Markdown,
    Json,
    Yaml,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Change {
    /// `create`, `change`, `delete`, or `leave` for an object that leaves git and stays on the cluster.
    action: &'static str,
    object: String,
    diff: String,
}

/// Clusters on which exactly the same would change.
#[derive(Serialize)]
pub struct Group {
    pub clusters: Vec<String>,
    pub changes: Vec<Change>,
}

/// A Secret shows which keys change, and nothing of what they hold.
fn shown(object: Option<&Value>, other: Option<&Value>, side: &str) -> String {
    let Some(mut object) = object.cloned() else { return String::new() };
    if object["kind"] == "Secret" {
        remove_at(&mut object, "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration");
        for field in ["data", "stringData"] {
            match object.get_mut(field) {
                Some(Value::Object(data)) => data.iter_mut().for_each(|(key, value)| {
                    *value = if other.is_none_or(|other| other[field][key] == *value) {
                        "***".into()
                    } else {
                        format!("*** ({side})").into()
                    };
                }),
                Some(value) => *value = "***".into(),
                None => {}
            }
        }
    }
    to_yaml(&object)
}

pub fn changes(before: &Objects, after: &Objects, kept: &[ObjectId]) -> Vec<Change> {
    let change = |id: &ObjectId| {
        let (old, new) = (before.get(id), after.get(id));
        let action = match (old, new) {
            _ if old == new => return None,
            (None, _) => "create",
            (_, None) if kept.contains(id) => {
                return Some(Change { action: "leave", object: id.to_string(), diff: String::new() });
            }
            (_, None) => "delete",
            _ => "change",
        };
        let (old, new) = (shown(old, new, "before"), shown(new, old, "after"));
        Some(Change {
            action,
            object: id.to_string(),
            diff: similar::TextDiff::from_lines(&old, &new).unified_diff().to_string(),
        })
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}

impl Group {
    fn heading(&self) -> String {
        let count = |action| self.changes.iter().filter(|change| change.action == action).count();
        let sum =
            format!("{} to create, {} to change, {} to delete", count("create"), count("change"), count("delete"));
        format!("{}: {}", self.clusters.join(", "), if self.changes.is_empty() { "no changes" } else { &sum })
    }

    fn body(&self) -> String {
        plain(
            &self
                .changes
                .iter()
                .map(|change| format!("# {} {}\n{}", change.action, change.object, change.diff))
                .collect::<Vec<_>>()
                .concat(),
        )
    }

    fn text(&self) -> String {
        let line = |line: &str| match line.chars().next() {
            Some('+') => Colour::Green.paint(line),
            Some('-') => Colour::Red.paint(line),
            Some('#') => Colour::Yellow.paint(line),
            _ => line.to_owned(),
        } + "\n";
        format!("{}\n{}", self.heading(), self.body().lines().map(line).collect::<String>())
    }

    /// Everything from the repository stands inside a fence that it cannot close.
    fn markdown(&self) -> String {
        let body = self.body();
        let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        let block = if body.is_empty() { String::new() } else { format!("\n{fence}diff\n{body}{fence}\n") };
        format!("### {}\n{block}", self.heading())
    }
}

impl Style {
    pub fn print(self, groups: &[Group]) -> std::io::Result<()> {
        match self {
            Self::Json => Format::Json.print(&to_json(&groups)),
            Self::Yaml => Format::Yaml.print(&to_json(&groups)),
            _ if groups.is_empty() => print("The targets match no cluster.\n"),
            Self::Text => print(&groups.iter().map(Group::text).collect::<Vec<_>>().join("\n")),
            Self::Markdown => print(&groups.iter().map(Group::markdown).collect::<Vec<_>>().join("\n")),
        }
    }
}
