//! Which files a bundle carries: everything below it, less what `.fleetignore` names and its kind leaves out.

use glob::Pattern;

use super::checkout::Checkout;
use super::file_name::is_hidden;
use crate::api::{EntryKind, Failure};
use crate::content::child;
use crate::git::Entry;
use crate::manifest::decode;

const IGNORE_FILE: &str = ".fleetignore";

/// What a kind of bundle takes from its directory. Paths are relative to that directory.
pub trait Selection {
    /// Is asked first, so that a link which is left out need not lead anywhere.
    fn takes_name(&self, path: &str) -> bool;

    fn takes_file(&self, _path: &str) -> bool {
        true
    }

    fn takes_directory(&self, _path: &str) -> bool {
        true
    }
}

/// Everything that is not hidden.
pub struct Visible;

impl Selection for Visible {
    fn takes_name(&self, path: &str) -> bool {
        !is_hidden(path)
    }
}

/// The files below `root`, relative to it. `skip` is asked about each directory's path in the checkout.
pub fn carried_files(
    checkout: &Checkout,
    root: &str,
    selection: &dyn Selection,
    skip: &dyn Fn(&str) -> Result<bool, Failure>,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>, Failure> {
    checkout.take_whole(&[root])?;
    let mut files = Vec::new();
    let mut entry_count = 0;
    let mut pending = vec![PendingDirectory::default()];
    while let Some(PendingDirectory { relative_path, mut rules }) = pending.pop() {
        let directory = child(root, &relative_path).trim_end_matches('/').to_owned();
        rules.add_from(checkout, &directory, warnings)?;
        for Entry { name, kind, .. } in checkout.list(&directory)? {
            // Links to directories can make a small checkout look endless.
            entry_count += 1;
            checkout.limits.check_checkout("the bundle", entry_count, 0)?;
            let path = child(&directory, &name);
            let inner_path = child(&relative_path, &name);
            // A hidden submodule is tooling, to which the GitRepo's credentials may give no access.
            let is_hidden_submodule = is_hidden(&name) && checkout.is_unfetched(&path, kind);
            if is_hidden_submodule || !selection.takes_name(&inner_path) || rules.ignore_anything_named(&name) {
                continue;
            }
            let is_directory = match kind {
                EntryKind::File => false,
                EntryKind::Directory | EntryKind::Submodule => true,
                EntryKind::Link => checkout.is_directory(&path)?,
            };
            if !is_directory {
                if selection.takes_file(&inner_path) {
                    files.push(inner_path);
                }
            } else if selection.takes_directory(&inner_path) && !rules.ignore_directory_named(&name) && !skip(&path)? {
                pending.push(PendingDirectory { relative_path: inner_path, rules: rules.clone() });
            }
        }
    }
    files.sort();
    Ok(files)
}

#[derive(Default)]
struct PendingDirectory {
    relative_path: String,
    /// The rules of the directories above it.
    rules: Rules,
}

#[derive(Clone, Default)]
struct Rules {
    for_anything: Vec<Pattern>,
    /// The rules of the form `name/*`.
    for_directories: Vec<Pattern>,
}

impl Rules {
    fn ignore_anything_named(&self, name: &str) -> bool {
        self.for_anything.iter().any(|pattern| pattern.matches(name))
    }

    fn ignore_directory_named(&self, name: &str) -> bool {
        self.for_directories.iter().any(|pattern| pattern.matches(name))
    }

    /// Adds the rules of a directory's `.fleetignore`, if it has one.
    fn add_from(&mut self, checkout: &Checkout, directory: &str, warnings: &mut Vec<String>) -> Result<(), Failure> {
        let file = child(directory, IGNORE_FILE);
        if !checkout.is_file(&file)? {
            return Ok(());
        }
        let bytes = checkout.read(&file)?;
        let text = decode(&file, &bytes)?;
        for (number, line) in (1..).zip(text.lines().map(trim_unescaped_spaces)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let directory_name = line.strip_suffix("/*");
            let Some(pattern) = name_pattern(directory_name.unwrap_or(line)) else {
                warnings
                    .push(format!("{file}:{number}: {line:?} matches nothing; write a name such as *.md, or dir/*"));
                continue;
            };
            if directory_name.is_some() {
                self.for_directories.push(pattern);
            } else {
                self.for_anything.push(pattern);
            }
        }
        Ok(())
    }
}

/// Trims the end of a line, but keeps a space that a backslash escapes.
fn trim_unescaped_spaces(line: &str) -> &str {
    let trimmed = line.trim_end();
    if trimmed.ends_with('\\') { line.get(..=trimmed.len()).unwrap_or(line) } else { trimmed }
}

/// A path or a negation matches nothing in Fleet. Honouring one would prune what Fleet deployed.
fn name_pattern(text: &str) -> Option<Pattern> {
    if text.contains('/') || text.starts_with('!') { None } else { go_pattern(text) }
}

/// Reads Go's `filepath.Match` syntax, in which `\` escapes and `[^` negates.
pub fn go_pattern(text: &str) -> Option<Pattern> {
    let mut translated = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => {
                let escaped = characters.next()?;
                translated.push_str(&Pattern::escape(&escaped.to_string()));
            }
            '^' if translated.ends_with('[') => translated.push('!'),
            // To Go, `**` means no more than `*`.
            '*' if translated.ends_with('*') => {}
            _ => translated.push(character),
        }
    }
    Pattern::new(&translated).ok()
}
