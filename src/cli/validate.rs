//! `towline validate`: all that is wrong with a directory, for a pull request.

use std::io;
use std::process::ExitCode;

use super::connection::Connection;
use super::offline::Offline;
use super::output::{Colour, Format, note, plain, print, unless_closed};
use crate::api::to_json;
use crate::view::{Level, Mistake, Subject, validate};

#[derive(clap::Args)]
pub struct Validate {
    #[command(flatten)]
    input: Offline,
    /// GitHub Actions shows its format beside the lines of a pull request
    #[arg(long, short, default_value = "text")]
    output: Style,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Text,
    Json,
    Github,
}

impl Validate {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let input = &self.input;
        let declared = input.declared_with_mistakes()?;
        let mut subjects = Vec::new();
        let repos = match input.repos(&declared, connection.namespace.as_deref()) {
            Ok(repos) => repos,
            // A misspelt kind may be why there is none.
            Err(error) => {
                if !declared.mistakes.is_empty() {
                    unless_closed(self.output.print(&declared.mistakes))?;
                }
                return Err(error);
            }
        };
        for repo in repos {
            let clusters = if input.describes_a_cluster() {
                vec![input.cluster(&repo, &declared)?]
            } else {
                declared.clusters_beside(&repo)?
            };
            let working_copy = input.working_copy(&repo, &declared)?;
            subjects.push(Subject { declared_at: declared.place_of(&repo), repo, working_copy, clusters });
        }
        let surroundings = input.surroundings(&declared)?;
        let mut mistakes = declared.mistakes;
        mistakes.extend(validate(subjects, &surroundings).await?);
        unless_closed(self.output.print(&mistakes))?;

        let count = |level| mistakes.iter().filter(|mistake| mistake.level == level).count();
        let errors = count(Level::Error);
        let warnings = count(Level::Warning);
        note(&format!("errors: {errors}, warnings: {warnings}"));
        let has_failed = errors > 0 || (input.strict && warnings > 0);
        Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

impl Style {
    fn print(self, mistakes: &[Mistake]) -> io::Result<()> {
        match self {
            Self::Text => print(&mistakes.iter().map(as_text).collect::<String>()),
            Self::Json => Format::Json.print(&to_json(&mistakes)),
            Self::Github => print(&mistakes.iter().map(as_annotation).collect::<String>()),
        }
    }
}

/// Each finding has one line, so that nothing from a repository can pass for another finding.
fn as_text(Mistake { level, file, line, message }: &Mistake) -> String {
    let place = file.as_ref().zip(*line).map(|(file, line)| format!("{file}:{line}: ")).unwrap_or_default();
    let label = match level {
        Level::Error => Colour::Red.paint("error"),
        Level::Warning => Colour::Yellow.paint("warning"),
        Level::Notice => level.to_string(),
    };
    let on_one_line = |text: &str| plain(text).replace('\n', " ");
    format!("{}{label}: {}\n", on_one_line(&place), on_one_line(message))
}

fn as_annotation(Mistake { level, file, line, message }: &Mistake) -> String {
    let as_data = |text: &str| plain(text).replace('%', "%25").replace('\n', "%0A");
    let as_property = |text: &str| as_data(text).replace(':', "%3A").replace(',', "%2C");
    let place = file.as_ref().zip(*line).map(|(file, line)| format!(" file={},line={line}", as_property(file)));
    format!("::{level}{}::{}\n", place.unwrap_or_default(), as_data(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_repository_cannot_end_its_annotation() {
        let file = Some("a,b:c.yaml".into());
        let mistake = Mistake { level: Level::Error, file, line: Some(3), message: "5%\r\n::stop-commands::x".into() };
        assert_eq!(as_annotation(&mistake), "::error file=a%2Cb%3Ac.yaml,line=3::5%25 %0A::stop-commands::x\n");
        assert_eq!(as_text(&mistake).lines().count(), 1);
    }
}
