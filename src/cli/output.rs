//! Writing to a terminal or a pipe.

use std::io::{IsTerminal, Write};

use serde_json::Value;

use crate::api::text::clip;
use crate::manifest::to_yaml;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn print(self, value: &Value) -> std::io::Result<()> {
        print(&if self == Self::Json { format!("{value:#}\n") } else { to_yaml(value) })
    }
}

/// Unlike `print!`, this does not panic when the reader has gone.
pub fn print(text: &str) -> std::io::Result<()> {
    let mut stdout = std::io::stdout();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Colour {
    fn on(self, stream: &impl IsTerminal, text: &str) -> String {
        let is_wanted = stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        if is_wanted { format!("\x1b[{}m{text}\x1b[0m", self as u8) } else { text.to_owned() }
    }

    pub fn paint(self, text: &str) -> String {
        self.on(&std::io::stdout(), text)
    }
}

/// Text from a repository or a cluster, made harmless to a terminal.
pub fn plain(text: &str) -> String {
    clip(text, usize::MAX)
}

/// Writes an error or a warning to standard error.
pub fn complain(kind: &str, message: &str) {
    let colour = if kind == "error" { Colour::Red } else { Colour::Yellow };
    let _ = writeln!(
        std::io::stderr(),
        "{}: {}",
        colour.on(&std::io::stderr(), kind),
        plain(message).replace('\n', "\n  ")
    );
}

/// Tells the user something that is no part of the output.
pub fn note(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", plain(message));
}

pub fn as_list(items: &impl serde::Serialize) -> Value {
    serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items})
}

pub fn age(time: jiff::Timestamp) -> String {
    match jiff::Timestamp::now().duration_since(time).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Columns in kubectl's style.
pub fn table(headings: &[&str], mut rows: Vec<Vec<String>>) -> String {
    rows.insert(0, headings.iter().map(|heading| (*heading).to_owned()).collect());
    let colour_codes = "\x1b[31m\x1b[0m".len();
    let width = |cell: &String| cell.chars().count() - if cell.starts_with('\x1b') { colour_codes } else { 0 };
    let widths: Vec<_> =
        (0..headings.len()).map(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, widest)| cell.replace('\n', " ") + &" ".repeat(widest - width(cell) + 3));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
