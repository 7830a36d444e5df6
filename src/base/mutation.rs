//! Damaging valid input for property tests, so that it gets past a parser's first check.

use std::fmt;
use std::ops::Deref;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Lengths at their limits in each encoding, and what ends a field.
const ODD_BYTES: &[&[u8]] = &[
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xff\xff\x7f",
    b"18446744073709551615",
    b"65536",
    b"ffff",
    b"0000",
    b"0",
    b"\0",
    b"\r",
    b"\n",
    b"\r\n",
    b"\x1b",
    b" ",
    b"%2e",
    "\u{3002}".as_bytes(),
    "\u{feff}".as_bytes(),
];

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override it for a longer search.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Bytes that a failure shows as text.
#[derive(Clone)]
pub struct Input(Vec<u8>);

impl Deref for Input {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

/// One of the samples, after a few edits and perhaps a flipped bit.
pub fn mutated<S: AsRef<[u8]>>(samples: &[S]) -> impl Strategy<Value = Input> + use<S> {
    let samples = samples.iter().map(|sample| sample.as_ref().to_vec()).collect();
    let odd = prop_oneof![select(ODD_BYTES).prop_map(Vec::from), vec(any::<u8>(), 1..3)];
    let flip = prop::option::weighted(0.3, (any::<Index>(), 0..8u8));
    (edited(samples, odd), flip).prop_map(|(mut bytes, flip)| {
        if let Some((at, bit)) = flip.filter(|_| !bytes.is_empty()) {
            *at.get_mut(&mut bytes) ^= 1 << bit;
        }
        Input(bytes)
    })
}

#[derive(Clone, Debug)]
enum Edit<T> {
    Cut(usize),
    Repeat(usize, usize),
    Insert(Vec<T>),
    Overwrite(Vec<T>),
}

/// One of the samples with parts cut, repeated, spliced in from another, or taken from `odd`.
pub fn edited<T: Clone + fmt::Debug + 'static>(
    samples: Vec<Vec<T>>,
    odd: impl Strategy<Value = Vec<T>> + 'static,
) -> impl Strategy<Value = Vec<T>> {
    let length = || prop_oneof![4 => 1..4usize, 2 => 4..40usize, 1 => Just(usize::MAX)];
    let spliced = (select(samples.clone()), any::<Index>(), length()).prop_map(
        |(other, from, length)| -> Vec<T> {
            other[from.index(other.len() + 1)..].iter().take(length).cloned().collect()
        },
    );
    let part = prop_oneof![spliced, odd].boxed();
    let times = prop_oneof![9 => 1..3usize, 1 => 3..300usize];
    let edit = prop_oneof![
        length().prop_map(Edit::Cut),
        (1..40usize, times).prop_map(|(length, times)| Edit::Repeat(length, times)),
        part.clone().prop_map(Edit::Insert),
        part.prop_map(Edit::Overwrite),
    ];
    (select(samples), vec((any::<Index>(), edit), 0..4)).prop_map(|(mut items, edits)| {
        for (at, edit) in edits {
            let at = at.index(items.len() + 1);
            let span = |length: usize| at..at.saturating_add(length).min(items.len());
            let (old, new) = match edit {
                Edit::Cut(length) => (span(length), Vec::new()),
                Edit::Repeat(length, times) => {
                    (span(0), vec![&items[span(length)]; times].concat())
                }
                Edit::Insert(part) => (span(0), part),
                Edit::Overwrite(part) => (span(part.len()), part),
            };
            items.splice(old, new);
        }
        items
    })
}

/// The sizes, over and over, of the reads in which a stream arrives.
#[derive(Clone, Debug)]
pub struct Reads(Vec<usize>);

impl Reads {
    pub fn any() -> impl Strategy<Value = Self> {
        vec(prop_oneof![1..4usize, 1..100usize], 1..4).prop_map(Self)
    }

    pub fn of(size: usize) -> Self {
        Self(vec![size])
    }

    pub fn whole() -> Self {
        Self::of(usize::MAX)
    }

    pub fn split<'a>(&'a self, mut bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().cycle().map_while(move |size| {
            bytes.split_off(..bytes.len().min(*size)).filter(|piece| !piece.is_empty())
        })
    }
}
