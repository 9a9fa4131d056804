//! Reads the commits and trees of a small pack in memory. The controller uses this, where libgit2 must not run.

use std::collections::HashMap;
use std::io::Read;

use flate2::bufread::ZlibDecoder;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

/// These bound all that a pack may unpack to, whatever it claims.
const MAX_UNPACKED_BYTES: usize = 4 << 20;
const MAX_OBJECTS: u32 = 10_000;
const ID_BYTES: usize = 20;

// These are the types of a pack's entries. Deltas by offset are not asked for.
const COMMIT: u8 = 1;
const TREE: u8 = 2;
const BLOB: u8 = 3;
const TAG: u8 = 4;
const DELTA: u8 = 7;

/// The high bit of a byte says that the number goes on, or in a delta that bytes are to be copied.
const HIGH_BIT: u8 = 0x80;

#[derive(Default)]
pub struct Pack {
    /// Each id has been computed from the object, so no object can pass for another.
    objects: HashMap<String, Object>,
}

struct Object {
    kind: u8,
    bytes: Vec<u8>,
}

impl Pack {
    /// Returns `None` if the pack is damaged or too large.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(b"PACK\0\0\0\x02")?;
        let count = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
        if count > MAX_OBJECTS {
            return None;
        }
        let mut pack = Self::default();
        let mut budget = MAX_UNPACKED_BYTES;
        for _ in 0..count {
            pack.take_entry(&mut rest, &mut budget)?;
        }
        Some(pack)
    }

    pub fn commit(&self, id: &str) -> Option<&[u8]> {
        self.get(id, COMMIT)
    }

    pub fn tree(&self, id: &str) -> Option<&[u8]> {
        self.get(id, TREE)
    }

    fn get(&self, id: &str, kind: u8) -> Option<&[u8]> {
        self.objects.get(id).filter(|object| object.kind == kind).map(|object| object.bytes.as_slice())
    }

    fn take_entry(&mut self, rest: &mut &[u8], budget: &mut usize) -> Option<()> {
        let first = *rest.split_off_first()?;
        let kind = (first >> 4) & 0b111;
        let high_part = if first & HIGH_BIT == 0 { 0 } else { take_number(rest)? };
        let size = high_part.checked_mul(16)?.checked_add(usize::from(first & 0b1111))?;
        *budget = budget.checked_sub(size)?;
        match kind {
            COMMIT | TREE => self.add(Object { kind, bytes: inflate(rest, size)? }),
            BLOB | TAG => drop(inflate(rest, size)?),
            DELTA => {
                let base_id = hex::encode(rest.split_off(..ID_BYTES)?);
                let delta = inflate(rest, size)?;
                // A base that is not here is nearly always a file. If not, the object is missed, and that means a Job.
                if let Some(base) = self.objects.get(&base_id) {
                    self.add(Object { kind: base.kind, bytes: apply_delta(&base.bytes, &delta, budget)? });
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, object: Object) {
        let kind = if object.kind == COMMIT { "commit" } else { "tree" };
        let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        hash.update(format!("{kind} {}\0", object.bytes.len()).as_bytes());
        hash.update(&object.bytes);
        self.objects.insert(hex::encode(hash.finish()), object);
    }
}

/// Reads seven bits from each byte, lowest first.
fn take_number(rest: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in [0, 7, 14, 21] {
        let byte = *rest.split_off_first()?;
        number |= usize::from(byte & !HIGH_BIT) << shift;
        if byte & HIGH_BIT == 0 {
            return Some(number);
        }
    }
    None
}

fn inflate(rest: &mut &[u8], size: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    // Asking for one byte more takes the decoder to the end of its stream.
    ZlibDecoder::new(rest).take(size as u64 + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() == size).then_some(bytes)
}

fn apply_delta(base: &[u8], mut delta: &[u8], budget: &mut usize) -> Option<Vec<u8>> {
    let _base_size = take_number(&mut delta)?;
    let size = take_number(&mut delta)?;
    *budget = budget.checked_sub(size)?;
    let mut result = Vec::new();
    while let Some(&command) = delta.split_off_first() {
        let piece = if command & HIGH_BIT == 0 {
            delta.split_off(..usize::from(command))?
        } else {
            let offset = take_chosen_bytes(&mut delta, command & 0b1111)?;
            let length = take_chosen_bytes(&mut delta, (command >> 4) & 0b111)?;
            // A length of 0 stands for the longest that two bytes cannot hold.
            base.get(offset..)?.get(..if length == 0 { 0x1_0000 } else { length })?
        };
        if result.len() + piece.len() > size {
            return None;
        }
        result.extend_from_slice(piece);
    }
    Some(result)
}

/// Reads a number of which only the bytes that `chosen` has a bit for are stored.
fn take_chosen_bytes(delta: &mut &[u8], chosen: u8) -> Option<usize> {
    let mut number = 0;
    for position in (0..4).filter(|position| chosen & (1 << position) != 0) {
        number |= usize::from(*delta.split_off_first()?) << (8 * position);
    }
    Some(number)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::ZlibEncoder;

    use super::*;
    use crate::fuzzing::fuzz;

    /// This is what `git hash-object -t tree --literally` gives for the text `base`.
    const BASE: &str = "aa469293737d7a5d281bcc8c086eb9a13ce7b872";
    /// The same for `as?e`.
    const RESULT: &str = "a2c1c3a5c65527c6912d3dce95d8f8c3193eb2f5";

    fn deflate(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    /// A pack of the tree `base`, and a delta of fewer than 16 bytes on it.
    fn pack_with(delta: &[u8]) -> Vec<u8> {
        let header = DELTA << 4 | u8::try_from(delta.len()).unwrap();
        let base = hex::decode(BASE).unwrap();
        [b"PACK\0\0\0\x02\0\0\0\x02", &[TREE << 4 | 4][..], &deflate(b"base"), &[header], &base, &deflate(delta)]
            .concat()
    }

    const DELTA_TO_RESULT: [u8; 10] = [4, 4, 0x91, 1, 2, 1, b'?', 0x91, 3, 1];

    #[test]
    fn a_delta_is_applied_and_found_under_the_id_that_git_gives_it() {
        let pack = Pack::parse(&pack_with(&DELTA_TO_RESULT)).unwrap();
        assert_eq!(pack.tree(RESULT), Some(&b"as?e"[..]));
        assert_eq!(pack.commit(RESULT), None);
    }

    #[test]
    fn what_reaches_past_its_base_or_its_size_or_the_budget_is_refused() {
        for delta in [&[4, 4, 0x91, 3, 2][..], &[4, 1, 0x90, 4], &[4, 0xff, 0xff, 0xff, 0x7f], &[4, 4, 9, b'a']] {
            assert!(Pack::parse(&pack_with(delta)).is_none(), "{delta:?}");
        }
    }

    #[test]
    fn fuzz_gives_no_object_under_another_id() {
        fuzz(&[pack_with(&DELTA_TO_RESULT)], "PACK \u{7f}", |bytes| {
            let Some(pack) = Pack::parse(bytes) else { return false };
            assert!(pack.tree(RESULT).is_none_or(|tree| tree == b"as?e"));
            true
        });
    }
}
