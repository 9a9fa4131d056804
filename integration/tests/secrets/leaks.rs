//! Looks for planted secrets.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::integration::support::*;

/// Every secret starts with this, so that even one that has been cut short is found.
const MARKER: &str = "zq7mark";

/// All that someone with the `view` role, or with the logs, can read.
pub fn everything_shown(world: &World, processes: &[&Daemon]) -> Vec<String> {
    let plurals = ["gitrepos", "snapshots", "bundles", "bundledeployments", "events"];
    let mut texts: Vec<_> =
        plurals.iter().flat_map(|plural| world.list(plural)).map(|object| object.to_string()).collect();
    for pod in world.list("pods?labelSelector=towline.dev/gitrepo") {
        // A pod has no logs until the kubelet has reported on it, which may be after its Snapshot.
        let pod = world.wait(&format!("pods/{}", name_of(&pod)), |pod| pod["status"]["phase"] != "Pending");
        texts.push(pod["status"].to_string());
        texts.push(world.kubectl(&format!("logs {} --all-containers", name_of(&pod))));
    }
    texts.extend(processes.iter().map(|process| process.log()));
    texts
}

#[track_caller]
pub fn assert_no_marker(texts: &[String]) {
    let around = |text: &String, at: usize| {
        text[text.floor_char_boundary(at.saturating_sub(150))..text.ceil_char_boundary(at + 30)].to_owned()
    };
    let mut leaks = Vec::new();
    for marker in [MARKER, &BASE64_STANDARD.encode(&MARKER[..6])] {
        leaks.extend(texts.iter().flat_map(|text| text.match_indices(marker).map(|(at, _)| around(text, at))));
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}

/// What someone who may read Contents, but no Secret, can get out of them.
pub fn unpacked_contents(world: &World) -> Vec<String> {
    let unpack = |content: &Value| {
        let stored = BASE64_STANDARD.decode(text_at(content, "/spec/data")).unwrap();
        let archive = zstd::decode_all(stored.as_slice());
        assert_eq!(archive.is_ok(), content["spec"]["format"] == 1);
        String::from_utf8_lossy(&archive.unwrap_or(stored)).into_owned()
    };
    world.list("contents").iter().map(unpack).collect()
}

pub fn logs_of_the_installation(world: &World) -> Vec<String> {
    let log_of = |component| world.within(SYSTEM).kubectl(&format!("logs deployment/towline-{component}"));
    ["controller", "agent"].map(log_of).into()
}
