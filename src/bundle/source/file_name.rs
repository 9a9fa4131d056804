//! What the name of a file says about it.

pub const CHART_FILE: &str = "Chart.yaml";
/// The paths of a chart's templates start with this.
pub const TEMPLATES_PREFIX: &str = "templates/";
/// The names of a bundle's options file. If a directory has several, the first counts.
const OPTIONS_FILES: [&str; 4] = ["towline.yaml", "towline.yml", "fleet.yaml", "fleet.yml"];

/// The last part of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn is_hidden(path: &str) -> bool {
    base_name(path).starts_with('.')
}

pub fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else { return false };
    extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted))
}

/// Which of the options file names this is. The extension may be in any case.
pub fn options_rank(name: &str) -> Option<usize> {
    let (stem, extension) = name.split_once('.')?;
    let name = format!("{stem}.{}", extension.to_lowercase());
    OPTIONS_FILES.iter().position(|known| *known == name)
}

pub fn is_options_file(name: &str) -> bool {
    options_rank(name).is_some()
}
