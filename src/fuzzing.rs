//! Seeded fuzzing: good samples, damaged at random. A failure is shrunk before it is shown.

use proptest::prelude::{Strategy, any};
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

/// What any parser may trip over, beside the words of its own language.
const TROUBLE: &str =
    "\0 \n \r\n \t \\ \" ' / .. % - 0 -1 99999999999999999999 9223372036854775807 é 😀 \u{feff} \u{85} \u{2028}";

/// Which kind of damage, where, how much, and what with.
type Damage = (u8, Index, usize, Index);

fn setting(name: &str, usual: u32) -> u32 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap_or_else(|_| panic!("{name} takes a number")))
}

fn damage(bytes: &mut Vec<u8>, (kind, place, length, choice): &Damage, samples: &[&[u8]], words: &[&str]) {
    let start = place.index(bytes.len() + 1);
    let span = start..bytes.len().min(start + length);
    let (removed, added) = match kind {
        0 => (span, Vec::new()),
        1 => (start..bytes.len(), Vec::new()),
        2 => (start..bytes.len().min(start + 1), vec![u8::try_from(choice.index(256)).unwrap()]),
        3 => (start..start, bytes[span].repeat(1 << choice.index(10))),
        4 => {
            let other = choice.get(samples);
            (start..start, other[place.index(other.len() + 1)..].iter().take(length * 8).copied().collect())
        }
        5 | 6 => (span, choice.get(words).as_bytes().to_vec()),
        _ => (start..start, choice.get(words).as_bytes().to_vec()),
    };
    bytes.splice(removed, added);
}

/// `property` panics on a fault, and says whether the input was accepted. Some must be, and some not.
#[track_caller]
pub fn fuzz(samples: &[impl AsRef<[u8]>], words: &str, property: impl Fn(&[u8]) -> bool) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    let words: Vec<_> = words.split(' ').chain(TROUBLE.split(' ')).chain([" "]).collect();
    let damages = proptest::collection::vec((0..10_u8, any::<Index>(), 1..12_usize, any::<Index>()), 0..6);
    let inputs = (any::<Index>(), damages).prop_map(|(sample, damages)| {
        let mut bytes = sample.get(&samples).to_vec();
        for one in &damages {
            damage(&mut bytes, one, &samples, &words);
        }
        bytes
    });
    let (cases, seed) = (setting("TOWLINE_FUZZ_CASES", 2000), setting("TOWLINE_FUZZ_SEED", 1));
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(seed.into()), failure_persistence: None, ..Config::default() };
    let accepted = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&inputs, |input| {
        accepted.set(accepted.get() + u32::from(property(&input)));
        Ok(())
    });
    if let Err(TestError::Fail(why, input)) = &result {
        panic!("seed {seed}: {why}\ninput: b\"{}\"", input.escape_ascii());
    }
    result.unwrap();
    assert!((cases / 20..cases).contains(&accepted.get()), "{} of {cases} inputs were accepted", accepted.get());
}

/// The same, for a parser of text.
#[track_caller]
pub fn fuzz_text(samples: &[&str], words: &str, property: impl Fn(&str) -> bool) {
    fuzz(samples, words, |bytes| property(&String::from_utf8_lossy(bytes)));
}
