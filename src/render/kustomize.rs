//! Runs the real Kustomize on a copy of the files that a kustomization reads.

use std::sync::LazyLock;

use regex::Regex;
use tokio::task::spawn_blocking;

use super::program::Program;
use crate::api::{Failure, Limits, ObjectId};
use crate::content::{Kustomization, join, write_files};
use crate::manifest::{Object, documents, objects_in};

/// Where a kustomization finds Helm's output.
pub const HELM_OUTPUT: &str = "fleet-manifests.yaml";
/// The directory of the copy that holds the repository's own files.
pub const REPOSITORY_IN_COPY: &str = "repository";
/// In an error, any of these may begin the text of an object.
const OBJECT_STARTS: [&str; 7] = ["map[", "{\"", "apiVersion:", "\n", "&{", "[]interface", "[patch:"];
/// Go's names for the type of a map. An error about a whole object begins with one, and then the object.
const STRING_MAP: &str = "map[string]interface {}";
const ANY_MAP: &str = "map[interface {}]interface {}";

/// In a value as Go prints it: a brace, or a string. A string that is a key comes with its value, if that is a string.
static GO_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[{}]|"(?<key>(?:[^"\\]|\\.)*)"(?::"(?<value>(?:[^"\\]|\\.)*)")?"#).expect("the pattern is valid")
});

pub async fn build(
    kustomization: &Kustomization,
    helm_output: Option<&[u8]>,
    limits: &Limits,
) -> Result<Vec<Object>, Failure> {
    let home = tempfile::tempdir()?;
    write_files(home.path(), kustomization.files.clone()).await?;
    let directory = join("", &kustomization.directory)?;
    if let Some(output) = helm_output {
        tokio::fs::write(home.path().join(&directory).join(HELM_OUTPUT), output).await?;
    }
    let mut kustomize = Program::new("kustomize", home.path())?;
    // Should a URL have slipped through, it meets a proxy that is not there.
    kustomize.command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:0")));
    kustomize.command.args(["build", "--load-restrictor=LoadRestrictionsRootOnly", &format!("./{directory}")]);
    let label = format!("{directory}/kustomization").replacen(&format!("{REPOSITORY_IN_COPY}/"), "", 1);
    let output = match kustomize.render(limits).await {
        Ok(output) => output,
        Err(failure) => return Err(Failure { message: tidy_error(&failure.message), ..failure }.at(&label)),
    };
    let limits = *limits;
    spawn_blocking(move || parse_output(&label, &output, &limits)).await?
}

fn parse_output(label: &str, output: &[u8], limits: &Limits) -> Result<Vec<Object>, Failure> {
    objects_in(label, documents(label, output, limits)?, &mut Vec::new())
}

/// Kustomize prints whole objects in some errors, and those may be Secrets.
fn tidy_error(original: &str) -> String {
    if original.contains("--enable-helm") {
        return "helmCharts is not supported; name the chart in helm.chart of a fleet.yaml".into();
    }
    if let Some((before, _)) = original.split_once("literal sources [") {
        return tidy_error(&format!("{before}a literal of a generator is not of the form key=value"));
    }
    if let Some((before, rest)) = original.split_once("file sources: [")
        && rest.contains("contains '='")
    {
        return tidy_error(&format!("{before}a file of a generator is not of the form key=path"));
    }
    let mut message = original.replace("unmarshal errors:\n  ", "");
    if let Some(config_start) = message.find(" with config: `")
        && let Some(config_end) = message.rfind("`: ")
        && config_start < config_end
    {
        message.replace_range(config_start..=config_end, "");
    }
    message = with_object_named(&message).unwrap_or(message);
    message = message.replace(
        &format!("unsupported type: {ANY_MAP}"),
        "unsupported type: a map with a key that is not a string; quote the key",
    );
    // The YAML library quotes the start of a value that has the wrong type.
    if let Some(value_start) = message.find(" `")
        && message[..value_start].contains("cannot unmarshal")
    {
        message.replace_range(value_start.., " ...");
    }
    if let Some(object_start) = OBJECT_STARTS.iter().filter_map(|start| message.find(start)).min() {
        message.replace_range(object_start.., "...");
    }
    message.replace(&format!("{REPOSITORY_IN_COPY}/"), "")
}

/// Puts an object's kind and name in place of its text, so that the cause which follows it can stay.
fn with_object_named(message: &str) -> Option<String> {
    let (before, printed) = message.split_at(message.find("map[")?);
    let body = printed.strip_prefix(STRING_MAP).or_else(|| printed.strip_prefix(ANY_MAP))?;
    if let Some(cause) = body.strip_prefix("(nil): ") {
        return Some(format!("{before}{cause}"));
    }
    let (id, after) = read_go_object(body)?;
    let cause = after.strip_prefix(": ")?;
    Some(format!("{before}{id}: {cause}"))
}

/// Returns what identifies the object at the start of the text, and the text after it.
fn read_go_object(text: &str) -> Option<(ObjectId, &str)> {
    let mut id = ObjectId::default();
    let mut depth = 0_usize;
    let mut top_key = "";
    for token in GO_TOKEN.captures_iter(text) {
        let Some(key) = token.name("key") else {
            let brace = token.get(0)?;
            depth = if brace.as_str() == "{" { depth + 1 } else { depth.checked_sub(1)? };
            if depth == 0 {
                return Some((id, &text[brace.end()..]));
            }
            continue;
        };
        if depth == 1 {
            top_key = key.as_str();
        }
        let value = token.name("value").map_or("", |value| value.as_str());
        match (depth, top_key, key.as_str()) {
            (1, _, "kind") => value.clone_into(&mut id.kind),
            (2, "metadata", "name") => value.clone_into(&mut id.name),
            (2, "metadata", "namespace") => value.clone_into(&mut id.namespace),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::tidy_error;

    #[test]
    fn an_error_quotes_no_object_and_no_path_of_the_copy() {
        for (original, tidied) in [
            ("cannot read repository/app/a.yaml", "cannot read app/a.yaml"),
            ("plugin fails with config: `password: x`: no target", "plugin fails: no target"),
            ("missing name in map[data:secret]", "missing name in ..."),
            ("unable to parse [patch: \"{data: secret}\"]", "unable to parse ..."),
            ("map[string]interface {}{\"data\":\"cut short", "..."),
            (
                "yaml: unmarshal errors:\n  line 4: cannot unmarshal !!str `secret` into x",
                "yaml: line 4: cannot unmarshal !!str ...",
            ),
            (
                "literal sources [a:secret]: invalid literal source a:secret",
                "a literal of a generator is not of the form key=value",
            ),
            ("bad patch\ndata: secret", "bad patch..."),
        ] {
            assert_eq!(tidy_error(original), tidied);
        }
    }
}
