//! Gathers findings, each once and with its place.

use std::collections::BTreeMap;

use serde::Serialize;

use super::locate::{Home, Locator, Place};
use crate::manifest::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// Something could not be checked.
    Notice,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Mistake {
    pub level: Level,
    /// The path from the repository's root.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

pub struct Report {
    pub locator: Locator,
    /// Several clusters often meet the same fault, and the worst level counts.
    levels: BTreeMap<(Option<Place>, String), Level>,
}

impl Report {
    pub fn new(locator: Locator) -> Self {
        Self { locator, levels: BTreeMap::new() }
    }

    /// The place is the file that the message names, or else the bundle's own, or else its GitRepo's.
    pub fn add(&mut self, level: Level, home: Option<&Home>, message: &str) {
        match (self.locator.of_message(message, home), home) {
            (Some(place), _) => self.add_located(level, place, message),
            (None, Some(home)) => {
                self.insert(level, home.gitrepo.clone(), format!("bundle {}: {message}", home.bundle));
            }
            (None, None) => self.insert(level, None, message.to_owned()),
        }
    }

    /// The place is the file that the message names, or else where the GitRepo is declared.
    pub fn add_for_gitrepo(&mut self, level: Level, declared_at: Option<&Place>, message: &str) {
        match self.locator.of_message(message, None) {
            Some(place) => self.add_located(level, place, message),
            None => self.insert(level, declared_at.cloned(), message.to_owned()),
        }
    }

    fn add_located(&mut self, level: Level, place: Place, message: &str) {
        let message = place.strip_from(message).to_owned();
        self.insert(level, Some(place), message);
    }

    /// `path` leads to the field of the object that the message is about.
    pub fn add_at(&mut self, level: Level, home: &Home, object: &Object, path: &[String], message: String) {
        let place = self.locator.of_field(object, path, home);
        self.insert(level, place, message);
    }

    pub fn insert(&mut self, level: Level, place: Option<Place>, message: String) {
        let known = self.levels.entry((place, message)).or_insert(level);
        *known = level.max(*known);
    }

    pub fn into_mistakes(self) -> Vec<Mistake> {
        let mistake = |((place, message), level): ((Option<Place>, _), _)| Mistake {
            level,
            line: place.as_ref().map(|place| place.line),
            file: place.map(|place| place.file),
            message,
        };
        self.levels.into_iter().map(mistake).collect()
    }
}
