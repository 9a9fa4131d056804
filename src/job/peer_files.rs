//! The commit's files as `apply` gets them, by asking `clone`.

use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::handover::{PeerSocket, Question};
use crate::api::Failure;
use crate::bundle::Store;
use crate::git::Entry;

pub struct PeerFiles(pub PeerSocket);

impl PeerFiles {
    fn ask<T: DeserializeOwned>(&mut self, question: &Question) -> Result<T, Failure> {
        Handle::current().block_on(async {
            self.0.send(question).await?;
            self.0.receive().await?
        })
    }
}

impl Store for PeerFiles {
    fn list(&mut self, directory: &str) -> Result<Vec<Entry>, Failure> {
        self.ask(&Question::List(directory.to_owned()))
    }

    fn read(&mut self, path: &str) -> Result<Vec<u8>, Failure> {
        Handle::current().block_on(async {
            self.0.send(&Question::Read(path.to_owned())).await?;
            self.0.receive_file().await
        })
    }

    fn prefetch(&mut self, directories: &[String]) -> Result<(), Failure> {
        self.ask(&Question::Prefetch(directories.to_vec()))
    }
}
