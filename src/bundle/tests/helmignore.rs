//! Which files a chart carries.

use serde_json::json;

use super::support::read_files;
use crate::testing::{CHART, assert_has};

const FILES: [&str; 6] =
    ["a.txt", "charts/s/a.txt", "files/.profile", "files/a.txt", "files/deep/b", "templates/t.yaml"];

#[test]
fn a_chart_has_the_files_that_helm_loads() {
    for (rules, expected) in [
        ("# a.txt", &[][..]),
        ("\u{feff} templates/t.yaml \r\n", &["templates/t.yaml"]),
        ("*.txt", &["a.txt", "charts/s/a.txt", "files/a.txt"]),
        ("/*.txt", &["a.txt"]),
        ("*/a.txt", &["files/a.txt"]),
        ("deep/\na.txt/", &["files/deep/b"]),
        ("files/*", &["files/.profile", "files/a.txt", "files/deep/b"]),
        (".*", &["files/.profile"]),
        ("!*[^b]", &["files/deep/b"]),
    ] {
        let mut files = FILES.map(|path| (path, "")).to_vec();
        files.extend([("Chart.yaml", CHART), (".helmignore", rules), ("templates/.swap", "")]);
        files.extend([("charts/s/Chart.yaml", CHART), ("charts/s/.helmignore", "a.txt")]);
        let chart = read_files(&files).payload(&[]).chart;
        let left_out: Vec<_> = FILES.into_iter().filter(|path| !chart.contains_key(*path)).collect();
        assert_eq!(left_out, expected, "{rules}");
        assert!(!chart.contains_key("templates/.swap"));
    }
}

#[test]
fn a_rule_that_helm_fails_on_is_named() {
    for rule in ["**/a", "[a", "!README.md"] {
        let read = read_files(&[("Chart.yaml", CHART), (".helmignore", rule)]);
        assert_eq!(read.errors(), "");
        assert_has(&read.warnings.join("\n"), &[".helmignore:1", rule]);
    }
}

#[test]
fn a_vendored_dependency_that_a_rule_hides_is_not_silently_left_out() {
    let chart = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: db}]}";
    let options = ("fleet.yaml", "helm: {disableDependencyUpdate: true}");
    let read =
        read_files(&[("Chart.yaml", chart), (".helmignore", "charts/"), ("charts/db/Chart.yaml", CHART), options]);
    assert_has(&read.errors(), &["hides the dependency charts/db"]);
}

#[test]
fn a_local_dependency_obeys_its_own_rules() {
    let chart = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: c, repository: 'file://lib'}]}";
    let commit = read_files(&[
        ("Chart.yaml", chart),
        (".helmignore", "lib/\ncharts/"),
        ("lib/Chart.yaml", CHART),
        ("lib/.helmignore", "notes"),
        ("lib/notes", ""),
    ]);
    assert_eq!(commit.payload(&[]).chart.keys().collect::<Vec<_>>(), ["Chart.yaml", "charts/dependency-0/Chart.yaml"]);
}

#[test]
fn a_file_that_fleet_yaml_names_is_read_though_it_is_ignored() {
    let commit = read_files(&[
        ("Chart.yaml", CHART),
        (".helmignore", "env/\nfleet.yaml"),
        ("fleet.yaml", "helm: {valuesFiles: [env/prod.yaml]}"),
        ("env/prod.yaml", "a: 1"),
    ]);
    assert_eq!(commit.values(&[]), json!({"a": 1}));
}

#[test]
fn rules_that_match_nothing_do_not_rename_the_content() {
    let bare = read_files(&[("Chart.yaml", CHART)]);
    let usual =
        read_files(&[("Chart.yaml", CHART), (".helmignore", "*.bak"), (".gitignore", ""), (".fleetignore", "")]);
    assert_eq!(usual.customized(&[]).content, bare.customized(&[]).content);
}
