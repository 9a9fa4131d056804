//! Helm values: how they are stored, merged, and fitted to a cluster.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::template::Renderer;
use crate::api::{Failure, Labels, Limits, Reason, is_default};
use crate::content::{Files, from_json_file, json_file};
use crate::manifest::{deep_merge, single};

const FILE: &str = "values.json";
const LABEL_PREFIX: &str = "global.fleet.clusterLabels.";

/// The values of one layer of a fleet.yaml, or of several merged.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Values {
    pub values: Map<String, Value>,
    pub template_values: Labels,
}

pub fn as_map(place: &str, value: Value) -> Result<Map<String, Value>, Failure> {
    match value {
        Value::Object(map) => Ok(map),
        Value::Null => Ok(Map::new()),
        _ => Err(Failure::permanent(Reason::InvalidValues, format!("{place}: values must be a map"))),
    }
}

impl Values {
    pub fn to_files(&self) -> Files {
        Files::from([(FILE.to_owned(), json_file(self))])
    }

    pub fn from_files(files: &Files) -> Result<Self, Failure> {
        from_json_file(files, FILE)
    }

    /// Merges stored layers, which come lowest precedence first.
    pub fn from_layers(layers: &[Files]) -> Result<Self, Failure> {
        let mut merged = Self::default();
        for files in layers {
            merged.merge(Self::from_files(files)?);
        }
        Ok(merged)
    }

    pub fn merge(&mut self, over: Self) {
        deep_merge(&mut self.values, over.values);
        self.template_values.extend(over.template_values);
    }

    pub fn is_templated(&self) -> bool {
        let text = String::from_utf8_lossy(&json_file(&self.values)).into_owned();
        !self.template_values.is_empty() || text.contains("${") || text.contains(LABEL_PREFIX)
    }

    /// The values for one cluster, with nothing left to fill in.
    pub fn for_cluster(&self, context: &Value, preprocess: bool) -> Result<Self, Failure> {
        let renderer = preprocess.then(|| Renderer::new(context));
        let fitter = Fitter { labels: &context["ClusterLabels"], renderer: renderer.as_ref() };
        let mut values = fitter.map(&self.values, "helm.values")?;
        if let Some(renderer) = &renderer {
            for (key, template) in &self.template_values {
                let place = format!("helm.templateValues.{key}");
                let text = renderer.render(template).map_err(|failure| failure.at(&place))?;
                values.insert(key.clone(), single(&place, text.as_bytes(), &Limits::default())?.value);
            }
        }
        Ok(Self { values, template_values: Labels::new() })
    }
}

struct Fitter<'a> {
    labels: &'a Value,
    renderer: Option<&'a Renderer>,
}

impl Fitter<'_> {
    fn map(&self, map: &Map<String, Value>, place: &str) -> Result<Map<String, Value>, Failure> {
        let entry = |(key, value): (&String, &Value)| {
            let place = format!("{place}.{key}");
            let value = match value.as_str().and_then(|text| text.strip_prefix(LABEL_PREFIX)) {
                Some(label) => self.labels[label].as_str().unwrap_or_default().into(),
                None => self.value(value, &place)?,
            };
            let key = self.value(&key.as_str().into(), &place)?;
            Ok((key.as_str().map_or_else(|| key.to_string(), str::to_owned), value))
        };
        map.iter().map(entry).collect()
    }

    fn value(&self, value: &Value, place: &str) -> Result<Value, Failure> {
        match (value, self.renderer) {
            (Value::Object(map), _) => self.map(map, place).map(Value::Object),
            (Value::Array(list), _) => list.iter().map(|item| self.value(item, place)).collect(),
            (Value::String(template), Some(renderer)) if template.contains("${") => {
                Ok(typed(template, renderer.render(template).map_err(|failure| failure.at(place))?))
            }
            _ => Ok(value.clone()),
        }
    }
}

/// Fleet writes the values as YAML, renders that, and reads it again. So the output has a type of
/// its own wherever the template needs no quotes.
fn typed(template: &str, output: String) -> Value {
    let starts_with_indicator = template.starts_with(|c| "#,[]{}&*!|>'\"%@`".contains(c))
        || template.starts_with("- ")
        || template.starts_with("? ");
    let needs_quotes = starts_with_indicator
        || template.trim() != template
        || template.ends_with(':')
        || [": ", " #", "\n"].iter().any(|part| template.contains(part));
    let parsed =
        (!needs_quotes).then(|| single("", format!("v: {output}\n").as_bytes(), &Limits::default()).ok()).flatten();
    match parsed.map(|document| document.value) {
        Some(Value::Object(mut map)) if map.len() == 1 => map.remove("v").unwrap_or_default(),
        _ => output.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// These bytes decide the name of the Content, and so the digest of each deploy that uses it.
    #[test]
    fn values_are_stored_in_the_released_form() {
        let values: Values =
            crate::testing::from_json(json!({"values": {"b": 1.5, "a": [null]}, "templateValues": {"c": "d"}}));
        let stored = br#"{"values":{"a":[null],"b":1.5},"templateValues":{"c":"d"}}"#;
        assert_eq!(values.to_files(), Files::from([("values.json".to_owned(), stored.to_vec())]));
    }
}
