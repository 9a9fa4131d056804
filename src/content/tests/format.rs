//! The storage format.

use super::sample;
use crate::api::Reason;
use crate::content::{Blob, Files, Payload};

/// Written by the first release. Every later one must open it.
const FORMAT_1: &str = include_str!("content-format-1.json");

#[test]
fn format_1_opens_and_the_same_files_keep_their_name() {
    let stored: crate::api::Content = serde_json::from_str(FORMAT_1).unwrap();
    let name = stored.metadata.name.unwrap();
    assert_eq!(Payload::from_files(Blob::assemble(&name, &[stored.spec]).unwrap().unpack().unwrap()), Ok(sample()));
    assert_eq!(Blob::pack("salt", &sample().into_files()).unwrap().name, name);
}

#[test]
fn a_big_archive_is_chunked_and_any_damage_is_noticed() {
    let mut rng = fastrand::Rng::with_seed(1);
    let files = Files::from([(
        format!("{}/é", "long".repeat(50)),
        std::iter::repeat_with(|| rng.u8(..)).take(2 << 20).collect(),
    )]);
    let blob = Blob::pack("salt", &files).unwrap();
    let chunks: Vec<_> = blob.chunks().into_iter().rev().map(|content| content.spec).collect();
    let open = |chunks: &[_]| {
        Blob::assemble(&blob.name, chunks).and_then(|blob| blob.unpack()).map_err(|failure| failure.reason)
    };
    assert!(chunks.len() == 4 && open(&chunks) == Ok(files.clone()));
    assert_ne!(Blob::pack("another GitRepo", &files).unwrap().name, blob.name);
    let mut swapped = chunks.clone();
    swapped.swap(1, 2);
    assert_eq!([open(&swapped), open(&chunks[..3])], [Err(Reason::ContentUnreadable), Err(Reason::ContentUnreadable)]);
    swapped[0].format = 2;
    assert_eq!(open(&swapped), Err(Reason::UnknownFormat));
}
