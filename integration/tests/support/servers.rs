//! Real servers that tests start: OpenSSH, an HTTP proxy, an OCI registry.

use std::path::PathBuf;
use std::process::Command;

use super::{Daemon, NODE, World, free_port, run_in};

pub struct Sshd {
    pub port: u16,
    directory: PathBuf,
    _daemon: Daemon,
}

impl Sshd {
    /// It has host keys `host_ed25519` and `host_rsa`, and lets `ed25519`, `ecdsa` and `rsa` in.
    pub fn start(world: &World) -> Self {
        Self::on_port(world, free_port(), "GIT_PROTOCOL")
    }

    /// Without `GIT_PROTOCOL` in `accepted_variables`, it speaks only the old protocol.
    pub fn on_port(world: &World, port: u16, accepted_variables: &str) -> Self {
        let directory = world.files.path().join("ssh");
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::create_dir_all("/run/sshd").unwrap();
        for (name, kind) in [
            ("host_ed25519", "ed25519"),
            ("host_rsa", "rsa"),
            ("ed25519", "ed25519"),
            ("ecdsa", "ecdsa"),
            ("rsa", "rsa -m PEM"),
            ("stranger", "ed25519"),
        ] {
            run_in(&directory, &format!("ssh-keygen -q -N  -f {name} -t {kind}"));
        }
        let read = |name| std::fs::read_to_string(directory.join(format!("{name}.pub"))).unwrap();
        std::fs::write(directory.join("authorized"), ["ed25519", "ecdsa", "rsa"].map(read).concat()).unwrap();
        let at = directory.display();
        let config = format!(
            "ListenAddress {NODE}:{port}\nHostKey {at}/host_ed25519\nHostKey {at}/host_rsa\nAuthorizedKeysFile {at}/authorized\n\
             StrictModes no\nPidFile none\nUsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nAcceptEnv {accepted_variables}\n\
             SetEnv HOME={at}\n"
        );
        std::fs::write(directory.join("config"), config).unwrap();
        let daemon = Daemon::serving(
            Command::new("/usr/sbin/sshd").args(["-D", "-e", "-f"]).arg(directory.join("config")),
            port,
        );
        Self { port, directory, _daemon: daemon }
    }

    pub fn key(&self, name: &str) -> String {
        std::fs::read_to_string(self.directory.join(name)).unwrap()
    }

    /// A hashed known_hosts line for this server, with the public half of `key`.
    pub fn known_hosts(&self, key: &str) -> String {
        std::fs::write(
            self.directory.join("known"),
            format!("[{NODE}]:{} {}", self.port, self.key(&format!("{key}.pub"))),
        )
        .unwrap();
        run_in(&self.directory, "ssh-keygen -q -H -f known");
        self.key("known")
    }

    pub fn url(&self, world: &World) -> String {
        format!("ssh://root@{NODE}:{}{}", self.port, world.repo.directory.display())
    }
}

/// An HTTP proxy that wants the login `via:proxy`. Returns its URL too.
pub fn http_proxy() -> (Daemon, String) {
    let port = free_port();
    let config = super::scratch_file(&format!("Port {port}\nListen {NODE}\nBasicAuth via proxy\nLogLevel Connect\n"));
    (
        Daemon::serving(Command::new("tinyproxy").args(["-d", "-c"]).arg(config), port),
        format!("http://via:proxy@{NODE}:{port}"),
    )
}

/// A registry behind the certificate of `private_ca`, which wants the login `charts:registry-marker`. Returns its host too.
pub fn registry(world: &World) -> (Daemon, String) {
    let (port, at) = (free_port(), world.files.path().display());
    let users = super::scratch_file("charts:$2b$04$haCR0nHLWNIxI9Svxt2tcuFLbWjZC/LFXZh9scuQCnmeFgQYIY5d2\n");
    let config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {at}/registry}}}}\n\
         http: {{addr: '{NODE}:{port}', tls: {{certificate: {at}/server.crt, key: {at}/server.key}}}}\n\
         auth: {{htpasswd: {{realm: test, path: {}}}}}\n",
        users.display()
    );
    (
        Daemon::serving(Command::new("docker-registry").arg("serve").arg(super::scratch_file(&config)), port),
        format!("{NODE}:{port}"),
    )
}
