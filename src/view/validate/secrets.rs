//! Warns of Secrets whose values stand in git for anyone to read.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::cases::Rendered;
use super::locate::{Home, Locator, Place, path_to};
use super::report::{Level, Report};
use crate::content::{SecretValues, may_hold_a_placeholder};
use crate::manifest::{Object, names_a_credential, to_text};

const PROBLEM: &str = "its values are in git unencrypted; encrypt them with SOPS";
/// A shorter credential could be part of another text by chance.
const SHORTEST_PART: usize = 8;

/// One value of a Secret.
struct SecretText<'a> {
    /// Either `data` or `stringData`.
    field: &'a str,
    key: &'a str,
    written: &'a str,
    decoded: String,
}

pub fn check_secret(object: &Object, rendered: &Rendered, report: &mut Report) {
    if !object.id().is("", "Secret") {
        return;
    }
    let Rendered { preview, home, .. } = rendered;
    for field in ["data", "stringData"] {
        let texts = texts_in(&object.value, field);
        if texts.is_empty() {
            continue;
        }
        if !preview.is_chart() {
            if !is_any_protected(&texts, &preview.secrets) {
                report.add_at(Level::Warning, home, object, &[field.into()], format!("{}: {PROBLEM}", object.id()));
            }
        } else if let Some(why) = preview.unread_values.first() {
            report.add(Level::Notice, Some(home), &format!("the values of {} are not checked; {why}", object.id()));
        } else {
            check_in_chart(&texts, object, rendered, report);
        }
    }
}

/// A chart may make a value up, or look it up. So it takes a sign that git has it.
fn check_in_chart(texts: &[SecretText<'_>], object: &Object, rendered: &Rendered, report: &mut Report) {
    let Rendered { preview, home, inline_settings, .. } = rendered;
    let message = format!("{}: {PROBLEM}", object.id());
    // Other bundles' settings may have the same text by chance, so only what this chart gets counts.
    let values = preview.all_values();
    let is_its_credential =
        |key: &str, value: &Value| is_a_credential_in(texts, key, value) && is_among(&values, key, value);
    if let Some(place) = report.locator.of_value(home, is_its_credential) {
        report.insert(Level::Warning, Some(place), message);
    } else if let Some(path) = path_to(inline_settings, &is_its_credential) {
        let key = path.last().map_or("", String::as_str);
        let message = format!("bundle {}: {}: its GitRepo has {key:?} unencrypted", home.bundle, object.id());
        report.insert(Level::Warning, home.gitrepo.clone(), message);
    } else if !is_any_protected(texts, &preview.secrets)
        && let Some(place) = place_if_all_are_in_git(texts, object, home, &values, &report.locator)
    {
        report.insert(Level::Warning, Some(place), message);
    }
}

/// Leaves out the empty values.
fn texts_in<'a>(secret: &'a Value, field: &'a str) -> Vec<SecretText<'a>> {
    let read = |(key, value): (&'a String, &'a Value)| {
        let written = value.as_str().filter(|written| !written.is_empty())?;
        let bytes = BASE64_STANDARD.decode(written.replace('\n', "")).unwrap_or_default();
        Some(SecretText { field, key, written, decoded: String::from_utf8_lossy(&bytes).into() })
    };
    secret[field].as_object().into_iter().flatten().filter_map(read).collect()
}

impl SecretText<'_> {
    fn has_a_form(&self, test: impl Fn(&str) -> bool) -> bool {
        test(self.written) || (!self.decoded.is_empty() && test(&self.decoded))
    }
}

/// Beside a password, a Secret often has a user's name or an address.
fn is_any_protected(texts: &[SecretText<'_>], secrets: &SecretValues) -> bool {
    let is_protected = |form: &str| {
        let is_a_placeholder = secrets.has_placeholders && may_hold_a_placeholder(form);
        is_a_placeholder || form.contains("${") || form.contains("ENC[") || secrets.masker().mask(form) != form
    };
    texts.iter().any(|text| text.has_a_form(is_protected))
}

fn is_among(values: &Value, key: &str, value: &Value) -> bool {
    path_to(values, &|given_key, given| given_key == key && given == value).is_some()
}

fn place_if_all_are_in_git(
    texts: &[SecretText<'_>],
    object: &Object,
    home: &Home,
    values: &Value,
    locator: &Locator,
) -> Option<Place> {
    let template = locator.template_of(object, home);
    let place_of = |text: &SecretText<'_>| {
        let is_the_text = |key: &str, value: &Value| {
            text.has_a_form(|form| text_of(value).is_some_and(|given| given == form)) && is_among(values, key, value)
        };
        let is_in_the_template = text.has_a_form(|form| template.contains(form));
        let in_the_template = || locator.of_field(object, &[text.field.into(), text.key.into()], home);
        locator.of_value(home, is_the_text).or_else(|| is_in_the_template.then(in_the_template)?)
    };
    let places: Option<Vec<_>> = texts.iter().map(place_of).collect();
    places?.pop()
}

/// A chart may put a password into a longer text, or beside others that it makes up.
fn is_a_credential_in(texts: &[SecretText<'_>], key: &str, value: &Value) -> bool {
    let Some(value) = text_of(value).filter(|value| !value.contains("${") && !value.contains("ENC[")) else {
        return false;
    };
    // A key such as passwordSecretKey only says where a credential is.
    let names_a_place = texts.iter().any(|text| text.key == value);
    let has_it = |form: &str| form == value || (value.len() >= SHORTEST_PART && form.contains(&value));
    names_a_credential(key) && !names_a_place && texts.iter().any(|text| text.has_a_form(has_it))
}

/// A password of digits is a number in YAML.
fn text_of(value: &Value) -> Option<String> {
    (value.is_string() || value.is_number()).then(|| to_text(value))
}
