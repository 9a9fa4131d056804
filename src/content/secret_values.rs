//! The values in a Content that were decrypted, or that came from a Secret.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{Files, from_json_file, json_file};
use crate::api::Failure;
use crate::manifest::{leaves, to_text};

/// An archive with this file is sealed.
const FILE: &str = "secrets.json";
const MASK: &str = "***";
/// A shorter value is in many texts by chance.
const SHORTEST_PART: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretValues {
    pub texts: BTreeSet<String>,
    /// Some values could not be had, and placeholders stand for them. That happens only in a preview.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub has_placeholders: bool,
}

/// This stands for a variable whose source a preview cannot read.
pub const UNREADABLE: &str = "unreadable";

/// Whether a text may hold a placeholder, for such a variable or for a value that could not be decrypted.
pub fn may_hold_a_placeholder(text: &str) -> bool {
    text.contains(UNREADABLE) || text.contains("encrypted")
}

pub fn holds_secrets(files: &Files) -> bool {
    files.contains_key(FILE)
}

impl SecretValues {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn merge(&mut self, other: Self) {
        self.texts.extend(other.texts);
        self.has_placeholders |= other.has_placeholders;
    }

    /// Forgets what a later file has replaced or deleted, since that may be meant for other clusters.
    pub fn keep_only_those_in<'a>(&mut self, deployed: impl IntoIterator<Item = &'a Value>) {
        if self.texts.is_empty() {
            return;
        }
        let mut forms = Vec::new();
        for leaf in deployed.into_iter().flat_map(leaves) {
            let text = to_text(leaf);
            let unwrapped = text.replace('\n', "");
            let decoded = BASE64_STANDARD.decode(&unwrapped).unwrap_or_default();
            forms.extend([text, unwrapped, String::from_utf8_lossy(&decoded).into_owned()]);
        }
        let everything = forms.join("\n");
        self.texts.retain(|text| everything.contains(text));
        // A value may be there in yet another form, so the archive must still be sealed.
        self.texts.insert(String::new());
    }

    pub fn add_to(&self, files: &mut Files) {
        if !self.is_empty() {
            files.insert(FILE.to_owned(), json_file(self));
        }
    }

    pub fn in_files(files: &Files) -> Result<Self, Failure> {
        if holds_secrets(files) { from_json_file(files, FILE) } else { Ok(Self::default()) }
    }

    pub fn masker(&self) -> Masker<'_> {
        let mut parts = Vec::new();
        for text in &self.texts {
            parts.extend([text.clone(), BASE64_STANDARD.encode(text), text.escape_debug().to_string()]);
            parts.extend(text.lines().map(|line| line.trim().to_owned()));
        }
        parts.retain(|part| part.len() >= SHORTEST_PART);
        // One value may be the start of another, whose rest would then be left.
        parts.sort_by(|first, second| (Reverse(first.len()), first).cmp(&(Reverse(second.len()), second)));
        parts.dedup();
        Masker { whole: &self.texts, parts }
    }
}

pub struct Masker<'a> {
    whole: &'a BTreeSet<String>,
    parts: Vec<String>,
}

impl Masker<'_> {
    pub fn clean(&self, failure: Failure) -> Failure {
        Failure { message: self.mask(&failure.message), ..failure }
    }

    pub fn mask(&self, text: &str) -> String {
        // Kustomize breaks base64 into lines.
        if !text.is_empty() && (self.whole.contains(text) || self.whole.contains(&text.replace('\n', ""))) {
            return MASK.to_owned();
        }
        let found = self.parts.iter().filter(|part| text.contains(*part));
        found.fold(text.to_owned(), |masked, part| masked.replace(part, MASK))
    }
}
