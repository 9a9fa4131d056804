//! The file that says where a repository's submodules come from.

pub const GITMODULES: &str = ".gitmodules";

/// libgit2's reader would follow an `[include]` out of the commit.
pub(super) fn url_of<'a>(gitmodules: &'a str, path: &str) -> Option<&'a str> {
    let is_for_path = |section: &&str| setting(section, "path").is_some_and(|own| own.trim_end_matches('/') == path);
    gitmodules.rsplit("[submodule").filter(is_for_path).find_map(|section| setting(section, "url"))
}

fn setting<'a>(section: &'a str, wanted: &str) -> Option<&'a str> {
    let mut settings = section.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"'))
}
