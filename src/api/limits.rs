//! Bounds on what a repository can make Towline read or produce.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Failure, Reason};

pub const MIB: u64 = 1 << 20;

/// The limits of an installation. Their names are those of the chart's `limits` values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Limits {
    #[serde(rename = "checkoutMiB")]
    pub checkout_mib: u64,
    pub files: u64,
    #[serde(rename = "fileMiB")]
    pub file_mib: u64,
    pub nesting: u64,
    #[serde(rename = "aliasMiB")]
    pub alias_mib: u64,
    #[serde(rename = "renderedMiB")]
    pub rendered_mib: u64,
    pub render_seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            checkout_mib: 2048,
            files: 200_000,
            file_mib: 32,
            nesting: 100,
            alias_mib: 32,
            rendered_mib: 64,
            render_seconds: 120,
        }
    }
}

impl Limits {
    /// Refuses `used` when it is past the limit called `name`. If that limit is in MiB, `used` is in bytes.
    pub fn check(what: &str, used: u64, name: &str, limit: u64) -> Result<(), Failure> {
        let unit = if name.ends_with("MiB") { MIB } else { 1 };
        if used > limit.saturating_mul(unit) { Err(Self::exceeded(what, name, limit)) } else { Ok(()) }
    }

    pub fn exceeded(what: &str, name: &str, limit: u64) -> Failure {
        Failure::permanent(Reason::LimitExceeded, format!("{what} is past the limit limits.{name} ({limit})"))
    }

    pub fn check_checkout(&self, what: &str, files: u64, bytes: u64) -> Result<(), Failure> {
        Self::check(&format!("the number of files in {what}"), files, "files", self.files)?;
        Self::check(&format!("the size of {what}"), bytes, "checkoutMiB", self.checkout_mib)
    }

    pub fn check_nesting(&self, depth: usize) -> Result<(), Failure> {
        Self::check("the nesting", depth as u64, "nesting", self.nesting)
    }

    pub fn check_rendered(&self, bytes: usize) -> Result<(), Failure> {
        Self::check("the bundle's size", bytes as u64, "renderedMiB", self.rendered_mib)
    }
}

impl FromStr for Limits {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}
