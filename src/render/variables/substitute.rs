//! Fills the variables into a bundle's objects, field by field.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::declared::Variables;
use super::expand::{Expander, failure};
use crate::api::{Failure, Limits, Reason};
use crate::content::{Guess, Payload, SecretValues};
use crate::manifest::{Object, check_metadata, is_text_without_quotes, leaves, text_at, to_text};
use crate::render::schema::Schema;
use crate::render::values::{needs_quotes_in_yaml, read_as_yaml_value};

const OPT_OUT: &str = "towline.dev/substitute";
const FLUX_OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// What an item of a list or a map counts as against the size limit. It takes far more memory than its text.
const BYTES_OF_AN_ITEM: usize = 256;
const QUOTES: [&str; 2] = ["\"", "'"];

pub fn are_used_in(object: &Object) -> bool {
    let metadata = &object.value["metadata"];
    let marks = ["annotations", "labels"].map(|field| [OPT_OUT, FLUX_OPT_OUT].map(|key| &metadata[field][key]));
    let opts_out = marks.as_flattened().iter().any(|mark| text_at(mark, "").eq_ignore_ascii_case("disabled"));
    !opts_out && holds_expression(&object.value)
}

fn holds_expression(value: &Value) -> bool {
    match value {
        Value::String(text) => is_expression(text),
        Value::Array(items) => items.iter().any(holds_expression),
        Value::Object(fields) => fields.iter().any(|(key, value)| is_expression(key) || holds_expression(value)),
        _ => false,
    }
}

fn is_expression(text: &str) -> bool {
    text.contains("${") || text.contains("$$")
}

pub fn substitute(mut payload: Payload, variables: &Variables, limits: &Limits) -> Result<Payload, Failure> {
    let mut filler =
        Filler { expander: Expander::new(variables, limits), object: 0, path: Vec::new(), typed: Vec::new() };
    for (position, object) in payload.objects.iter_mut().enumerate().filter(|(_, object)| are_used_in(object)) {
        let place = format!("{} ({})", object.id(), object.file);
        filler.object = position;
        filler.fill(&mut object.value, &payload.secrets).map_err(|failure| failure.at(&place))?;
        check_metadata(&object.value["metadata"])
            .map_err(|problem| failure(format!("{place}: with its variables filled in, it {problem}")))?;
    }
    payload.secrets.merge(filler.expander.secrets);
    give_types(&mut payload, filler.typed);
    Ok(payload)
}

/// A field that YAML would not read as text. It holds text until its schema has been asked.
struct Typed {
    field: Guess,
    value: Value,
}

struct Filler<'a> {
    expander: Expander<'a>,
    object: usize,
    path: Vec<String>,
    typed: Vec<Typed>,
}

impl Filler<'_> {
    fn fill(&mut self, value: &mut Value, decrypted: &SecretValues) -> Result<(), Failure> {
        match value {
            Value::String(template) if is_expression(template) => *template = self.fill_text(template, decrypted)?,
            Value::Array(items) => {
                for (position, item) in items.iter_mut().enumerate() {
                    self.path.push(position.to_string());
                    self.fill(item, decrypted)?;
                    self.path.pop();
                }
            }
            Value::Object(fields) => *fields = self.fill_map(std::mem::take(fields), decrypted)?,
            _ => {}
        }
        Ok(())
    }

    fn fill_map(
        &mut self,
        fields: Map<String, Value>,
        decrypted: &SecretValues,
    ) -> Result<Map<String, Value>, Failure> {
        let mut filled = Map::new();
        for (template, mut value) in fields {
            let key = self.expand(&template, decrypted)?;
            if filled.contains_key(&key) {
                return Err(failure(format!("{}: the key {template} becomes one that is there already", self.place())));
            }
            self.path.push(key.clone());
            self.fill(&mut value, decrypted)?;
            self.path.pop();
            filled.insert(key, value);
        }
        Ok(filled)
    }

    fn fill_text(&mut self, template: &str, decrypted: &SecretValues) -> Result<String, Failure> {
        let secret_uses = self.expander.secret_uses;
        let expanded = self.expand(template, decrypted)?;
        let was_decrypted = decrypted.texts.contains(template);
        let is_secret = was_decrypted || self.expander.secret_uses > secret_uses;

        let unquoted = self.without_idiomatic_quotes(template, &expanded).map(str::to_owned);
        let typed = if unquoted.is_none() { self.as_yaml(template, &expanded)? } else { None };
        // A mask knows a secret only in the form in which it is deployed.
        let secrets = &mut self.expander.secrets.texts;
        if was_decrypted {
            secrets.insert(expanded.clone());
        }
        if is_secret {
            let typed_leaves = typed.iter().flat_map(leaves);
            secrets.extend(typed_leaves.map(to_text));
            secrets.extend(unquoted.clone());
        }
        if let Some(value) = typed {
            let field = Guess { object: self.object, path: self.path.clone(), text: expanded.clone() };
            self.typed.push(Typed { field, value });
        }
        Ok(unquoted.unwrap_or(expanded))
    }

    /// Returns what YAML makes of the text, unless that is text.
    fn as_yaml(&mut self, template: &str, text: &str) -> Result<Option<Value>, Failure> {
        let is_metadata = self.path.first().is_some_and(|first| first == "metadata");
        let may_have_aliases = text.contains('&') && text.contains('*');
        if is_metadata || may_have_aliases || needs_quotes_in_yaml(template) || text.contains('\n') {
            return Ok(None);
        }
        self.expander.count(text.matches([',', '[', '{']).count() * BYTES_OF_AN_ITEM)?;
        Ok(read_as_yaml_value(text).filter(|value| !value.is_string()))
    }

    /// Flux's users keep a number as text with `${quote}${id}${quote}`, or with quotes in the variable's value.
    fn without_idiomatic_quotes<'t>(&mut self, template: &str, text: &'t str) -> Option<&'t str> {
        let (first, _) = template.strip_prefix("${")?.split_once('}')?;
        let inner = QUOTES.iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))?;
        let starts_with_a_quote =
            self.expander.expand(&format!("${{{first}}}")).is_ok_and(|start| QUOTES.contains(&&*start));
        (starts_with_a_quote || !is_text_without_quotes(inner)).then_some(inner)
    }

    fn expand(&mut self, template: &str, decrypted: &SecretValues) -> Result<String, Failure> {
        self.expander.expand(template).map_err(|cause| {
            if cause.reason != Reason::SubstitutionFailed {
                return cause;
            }
            // A password may hold `${` by chance, and what follows must not be shown as a name.
            let is_secret = decrypted.masker().mask(template) != template;
            let cause =
                if is_secret { "this decrypted value holds a `${` that names no variable" } else { &cause.message };
            let advice = format!("to keep it as it is, write `$${{`, or annotate the object with {OPT_OUT}: disabled");
            failure(format!("{}: {cause}; {advice}", self.place()))
        })
    }

    fn place(&self) -> String {
        let masker = self.expander.secrets.masker();
        self.path.iter().map(|step| masker.mask(step)).collect::<Vec<_>>().join(".")
    }
}

/// Where there is no schema, a field is read as YAML, as Flux would. The agent then asks the cluster's CRD.
fn give_types(payload: &mut Payload, typed: Vec<Typed>) {
    let mut schemas = HashMap::new();
    for Typed { field, value } in typed {
        let object = &payload.objects[field.object];
        let kind = [&object.value["apiVersion"], &object.value["kind"]].map(Value::clone);
        let schema = schemas.entry(kind).or_insert_with(|| {
            Schema::built_in(object)
                .or_else(|| payload.objects.iter().find_map(|crd| Schema::in_crd(&crd.value, object)))
        });
        if schema.as_ref().is_some_and(|schema| schema.takes_text(&field.path)) {
            continue;
        }
        field.set(&mut payload.objects[field.object], value);
        if schema.is_none() {
            payload.guesses.push(field);
        }
    }
}
