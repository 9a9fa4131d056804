//! Keeps Secret data and Helm values out of messages. Servers and programs quote what they refuse.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::Failure;
use crate::manifest::leaves;

/// Shorter texts are in every message by chance.
const SHORTEST: usize = 4;

#[derive(Default)]
pub struct Redactor(BTreeSet<String>);

impl Redactor {
    fn add(&mut self, text: &str) {
        let quoted = Value::from(text).to_string();
        let forms = [text, &quoted[1..quoted.len() - 1], &BASE64_STANDARD.encode(text)].map(str::to_owned);
        self.0.extend(
            forms
                .into_iter()
                .chain(text.lines().map(|line| line.trim().to_owned()))
                .filter(|form| form.len() >= SHORTEST && text.len() >= SHORTEST),
        );
    }

    /// Every string and number in some values.
    pub fn learn_values(&mut self, values: &Value) {
        for leaf in leaves(values) {
            match leaf {
                Value::String(text) => self.add(text),
                Value::Number(number) => self.add(&number.to_string()),
                _ => {}
            }
        }
    }

    /// The data of an object, if it is a Secret.
    pub fn learn_object(&mut self, object: &Value) {
        if object["kind"] == "Secret" {
            self.learn_values(&object["data"]);
            self.learn_values(&object["stringData"]);
            for bytes in leaves(&object["data"]).iter().filter_map(|leaf| BASE64_STANDARD.decode(leaf.as_str()?).ok()) {
                self.add(&String::from_utf8_lossy(&bytes));
            }
        }
    }

    pub fn clean(&self, failure: Failure) -> Failure {
        let mut found: Vec<_> = self.0.iter().filter(|secret| failure.message.contains(*secret)).collect();
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Failure {
            message: found.into_iter().fold(failure.message, |message, secret| message.replace(secret, "***")),
            ..failure
        }
    }
}
