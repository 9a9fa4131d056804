//! Seeded fuzzing: good samples, damaged at random. A failure is shrunk before it is shown.

use std::cell::Cell;

use proptest::prelude::{Strategy, any};
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

/// What any parser may trip over, beside the words of its own language.
const TROUBLE: &str =
    "\0 \n \r\n \t \\ \" ' / .. % - 0 -1 99999999999999999999 9223372036854775807 é 😀 \u{feff} \u{85} \u{2028}";

/// One change to an input.
#[derive(Debug)]
struct Damage {
    kind: DamageKind,
    place: Index,
    length: usize,
    /// Chooses the byte, word, sample or number of repeats that the kind needs.
    choice: Index,
}

#[derive(Clone, Copy, Debug)]
enum DamageKind {
    Remove,
    Truncate,
    ReplaceByte,
    Repeat,
    InsertFromSample,
    ReplaceWithWord,
    InsertWord,
}

/// A kind is listed more than once to make it more likely.
const DAMAGE_KINDS: [DamageKind; 10] = [
    DamageKind::Remove,
    DamageKind::Truncate,
    DamageKind::ReplaceByte,
    DamageKind::Repeat,
    DamageKind::InsertFromSample,
    DamageKind::ReplaceWithWord,
    DamageKind::ReplaceWithWord,
    DamageKind::InsertWord,
    DamageKind::InsertWord,
    DamageKind::InsertWord,
];

impl Damage {
    fn strategy() -> impl Strategy<Value = Self> {
        let kinds = (0..10_u8).prop_map(|index| DAMAGE_KINDS[usize::from(index)]);
        (kinds, any::<Index>(), 1..12_usize, any::<Index>()).prop_map(|(kind, place, length, choice)| Self {
            kind,
            place,
            length,
            choice,
        })
    }

    fn apply(&self, bytes: &[u8], samples: &[&[u8]], words: &[&str]) -> Vec<u8> {
        let (before, rest) = bytes.split_at(self.place.index(bytes.len() + 1));
        let (span, after_span) = rest.split_at(self.length.min(rest.len()));
        let word = self.choice.get(words).as_bytes();
        match self.kind {
            DamageKind::Remove => [before, after_span].concat(),
            DamageKind::Truncate => before.to_vec(),
            DamageKind::ReplaceByte => {
                let byte = u8::try_from(self.choice.index(256)).unwrap();
                [before, &[byte], rest.get(1..).unwrap_or_default()].concat()
            }
            DamageKind::Repeat => [before, &span.repeat(1 << self.choice.index(10)), rest].concat(),
            DamageKind::InsertFromSample => {
                let sample = self.choice.get(samples);
                let tail = &sample[self.place.index(sample.len() + 1)..];
                [before, &tail[..tail.len().min(self.length * 8)], rest].concat()
            }
            DamageKind::ReplaceWithWord => [before, word, after_span].concat(),
            DamageKind::InsertWord => [before, word, rest].concat(),
        }
    }
}

fn number_from_environment(name: &str, default: u32) -> u32 {
    let Ok(text) = std::env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} takes a number"))
}

/// `property` panics on a fault, and says whether the input was accepted. Some must be, and some not.
#[track_caller]
pub fn fuzz(samples: &[impl AsRef<[u8]>], words: &str, property: impl Fn(&[u8]) -> bool) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    let words: Vec<_> = words.split(' ').chain(TROUBLE.split(' ')).chain([" "]).collect();
    let damages = proptest::collection::vec(Damage::strategy(), 0..6);
    let inputs = (any::<Index>(), damages).prop_map(|(sample, damages)| {
        let mut bytes = sample.get(&samples).to_vec();
        for damage in &damages {
            bytes = damage.apply(&bytes, &samples, &words);
        }
        bytes
    });
    let cases = number_from_environment("TOWLINE_FUZZ_CASES", 2000);
    let seed = number_from_environment("TOWLINE_FUZZ_SEED", 1);
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(seed.into()), failure_persistence: None, ..Config::default() };
    let accepted = Cell::new(0);
    let result = TestRunner::new(config).run(&inputs, |input| {
        if property(&input) {
            accepted.set(accepted.get() + 1);
        }
        Ok(())
    });
    if let Err(TestError::Fail(why, input)) = &result {
        panic!("seed {seed}: {why}\ninput: b\"{}\"", input.escape_ascii());
    }
    result.unwrap();
    assert!((cases / 20..cases).contains(&accepted.get()), "{} of {cases} inputs were accepted", accepted.get());
}

/// Does what `fuzz` does, for a parser of text.
#[track_caller]
pub fn fuzz_text(samples: &[&str], words: &str, property: impl Fn(&str) -> bool) {
    fuzz(samples, words, |bytes| property(&String::from_utf8_lossy(bytes)));
}
