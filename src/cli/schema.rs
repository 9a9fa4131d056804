//! `towline schema`: the definitions that this version works with.

use crate::api::schema::{definitions, to_yaml};
use crate::bundle::fleet_yaml::SCHEMA;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Subject {
    Crds,
    FleetYaml,
}

impl Subject {
    pub fn text(self) -> String {
        match self {
            Self::Crds => definitions().iter().map(to_yaml).collect::<Vec<_>>().join("---\n"),
            Self::FleetYaml => format!("{:#}\n", *SCHEMA),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Subject;
    use crate::testing::assert_generated;

    #[test]
    fn fleet_yaml_schema_is_current() {
        assert_generated("docs/fleet.schema.json", &Subject::FleetYaml.text());
    }
}
