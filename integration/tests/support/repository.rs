//! A git repository, changed with the real git.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::run;
use crate::testing::{self, config_map};

/// Servers read its `.git` directly, so a commit is a push.
pub struct Repository {
    pub directory: PathBuf,
}

impl Repository {
    pub fn new(directory: &Path) -> Self {
        std::fs::create_dir_all(directory).unwrap();
        let repository = Self { directory: directory.to_owned() };
        repository.git("init --initial-branch main");
        repository
    }

    pub fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.directory).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@towline.test", "-c", "gc.auto=0"]);
        git
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        run(self.command().args(arguments.split(' ')), "").unwrap().trim().to_owned()
    }

    /// Writes files for the next commit.
    pub fn write(&self, path: &str, content: impl ToString) -> &Self {
        testing::write(&self.directory.join(path), content.to_string());
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        self.git(&format!("rm -r {path}"));
        self
    }

    pub fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit --allow-empty --message change");
        self.git("rev-parse HEAD")
    }

    /// Commits one ConfigMap in `PATH.yaml`. The last part of the path is its name.
    pub fn set(&self, path: &str, value: &str) -> String {
        let name = path.rsplit('/').next().unwrap();
        self.write(&format!("{path}.yaml"), config_map(name, value));
        self.commit()
    }
}
