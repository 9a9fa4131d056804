//! A Kustomization's variables. In Flux `substitute` wins over `substituteFrom`, and no value keeps a line break.

use serde_json::{Value, json};

use super::secrets::origin_of_secrets;
use super::source::Sources;
use crate::api::text::shell_word;
use crate::import::draft::Draft;
use crate::import::fields::{Fields, says_something};
use crate::import::resource::Resource;
use crate::manifest::to_text;

pub fn add_variables(kustomization: &Resource<'_>, fields: &mut Fields, sources: &Sources<'_>, draft: &mut Draft) {
    let mut variables = fields.take("/postBuild/substitute");
    let mut variables_from = fields.list("/postBuild/substituteFrom");
    if let Some(origin) = origin_of_secrets(kustomization, sources).filter(|_| says_something(&variables)) {
        variables_from.push(move_into_a_secret(&variables.take(), kustomization, &origin, draft));
    }
    for value in variables.as_object_mut().into_iter().flat_map(|variables| variables.values_mut()) {
        *value = to_text(value).replace('\n', "").into();
    }
    draft.set_spec(json!({"variables": variables, "variablesFrom": variables_from}));
    fields.pass_if("/postBuild/substituteStrategy", &["WithVariables"]);
}

/// Nothing tells which of the variables `origin` has decrypted or filled in, so none is printed.
/// Returns the `variablesFrom` entry that takes their place.
fn move_into_a_secret(
    variables: &Value,
    kustomization: &Resource<'_>,
    origin: &Resource<'_>,
    draft: &mut Draft,
) -> Value {
    let name = format!("{}-flux-variables", kustomization.name);
    let start = format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData: ");
    let output = format!("jsonpath={{{start:?}}}{{.spec.postBuild.substitute}}");
    draft.secret_commands.push(format!(
        "kubectl get {} -o {} | kubectl create -n {} -f -",
        kustomization.arguments(),
        shell_word(&output),
        shell_word(kustomization.namespace)
    ));
    draft.warn(format!("{origin} may have put secrets into its variables, so they go into the Secret {name}"));
    for (variable, value) in variables.as_object().into_iter().flatten() {
        if value.as_str().is_some_and(|text| text.lines().count() > 1) {
            draft.warn(format!("Flux joined the lines of the variable {variable}; do the same in the Secret {name}"));
        }
    }
    json!({"kind": "Secret", "name": name})
}
