//! Fetches a chart from a repository, an OCI registry, an archive URL or git.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::access::Login;
use super::archive::{chart_in, check_sum, unpack};
use crate::api::range::{Range, parse_version};
use crate::api::{Failure, Limits, Reason};
use crate::bundle::blocking::wait;
use crate::bundle::source::address::{Address, without_secrets};
use crate::bundle::source::checkout::Checkout;
use crate::content::Files;
use crate::git::Remote;
use crate::manifest::{decode, list_at, single, text_at};
use crate::net::{Url, http};
use crate::render::program::Program;

pub fn from_repository(
    repo: &str,
    chart: &str,
    version: &str,
    login: &Login,
    limits: &Limits,
) -> Result<Files, Failure> {
    let mut base = url::Url::parse(repo)
        .map_err(|error| Failure::permanent(Reason::InvalidURL, format!("helm.repo is no URL: {error}")))?;
    base.set_path(&format!("{}/index.yaml", base.path().trim_end_matches('/')));
    let basic = login.credentials.basic.as_ref();
    let index = wait(http::download(base.as_str(), basic, &login.trust, limits))?;
    let index = decode("index.yaml", &index)?;
    let parse = |text: &str| single("index.yaml", text.as_bytes(), limits).map(|document| document.value);
    let index = section(&index, chart).and_then(|text| parse(&text).ok()).map_or_else(|| parse(&index), Ok);
    let index = index.map_err(|failure| Failure::transient(Reason::ChartUnavailable, failure.message))?;
    let entries = list_at(&index["entries"][chart], "");
    let range = Range::parse(if version.is_empty() { "*" } else { version });
    let newest = || {
        let versions = entries.iter().filter_map(|entry| Some((parse_version(text_at(entry, "/version"))?, entry)));
        let fitting = versions.filter(|(found, _)| range.as_ref().is_ok_and(|range| range.contains(found)));
        fitting.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, entry)| entry)
    };
    let Some(entry) = entries.iter().find(|entry| entry["version"] == version).or_else(newest) else {
        range?;
        let missing = if entries.is_empty() {
            format!("no chart {chart:?}")
        } else {
            format!("no version {version:?} of {chart}")
        };
        // It may be published a moment from now.
        return Err(Failure::transient(Reason::ChartNotFound, format!("the repository has {missing}")));
    };
    let archive = base
        .join(text_at(entry, "/urls/0"))
        .map_err(|_| Failure::transient(Reason::ChartUnavailable, "the index gives a malformed URL"))?;
    if archive.scheme() == "oci" {
        let is_same_host = base.scheme() == "https" && base.authority() == archive.authority();
        let credentials = if is_same_host { login.credentials.clone() } else { <_>::default() };
        return from_registry(
            archive.as_str(),
            text_at(entry, "/version"),
            &Login { credentials, ..login.clone() },
            limits,
        );
    }
    let same_host = Url::parse(repo)?.shares_credentials_with(&Url::parse(archive.as_str())?);
    chart_in(
        unpack(&wait(http::download(archive.as_str(), basic.filter(|_| same_host), &login.trust, limits))?, limits)?,
        "",
    )
}

/// One chart's part of an index that Helm wrote. Parsing a whole big index takes hundreds of megabytes.
fn section(index: &str, chart: &str) -> Option<String> {
    let heading = format!("  {chart}:");
    let mut lines = index.lines().skip_while(|line| *line != heading);
    lines.next()?;
    let body = lines.take_while(|line| line.is_empty() || line.starts_with("   ") || line.starts_with("  -"));
    Some(["entries:", &heading].into_iter().chain(body).collect::<Vec<_>>().join("\n"))
}

pub fn from_registry(url: &str, version: &str, login: &Login, limits: &Limits) -> Result<Files, Failure> {
    let home = tempfile::tempdir()?;
    let host = url.trim_start_matches("oci://").split('/').next().unwrap_or_default();
    let mut auths = json!({});
    if let Some((user, password)) = &login.credentials.basic {
        let is_docker_hub = matches!(host, "docker.io" | "registry-1.docker.io");
        auths[if is_docker_hub { "https://index.docker.io/v1/" } else { host }] =
            json!({"auth": BASE64_STANDARD.encode(format!("{user}:{password}"))});
    }
    std::fs::write(home.path().join("registry.json"), json!({"auths": auths}).to_string())?;
    let shared_ca = std::env::var(crate::net::tls::CA_VARIABLE).unwrap_or_default();
    std::fs::create_dir(home.path().join("trust"))?;
    std::fs::write(
        home.path().join("trust/ca.pem"),
        [&login.trust.ca_bundle[..], b"\n", shared_ca.as_bytes()].concat(),
    )?;
    std::fs::create_dir(home.path().join("out"))?;

    let mut helm = Program::new("helm", home.path())?;
    helm.pass_proxy_settings();
    // Unlike --ca-file, this adds to the public roots.
    helm.command.env("SSL_CERT_DIR", home.path().join("trust"));
    helm.command.args([
        "pull",
        "--registry-config=registry.json",
        "--destination=out",
        &format!("--version={version}"),
    ]);
    helm.command.args([
        format!("--plain-http={}", login.plain_http),
        format!("--insecure-skip-tls-verify={}", login.trust.insecure),
    ]);
    helm.command.args(["--", url.trim_end_matches('/')]);
    wait(helm.render(limits)).map_err(|failure| Failure::transient(Reason::ChartUnavailable, failure.message))?;
    let pulled = home
        .path()
        .join("out")
        .read_dir()?
        .next()
        .ok_or_else(|| Failure::transient(Reason::ChartUnavailable, "Helm pulled nothing"))??;
    chart_in(unpack(&std::fs::read(pulled.path())?, limits)?, "")
}

pub fn from_archive(address: &Address, login: &Login, limits: &Limits) -> Result<Files, Failure> {
    let bytes = wait(http::download(&address.download_url(), login.credentials.basic.as_ref(), &login.trust, limits))?;
    if let Some(checksum) = address.query.get("checksum") {
        check_sum(&bytes, checksum)?;
    }
    chart_in(unpack(&bytes, limits)?, &address.directory)
}

pub fn from_git(
    address: &Address,
    login: &Login,
    scratch: &std::path::Path,
    limits: Limits,
) -> Result<Checkout, Failure> {
    let mut credentials = login.credentials.clone();
    if let Some(key) = address.query.get("sshkey") {
        let key = BASE64_STANDARD
            .decode(key.replace(' ', "+"))
            .map_err(|_| Failure::permanent(Reason::InvalidURL, "?sshkey= is not base64"))?;
        credentials.ssh_key = String::from_utf8_lossy(&key).into_owned();
    }
    address.check_out(
        &Remote { url: Url::parse(&address.url)?, credentials, trust: login.trust.clone() },
        scratch,
        limits,
    )
}

/// Names the source in an error, and says if credentials were held back from it.
pub fn explain(mut failure: Failure, url: &str, login: &Login) -> Failure {
    if login.withheld {
        failure
            .message
            .push_str("; the Helm credentials were not sent, because helmRepoURLRegex does not match this URL");
    }
    failure.at(format_args!("chart from {}", without_secrets(url)))
}
