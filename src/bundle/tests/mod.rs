//! Reading whole repositories. These tests run the real Helm and Kustomize.

mod files;
mod fuzz;
mod options;

use std::path::Path;

use serde_json::Value;

use super::{ChartAccess, Checkout, ReadCommit, Request, read};
use crate::api::{Limits, Source};
use crate::content::Payload;
use crate::render::customize::{self, ClusterFacts, Customized};
use crate::testing::{assert_has, config_map, tree};

fn read_directory(directory: &Path, source: &Source, limits: Limits) -> ReadCommit {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let _inside = runtime.enter();
    read(
        &Checkout::new(directory, limits),
        &Request { name: "app", salt: "", source, access: &ChartAccess::default(), remote_resources: false },
    )
}

fn reading<T: AsRef<[u8]>>(files: &[(&str, T)]) -> ReadCommit {
    read_directory(tree(files).path(), &Source::default(), Limits::default())
}

impl ReadCommit {
    fn errors(&self) -> String {
        self.error
            .iter()
            .chain(self.bundles.iter().filter_map(|bundle| bundle.error.as_ref()))
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn names(&self) -> Vec<&str> {
        self.bundles.iter().map(|bundle| bundle.name.as_str()).collect()
    }

    /// What the first bundle gives a cluster with these labels.
    #[track_caller]
    fn fitted(&self, labels: &[(&str, &str)]) -> Customized {
        assert_eq!(self.errors(), "");
        let cluster = ClusterFacts {
            labels: labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect(),
            ..ClusterFacts::default()
        };
        let definition = self.bundles[0].definition.as_ref().unwrap();
        customize::fit(definition, &<_>::default(), &customize::applied(definition, &cluster).unwrap())
    }

    #[track_caller]
    fn payload(&self, labels: &[(&str, &str)]) -> Payload {
        Payload::from_files(self.blobs[&self.fitted(labels).content.unwrap()].unpack().unwrap()).unwrap()
    }

    #[track_caller]
    fn objects(&self, labels: &[(&str, &str)]) -> Vec<Value> {
        self.payload(labels).objects.into_iter().map(|object| object.value).collect()
    }
}
