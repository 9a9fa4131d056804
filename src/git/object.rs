//! The formats of git's commits and trees. Nothing here trusts its input.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::api::text::clip;
use crate::api::{EntryKind, Failure, Reason};

/// How much of an author's name or of a subject is kept.
const MAX_TEXT_BYTES: usize = 200;
const ID_BYTES: usize = 20;
const SIGNATURE_HEADER: &[u8] = b"gpgsig ";

// The high bits of a mode give the kind of an entry.
const KIND_BITS: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommitObject {
    pub tree: String,
    pub parents: Vec<String>,
    pub author: String,
    pub subject: String,
    pub signature: Option<String>,
    /// The commit without its signature, which is what was signed.
    pub unsigned: Vec<u8>,
}

impl CommitObject {
    pub fn parse(bytes: &[u8]) -> Self {
        let mut commit = Self::default();
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n').peekable();
        while let Some(line) = lines.next_if(|line| *line != b"\n") {
            let Some(first) = line.strip_prefix(SIGNATURE_HEADER) else {
                commit.unsigned.extend_from_slice(line);
                commit.take_header(&String::from_utf8_lossy(line));
                continue;
            };
            let mut signature = first.to_vec();
            while let Some(continued) = lines.next_if(|line| line.starts_with(b" ")) {
                signature.extend_from_slice(&continued[1..]);
            }
            commit.signature = Some(String::from_utf8_lossy(&signature).into_owned());
        }
        let message: Vec<u8> = lines.flatten().copied().collect();
        commit.subject = subject_of(&String::from_utf8_lossy(&message));
        commit.unsigned.extend(message);
        commit
    }

    fn take_header(&mut self, line: &str) {
        match line.trim_end().split_once(' ') {
            Some(("tree", id)) if self.tree.is_empty() => id.clone_into(&mut self.tree),
            Some(("parent", id)) => self.parents.push(id.to_owned()),
            Some(("author", person)) if self.author.is_empty() => {
                let name = person.rsplit_once('<').map_or(person, |(name, _)| name);
                self.author = clip(name.trim(), MAX_TEXT_BYTES);
            }
            _ => {}
        }
    }
}

/// As in git, the subject is the first paragraph, on one line.
fn subject_of(message: &str) -> String {
    let lines: Vec<_> = message.trim_start().lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    clip(&lines.join(" "), MAX_TEXT_BYTES)
}

/// An entry of a directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub kind: EntryKind,
    /// Its id in git. This is empty for a name that is not UTF-8, and outside git.
    pub id: String,
}

pub fn parse_tree(mut bytes: &[u8]) -> Result<Vec<Entry>, Failure> {
    let mut entries = Vec::new();
    let mut names = HashSet::new();
    while !bytes.is_empty() {
        let damaged = || Failure::transient(Reason::ProtocolError, "a directory of the commit is damaged");
        let TreeLine { mode, name, id } = take_tree_line(&mut bytes).ok_or_else(damaged)?;
        if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
            return Err(unsafe_path(name, "it would leave its directory"));
        }
        if !names.insert(name) {
            return Err(unsafe_path(name, "its directory has that name twice"));
        }
        let kind = match mode & KIND_BITS {
            DIRECTORY => EntryKind::Directory,
            LINK => EntryKind::Link,
            SUBMODULE => EntryKind::Submodule,
            _ => EntryKind::File,
        };
        let id = if str::from_utf8(name).is_ok() { hex::encode(id) } else { String::new() };
        entries.push(Entry { name: String::from_utf8_lossy(name).into_owned(), kind, id });
    }
    Ok(entries)
}

struct TreeLine<'a> {
    mode: u32,
    name: &'a [u8],
    id: &'a [u8],
}

/// Reads `MODE NAME\0ID`.
fn take_tree_line<'a>(bytes: &mut &'a [u8]) -> Option<TreeLine<'a>> {
    let space = bytes.iter().position(|byte| *byte == b' ')?;
    let mode = u32::from_str_radix(str::from_utf8(bytes.split_off(..=space)?).ok()?.trim_end(), 8).ok()?;
    let end = bytes.iter().position(|byte| *byte == 0)?;
    let name = &bytes.split_off(..=end)?[..end];
    Some(TreeLine { mode, name, id: bytes.split_off(..ID_BYTES)? })
}

fn unsafe_path(name: &[u8], why: &str) -> Failure {
    let name = String::from_utf8_lossy(name);
    Failure::permanent(Reason::UnsafePath, format!("cannot check out {name:?}: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(lines: &[&[u8]]) -> Vec<u8> {
        lines.iter().flat_map(|line| [line, &[0][..], &[0xab; ID_BYTES]].concat()).collect()
    }

    #[test]
    fn a_commit_gives_its_signature_and_just_what_was_signed() {
        let head = "tree t\nparent a\nparent b\nauthor Ann B <a@b> 1 +0000\n";
        let message = "\nfirst\n line\n\ngpgsig in the body\n";
        let expected = CommitObject {
            tree: "t".into(),
            parents: vec!["a".into(), "b".into()],
            author: "Ann B".into(),
            subject: "first line".into(),
            signature: Some("one\n\ntree two\n".into()),
            unsigned: format!("{head}{message}").into_bytes(),
        };
        assert_eq!(CommitObject::parse(format!("{head}gpgsig one\n \n tree two\n{message}").as_bytes()), expected);
    }

    #[test]
    fn a_tree_gives_the_kind_of_each_entry_and_no_id_for_a_name_that_is_not_text() {
        let entries =
            parse_tree(&tree(&[b"40000 a b", b"100755 c", b"120000 d", b"160000 e", b"100644 \xff"])).unwrap();
        let shown: Vec<_> = entries.iter().map(|one| format!("{} {:?} {}", one.name, one.kind, one.id.len())).collect();
        assert_eq!(shown, ["a b Directory 40", "c File 40", "d Link 40", "e Submodule 40", "\u{fffd} File 0"]);
    }

    #[test]
    fn a_name_that_climbs_or_repeats_is_refused() {
        let cases: [&[&[u8]]; 4] = [&[b"40000 .."], &[b"100644 a/b"], &[b"100644 "], &[b"120000 a", b"40000 a"]];
        for lines in cases {
            assert_eq!(parse_tree(&tree(lines)).unwrap_err().reason, Reason::UnsafePath);
        }
    }
}
