//! `valuesFrom`: values that are read on the target cluster, as the deploying account.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::agent::cluster::watches::WatchPosition;
use crate::agent::reconcile::Pass;
use crate::api::{Failure, KeyRef, Limits, Options, Reason, digest};
use crate::manifest::{deep_merge, single, text_at};
use crate::render::values::as_map;
use crate::runtime::objects::{ObjectAddress, ObjectClient, about};

/// Which objects were read, and a digest of what they held. The values themselves are not kept.
pub struct ValuesFrom {
    pub digest: String,
    sources: Vec<(ObjectAddress, String)>,
    marks: Vec<Option<WatchPosition>>,
}

impl ValuesFrom {
    pub fn places(&self) -> impl Iterator<Item = &ObjectAddress> {
        self.sources.iter().map(|(place, _)| place)
    }
}

fn sources(options: &Options) -> Vec<(ObjectAddress, String)> {
    let source = |kind, reference: &KeyRef| {
        let or = |given: &str, default: &str| if given.is_empty() { default } else { given }.to_owned();
        (
            ObjectAddress::core(kind, &or(&reference.namespace, options.effective_namespace()), &reference.name),
            or(&reference.key, "values.yaml"),
        )
    };
    let both = options
        .helm
        .values_from
        .iter()
        .flat_map(|from| [("ConfigMap", &from.config_map_key_ref), ("Secret", &from.secret_key_ref)]);
    both.filter_map(|(kind, reference)| Some(source(kind, reference.as_ref()?))).collect()
}

/// Each source's values, lowest precedence first, and the version that they were read at.
async fn read_values_from(
    session: &ObjectClient,
    options: &Options,
    limits: &Limits,
) -> Result<Vec<(Map<String, Value>, u64)>, Failure> {
    let mut layers = Vec::new();
    for (place, key) in sources(options) {
        let (id, missing) = (place.id(), |what: &str| {
            Failure::transient(Reason::ValuesNotFound, format!("valuesFrom: {} {what}", place.id()))
        });
        let live = session.get(&place).await.map_err(about(&place))?.ok_or_else(|| missing("does not exist"))?;
        let (plain, encoded) = if id.kind == "Secret" {
            (None, &live["data"][&key])
        } else {
            (live["data"][&key].as_str(), &live["binaryData"][&key])
        };
        let bytes =
            plain.map(|text| text.as_bytes().to_vec()).or_else(|| BASE64_STANDARD.decode(encoded.as_str()?).ok());
        let file = format!("{id} key {key}");
        let parsed = single(&file, &bytes.ok_or_else(|| missing(&format!("has no key {key}")))?, limits)
            .and_then(|document| as_map(&file, document.value));
        // The fault is not the commit's.
        let values = parsed.map_err(|failure| Failure { retry: true, ..failure })?;
        layers.push((values, text_at(&live, "/metadata/resourceVersion").parse().unwrap_or(0)));
    }
    Ok(layers)
}

/// The digest is keyed, so that whoever reads the inventory cannot guess a weak password from it.
fn digest_of(layers: &[Map<String, Value>], cluster_key: &str) -> String {
    digest(&(cluster_key, layers))
}

impl Pass<'_> {
    /// A digest of the `valuesFrom` data as it is now.
    pub async fn values_from(&mut self) -> Result<String, Failure> {
        let wanted = sources(&self.spec().options);
        let is_unchanged = |((place, _), then): (&(ObjectAddress, String), &Option<WatchPosition>)| {
            self.site.watches.follow(&self.key, place).zip(*then).is_some_and(|(now, then)| now.is_covered_by(then))
        };
        if !self
            .memo
            .values_from
            .as_ref()
            .is_some_and(|known| known.sources == wanted && wanted.iter().zip(&known.marks).all(is_unchanged))
        {
            self.lay_values_from(&mut Map::new()).await?;
        }
        Ok(self.memo.values_from.as_ref().map(|known| known.digest.clone()).unwrap_or_default())
    }

    pub async fn lay_values_from(&mut self, values: &mut Map<String, Value>) -> Result<(), Failure> {
        let sources = sources(&self.spec().options);
        let marks: Vec<_> = sources.iter().map(|(place, _)| self.site.watches.follow(&self.key, place)).collect();
        // Noted first, so that an object which is missing is watched for too.
        self.memo.values_from =
            Some(ValuesFrom { digest: String::new(), marks: vec![None; sources.len()], sources: sources.clone() });
        let layers = read_values_from(&self.session, &self.spec().options, &self.agent.settings.limits).await?;
        let marks =
            marks.iter().zip(&layers).map(|(mark, (_, version))| mark.map(|mark| mark.read_at(*version))).collect();
        let layers: Vec<_> = layers.into_iter().map(|(values, _)| values).collect();
        let digest = if layers.is_empty() { String::new() } else { digest_of(&layers, self.site.key().await?) };
        self.memo.values_from = Some(ValuesFrom { digest, sources, marks });
        for layer in layers {
            deep_merge(values, layer);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    /// If it moved, an upgrade would add a revision to every release that has `valuesFrom`.
    #[test]
    fn the_values_digest_is_the_released_one() {
        let layers: Vec<_> = crate::testing::from_json(json!([{"b": 1, "a": {"c": "d"}}, {}]));
        assert_eq!(super::digest_of(&layers, "cluster key"), "1636a73228f2fdf2d6ea");
    }
}
