//! Keeps Secret data and Helm values out of messages. Servers and programs quote what they refuse.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::Failure;
use crate::manifest::leaves;

/// Shorter texts are in every message by chance.
const SHORTEST: usize = 4;

#[derive(Default)]
pub struct Redactor(Mutex<BTreeSet<String>>);

impl Redactor {
    /// Learns a text in each form that a message may quote it in.
    fn learn(&self, text: &str) {
        if text.len() < SHORTEST {
            return;
        }
        let quoted = Value::from(text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let encoded = BASE64_STANDARD.encode(text);
        let forms = [text, escaped, &encoded].into_iter().chain(text.lines().map(str::trim));
        self.0.lock().extend(forms.filter(|form| form.len() >= SHORTEST).map(str::to_owned));
    }

    /// Learns every string and number in some values.
    pub fn learn_values(&self, values: &Value) {
        for leaf in leaves(values) {
            match leaf {
                Value::String(text) => self.learn(text),
                Value::Number(number) => self.learn(&number.to_string()),
                _ => {}
            }
        }
    }

    /// Learns the data of an object, if it is a Secret.
    pub fn learn_object(&self, object: &Value) {
        if object["kind"] != "Secret" {
            return;
        }
        self.learn_values(&object["data"]);
        self.learn_values(&object["stringData"]);
        for encoded in leaves(&object["data"]).into_iter().filter_map(Value::as_str) {
            if let Ok(bytes) = BASE64_STANDARD.decode(encoded) {
                self.learn(&String::from_utf8_lossy(&bytes));
            }
        }
    }

    pub fn clean(&self, failure: Failure) -> Failure {
        Failure { message: self.mask(&failure.message), ..failure }
    }

    pub fn mask(&self, text: &str) -> String {
        let secrets = self.0.lock();
        let mut quoted: Vec<_> = secrets.iter().filter(|secret| text.contains(*secret)).collect();
        // The longest goes first, because replacing a part of it would leave the rest to be read.
        quoted.sort_by_key(|secret| Reverse(secret.len()));
        quoted.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
