//! Which files a bundle carries: everything below it, less hidden files and what `.fleetignore` names.

use glob::Pattern;

use super::checkout::{Checkout, Node};
use crate::api::Failure;
use crate::content::child;
use crate::manifest::decode;

#[derive(Clone)]
struct Rule {
    pattern: Pattern,
    directories_only: bool,
}

/// Go's `filepath.Match` syntax, in which `\` escapes and `[^` negates.
pub fn go_pattern(text: &str) -> Option<Pattern> {
    let (mut translated, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => translated.push_str(&Pattern::escape(&chars.next()?.to_string())),
            '^' if translated.ends_with('[') => translated.push('!'),
            '*' if translated.ends_with('*') => {}
            _ => translated.push(c),
        }
    }
    Pattern::new(&translated).ok()
}

fn rules(file: &str, text: &str, warnings: &mut Vec<String>) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let trimmed = line.trim_end();
        let line = if trimmed.ends_with('\\') { line.get(..=trimmed.len()).unwrap_or(line) } else { trimmed };
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let name = line.strip_suffix("/*").unwrap_or(line);
        match go_pattern(name).filter(|_| !name.contains('/') && !name.starts_with('!')) {
            Some(pattern) => rules.push(Rule { pattern, directories_only: name != line }),
            // Honouring it would prune what Fleet deployed.
            None => {
                warnings
                    .push(format!("{file}:{number}: {line:?} matches nothing; write a name such as *.md, or dir/*"));
            }
        }
    }
    rules
}

/// The files below `root`, relative to it. `skip` is asked about each directory's path in the checkout.
pub fn carried_files(
    checkout: &Checkout,
    root: &str,
    skip: &dyn Fn(&str) -> Result<bool, Failure>,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>, Failure> {
    let (mut files, mut seen) = (Vec::new(), 0);
    let mut pending = vec![(String::new(), Vec::new())];
    while let Some((relative, mut in_force)) = pending.pop() {
        let directory = child(root, &relative).trim_end_matches('/').to_owned();
        let listing = child(&directory, ".fleetignore");
        if checkout.is_file(&listing)? {
            in_force.extend(rules(&listing, &decode(&listing, &checkout.read(&listing)?)?, warnings));
        }
        for (name, node) in checkout.list(&directory)? {
            // Links to directories can make a small checkout look endless.
            seen += 1;
            checkout.limits.check_checkout("the bundle", seen, 0)?;
            let ignored = |is_directory| {
                in_force
                    .iter()
                    .any(|rule: &Rule| (is_directory || !rule.directories_only) && rule.pattern.matches(&name))
            };
            if name.starts_with('.') || ignored(node == Node::Directory) {
                continue;
            }
            let path = child(&directory, &name);
            if node == Node::File || (node == Node::Link && !checkout.is_directory(&path)?) {
                files.push(child(&relative, &name));
            } else if !ignored(true) && !skip(&path)? {
                pending.push((child(&relative, &name), in_force.clone()));
            }
        }
    }
    files.sort();
    Ok(files)
}
