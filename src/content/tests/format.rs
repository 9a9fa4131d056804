//! Packing, chunking and opening.

use std::iter::repeat_with;

use super::samples::{self, SALT};
use crate::api::{Content, ContentSpec, Reason};
use crate::content::{Blob, Files, Payload};

/// The first release wrote this Content. Every later one must open it.
const FORMAT_1: &str = include_str!("content-format-1.json");

#[test]
fn format_1_opens_and_the_same_files_keep_their_name() {
    let stored: Content = serde_json::from_str(FORMAT_1).unwrap();
    let name = stored.metadata.name.unwrap();
    let files = Blob::assemble(&name, &[stored.spec]).unwrap().unpack().unwrap();
    assert_eq!(Payload::from_files(files), Ok(samples::payload()));
    assert_eq!(samples::blob().name, name);
}

#[test]
fn a_big_archive_is_chunked_and_any_damage_is_noticed() {
    let mut random = fastrand::Rng::with_seed(1);
    let long_path = format!("{}/é", "long".repeat(50));
    let noise = repeat_with(|| random.u8(..)).take(2 << 20).collect();
    let files = Files::from([(long_path, noise)]);
    let blob = Blob::pack(SALT, &files).unwrap();
    let chunks: Vec<_> = blob.chunks().into_iter().rev().map(|content| content.spec).collect();
    let open = |chunks: &[ContentSpec]| {
        Blob::assemble(&blob.name, chunks).and_then(|blob| blob.unpack()).map_err(|failure| failure.reason)
    };
    assert_eq!(chunks.len(), 4);
    // `assert_eq` would print megabytes.
    let is_intact = open(&chunks).as_ref() == Ok(&files);
    assert!(is_intact);
    assert_ne!(Blob::pack("another GitRepo", &files).unwrap().name, blob.name);

    let mut swapped = chunks.clone();
    swapped.swap(1, 2);
    assert_eq!(open(&swapped), Err(Reason::ContentUnreadable));
    assert_eq!(open(&chunks[..3]), Err(Reason::ContentUnreadable));
    swapped[0].format = 2;
    assert_eq!(open(&swapped), Err(Reason::UnknownFormat));
}
