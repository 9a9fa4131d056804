//! A commit that is said to leave a reading's inputs alone must read just the same.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use fastrand::Rng;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::support::read_checkout;
use crate::api::{BundlePath, Input, Limits, Source};
use crate::bundle::{Checkout, ReadCommit};
use crate::git::{Changes, CommitFiles, Credentials, Fetcher, Need, Reference, Remote};
use crate::testing::{CHART, config_map, write};

const DIRECTORIES: &str = "apps/a apps/a/prod apps/a/dev apps/b/prod apps/b/dev apps/c base base/more chart chart/templates \
                           common docs docs/old other/x";
const NAMES: &str =
    "a.yaml b.yaml values.yaml README.md .fleetignore .helmignore fleet.yaml kustomization.yaml prod sub";

/// Repositories behind `git daemon`, which is started for each connection.
struct Server {
    directory: TempDir,
    runtime: Runtime,
    url: String,
}

impl Server {
    fn start(allows_filters: bool) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("git://{}/repo", listener.local_addr().unwrap());
        let base = directory.path().to_owned();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut daemon = serve(&base, stream.unwrap());
                std::thread::spawn(move || daemon.wait());
            }
        });
        let server = Self { directory, runtime: Runtime::new().unwrap(), url };
        for name in ["repo", "one", "two"] {
            server.git("", &format!("init --initial-branch main {name}"));
        }
        server.git("repo", &format!("config uploadpack.allowFilter {allows_filters}"));
        server
    }

    fn git(&self, directory: &str, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.directory.path().join(directory)).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output =
            git.args(["-c", "user.name=T", "-c", "user.email=t@t"]).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn commit(&self, repository: &str) -> String {
        self.git(repository, "add --all");
        self.git(repository, "commit --allow-empty --message change");
        self.git(repository, "rev-parse HEAD")
    }

    /// Makes room for something new at a path of the main repository.
    fn clear(&self, path: &str) -> std::path::PathBuf {
        let full = self.directory.path().join("repo").join(path);
        for above in full.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            if above.starts_with(self.directory.path()) && (above.is_symlink() || above.is_file()) {
                fs::remove_file(above).unwrap();
            }
        }
        let _ = fs::remove_file(&full).or_else(|_| fs::remove_dir_all(&full));
        fs::create_dir_all(full.parent().unwrap()).unwrap();
        full
    }

    fn put(&self, path: &str, content: &str) {
        write(&self.clear(path), content);
    }

    fn remote(&self) -> Remote {
        Remote::new(&Source { repo: self.url.clone(), ..Source::default() }, Credentials::default()).unwrap()
    }

    fn read(&self, source: &Source) -> Reading {
        let _inside = self.runtime.enter();
        let fetcher = Fetcher::new(self.remote(), self.directory.path(), Limits::default());
        let commit = self.runtime.block_on(fetcher.fetch(&Reference::Head, Need::SomeFiles)).unwrap();
        let tree = commit.object.tree.clone();
        let checkout = Checkout::new(Box::new(CommitFiles::new(commit, fetcher)), Limits::default());
        let ReadCommit { error, empty, warnings, bundles, .. } = read_checkout(&checkout, source);
        Reading {
            result: format!("{error:?} {empty} {warnings:?} {bundles:?}"),
            inputs: checkout.inputs(&tree).unwrap(),
        }
    }

    fn carry_over(&self, from: &str, to: &str, inputs: &[Input]) -> Option<Vec<Input>> {
        self.runtime.block_on(Changes::fetch(&self.remote(), from, to)).unwrap().carry_over(inputs)
    }
}

fn serve(base: &Path, stream: std::net::TcpStream) -> Child {
    let output = std::os::fd::OwnedFd::from(stream.try_clone().unwrap());
    let mut daemon = Command::new("git");
    daemon.args([
        "daemon",
        "--inetd",
        "--export-all",
        "--log-destination=none",
        &format!("--base-path={}", base.display()),
    ]);
    daemon.stdin(std::os::fd::OwnedFd::from(stream)).stdout(output).stderr(Stdio::null()).spawn().unwrap()
}

struct Reading {
    result: String,
    inputs: Vec<Input>,
}

fn with_paths(paths: &[&str]) -> Source {
    Source { paths: paths.iter().map(ToString::to_string).collect(), ..Source::default() }
}

/// Each kind of input is in use from the start, and lies outside the directory that uses it.
fn furnish(server: &Server) {
    server.put("apps/a/prod/kustomization.yaml", "resources: [../../../base]");
    server.put("apps/b/prod/fleet.yaml", "helm: {chart: ../../../chart, valuesFiles: [../../../common/values.yaml]}");
    server.put("base/kustomization.yaml", "resources: [a.yaml]");
    server.put("base/a.yaml", &config_map("base", "1"));
    server.put("chart/Chart.yaml", CHART);
    server.put("chart/templates/a.yaml", &config_map("chart", "1"));
    server.put("common/b.yaml", &config_map("linked", "1"));
    server.put("common/values.yaml", "a: 1");
    server.put("docs/README.md", "");
    symlink("../../common/b.yaml", server.clear("apps/c/b.yaml")).unwrap();
    for name in ["one", "two"] {
        write(&server.directory.path().join(name).join("a.yaml"), config_map(name, "1"));
        server.commit(name);
    }
    set_submodule(server, "one");
}

fn set_submodule(server: &Server, name: &str) {
    server.put(".gitmodules", &format!("[submodule \"sub\"]\npath = apps/c/sub\nurl = ../{name}\n"));
    server.clear("apps/c/sub");
    server.git("repo", &format!("clone --quiet ../{name} apps/c/sub"));
}

fn change_something(server: &Server, random: &mut Rng) {
    let mut pick = |words: &'static str| random.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap();
    let name = pick(NAMES);
    let directory = pick(DIRECTORIES);
    let path = format!("{directory}/{name}");
    let elsewhere = format!("{}{}", "../".repeat(directory.split('/').count()), pick(DIRECTORIES));
    let number = random.u8(..3).to_string();
    match random.u8(..12) {
        0 => drop(server.clear(&path)),
        1 => drop(server.clear(directory)),
        2 => symlink(elsewhere, server.clear(&path)).unwrap(),
        3 => symlink(format!("{elsewhere}/a.yaml"), server.clear(&path)).unwrap(),
        4 => server.put(
            ".gitmodules",
            &format!("[submodule \"sub\"]\npath = apps/c/sub\nurl = ../one{}\n", ["", "/", "x"][random.usize(..3)]),
        ),
        5 => set_submodule(server, ["one", "two"][random.usize(..2)]),
        _ if name.starts_with('.') => server.put(&path, ["a.yaml", "b.yaml"][random.usize(..2)]),
        _ if name == "fleet.yaml" => server.put(&path, &format!("helm: {{valuesFiles: [{elsewhere}/values.yaml]}}")),
        _ if name == "kustomization.yaml" => server.put(&path, &format!("resources: [{elsewhere}]")),
        _ => server.put(&path, &config_map(&path.replace(['/', '.'], "-").to_lowercase(), &number)),
    }
}

#[test]
fn fuzz_skipping_always_equals_a_full_read() {
    let listed =
        Source { bundles: vec![BundlePath { base: "apps/b/prod".into(), ..Default::default() }], ..Source::default() };
    let sources = [with_paths(&["apps/*/prod"]), with_paths(&["apps/c", "other/*"]), listed];
    let first_seed = std::env::var("TOWLINE_FUZZ_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 100);
    let seed_count = if first_seed == 0 { 4 } else { 100 };
    let mut skips = 0;
    let mut differences = 0;
    for seed in first_seed..first_seed + seed_count {
        let mut random = Rng::with_seed(seed);
        let server = Server::start(seed % 2 == 0);
        furnish(&server);
        let mut previous = server.commit("repo");
        let mut readings = sources.each_ref().map(|source| server.read(source));
        for step in 0..15 {
            change_something(&server, &mut random);
            let commit = server.commit("repo");
            for (source, before) in sources.iter().zip(&mut readings) {
                let full = server.read(source);
                if let Some(carried) = server.carry_over(&previous, &commit, &before.inputs) {
                    assert_eq!(before.result, full.result, "seed {seed}, step {step}, {source:?}");
                    assert_eq!(carried, full.inputs, "seed {seed}, step {step}, {source:?}");
                    skips += 1;
                }
                differences += usize::from(before.result != full.result);
                *before = full;
            }
            previous = commit;
        }
    }
    assert!(skips > 50 && differences > 15, "{skips} skips and {differences} differences prove little");
}

#[test]
fn each_kind_of_input_calls_for_a_read_and_its_neighbours_do_not() {
    let server = Server::start(true);
    furnish(&server);
    let source = with_paths(&["apps/*/prod", "apps/c"]);
    let mut previous = server.commit("repo");
    let Reading { result, mut inputs } = server.read(&source);
    assert!(!result.contains("Failure"), "{result}");
    for (path, is_input) in [
        ("README.md", false),
        ("apps/a/dev/a.yaml", false),
        ("common/other.yaml", false),
        ("base/a.yaml", true),
        ("common/b.yaml", true),
        ("common/values.yaml", true),
        ("chart/.helmignore", true),
        ("apps/c/.fleetignore", true),
        ("apps/d/dev/a.yaml", true),
        ("apps/d/dev/b.yaml", false),
        ("apps/d/prod/a.yaml", true),
        (".gitmodules", true),
    ] {
        let old = fs::read_to_string(server.directory.path().join("repo").join(path)).unwrap_or_default();
        server.put(path, &format!("{old}\n# changed\n"));
        let commit = server.commit("repo");
        assert_eq!(server.carry_over(&previous, &commit, &inputs).is_none(), is_input, "{path}");
        inputs = server.read(&source).inputs;
        previous = commit;
    }
}

#[test]
fn too_many_inputs_become_the_directory_that_holds_them() {
    let server = Server::start(true);
    for number in 0..70 {
        server.put(&format!("apps/{number}/prod/a.yaml"), &config_map("a", "1"));
    }
    server.commit("repo");
    let inputs = server.read(&with_paths(&["apps/*/prod"])).inputs;
    let shown: Vec<_> = inputs.iter().map(|input| (input.path.as_str(), input.in_part)).collect();
    assert_eq!(shown, [("", true), ("apps", false)]);
}
