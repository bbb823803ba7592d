//! The Philox 4x32-10 generator of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

use std::hash::{BuildHasher, RandomState};

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;

/// A place in a stream of blocks of random bits. Any block can be reached at once.
#[derive(Clone, Copy, Debug)]
pub struct Philox {
    key: u64,
    counter: u128,
}

impl Philox {
    pub fn new([key, stream]: [u64; 2]) -> Self {
        Self { key, counter: u128::from(stream) << 64 }
    }

    /// A stream that no seed names.
    pub fn unpredictable() -> Self {
        Self::new(seeds_or_random([0, 0]))
    }

    #[inline]
    pub fn skip(self, blocks: u64) -> Self {
        Self { counter: self.counter.wrapping_add(blocks.into()), ..self }
    }

    #[inline(always)]
    pub fn block(self) -> [u32; 4] {
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        let mut key = [self.key as u32, (self.key >> 32) as u32];
        for _ in 0..ROUNDS {
            let (a, b) =
                (MULTIPLIERS[0] * u64::from(words[0]), MULTIPLIERS[1] * u64::from(words[2]));
            words = [
                (b >> 32) as u32 ^ words[1] ^ key[0],
                b as u32,
                (a >> 32) as u32 ^ words[3] ^ key[1],
                a as u32,
            ];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        words
    }
}

/// Two zeros ask for seeds that nobody can predict.
pub fn seeds_or_random(seeds: [i64; 2]) -> [u64; 2] {
    match seeds {
        [0, 0] => [0, 1].map(|index| RandomState::new().hash_one(index)),
        _ => seeds.map(i64::cast_unsigned),
    }
}

/// The low bits become the fraction of a float between 1 and 2.
#[inline]
pub fn unit_f32(word: u32) -> f32 {
    f32::from_bits(1f32.to_bits() | word & 0x7F_FFFF) - 1.0
}

#[inline]
pub fn unit_f64s([a, b, c, d]: [u32; 4]) -> [f64; 2] {
    [(a, b), (c, d)].map(|(high, low)| {
        f64::from_bits(1f64.to_bits() | u64::from(high & 0xF_FFFF) << 32 | u64::from(low)) - 1.0
    })
}

/// The words of a stream, one at a time.
#[derive(Debug)]
pub struct Words {
    at: Philox,
    left: std::array::IntoIter<u32, 4>,
}

impl Words {
    pub fn new(at: Philox) -> Self {
        Self { at, left: at.block().into_iter() }
    }

    /// The stream that two seeds name, from its word at `position` on.
    pub fn at(seeds: [u64; 2], position: u64) -> Self {
        let mut words = Self::new(Philox::new(seeds).skip(position / 4));
        (0..position % 4).for_each(|_| _ = words.word());
        words
    }

    #[inline]
    pub fn word(&mut self) -> u32 {
        loop {
            match self.left.next() {
                Some(word) => return word,
                None => *self = Self::new(self.at.skip(1)),
            }
        }
    }

    /// A number that is less than `limit`, which is positive.
    #[inline]
    pub fn below(&mut self, limit: usize) -> usize {
        self.word() as usize % limit
    }

    /// Spends one word less than there are items.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for at in 0..items.len().saturating_sub(1) {
            items.swap(at, at + self.below(items.len() - at));
        }
    }
}
