//! Collects the children that outlive a program. In a container they become ours, and would stay as zombies.

use std::io;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, waitpgid};
use tokio::process::{Child, Command};
use tokio::task::spawn_blocking;

/// A program that is killed when this is dropped.
pub struct Family {
    /// It is there until the family is dropped.
    parent: Option<Child>,
    group: Option<Pid>,
}

impl Family {
    /// Only the first process of a container inherits orphans. It tells them from its other children by their group.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let inherits_orphans = std::process::id() == 1;
        if inherits_orphans {
            command.process_group(0);
        }
        let parent = command.kill_on_drop(true).spawn()?;
        let group = parent.id().filter(|_| inherits_orphans).and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self { parent: Some(parent), group })
    }

    pub fn parent(&mut self) -> &mut Child {
        self.parent.as_mut().expect("it is taken only by drop")
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let (Some(mut parent), Some(group)) = (self.parent.take(), self.group) else { return };
        tokio::spawn(async move {
            // This fails if the program has ended by itself.
            let _ = parent.kill().await;
            spawn_blocking(move || while retry_on_intr(|| waitpgid(group, WaitOptions::empty())).is_ok() {});
        });
    }
}
