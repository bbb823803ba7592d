//! The Philox 4x32-10 generator of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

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
