//! Ways to spoil an input so that most of it is still read.

use bytes::Bytes;
use weir_proto::wire::{self, append_submessage, encode_varint};

/// The edges of the integer types, where sizes overflow.
const EDGES: [i64; 14] = [
    0,
    1,
    2,
    -1,
    -2,
    255,
    256,
    65_536,
    (1 << 31) - 1,
    1 << 31,
    -(1 << 31),
    1 << 40,
    i64::MAX,
    i64::MIN,
];

pub struct Fuzzer(u64);

impl Fuzzer {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Which of `count` things is this seed's, so that any `count` seeds in a row have one each.
    /// It must be asked before anything is drawn.
    pub fn turn(&self, count: usize) -> usize {
        (self.0 % count as u64) as usize
    }

    /// By SplitMix64.
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) as usize % end.max(1)
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// A number at which some size overflows.
    pub fn edge(&mut self) -> i64 {
        *self.pick(&EDGES)
    }

    /// Changes a byte or two in place, so that offsets still hold. Most small numbers stay small.
    pub fn nudge(&mut self, original: &[u8]) -> Bytes {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(2) {
            let Some(byte) = bytes.get_mut(self.below(original.len())) else { break };
            *byte = match self.below(5) {
                0 => self.below(256) as u8,
                1 => self.edge() as u8,
                2 => byte.wrapping_add(2),
                3 => byte.wrapping_sub(2),
                _ => *byte ^ 1 << self.below(8),
            };
        }
        bytes.into()
    }

    /// Changes one or two words or signs of a text, mostly into others that it has.
    pub fn damage_text(&mut self, text: &[u8]) -> Bytes {
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let joins = |a: &u8, b: &u8| is_letter(a) && is_letter(b) || *b == b' ';
        let mut words = Vec::from_iter(text.chunk_by(joins).map(<[u8]>::to_vec));
        for _ in 0..words.len().min(1 + self.below(2)) {
            let (place, other) = (self.below(words.len()), self.pick(&words).clone());
            words[place] = match self.below(8) {
                0 => Vec::new(),
                1 => words[place].repeat(1 << self.below(10)),
                2 => self.edge().to_string().into(),
                3 => self.damage(&words[place]).into(),
                4 => [&words[place][..], &other].concat(),
                _ => other,
            };
        }
        words.concat().into()
    }

    /// Makes one to three changes, knowing nothing of the format.
    pub fn damage(&mut self, original: &[u8]) -> Bytes {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(3) {
            let start = self.below(bytes.len() + 1);
            let end = |len: usize| (start + len).min(bytes.len());
            let (edge, len) = (self.edge(), 1 << self.below(4));
            let (end, new) = match self.below(7) {
                0 => (bytes.len(), Vec::new()),
                1 => (end(len), Vec::new()),
                2 => (end(len), edge.to_le_bytes()[..len].to_vec()),
                3 => (end(1), edge.to_string().into_bytes()),
                4 => (
                    start,
                    original
                        .iter()
                        .skip(self.below(original.len()))
                        .take(4 * len)
                        .copied()
                        .collect(),
                ),
                5 => (
                    end(1),
                    bytes.get(start).map(|byte| byte ^ 1 << self.below(8)).into_iter().collect(),
                ),
                _ => (end(1), vec![self.below(256) as u8]),
            };
            bytes.splice(start..end, new);
        }
        bytes.into()
    }

    /// Changes one field of a protocol buffer at any depth, and mends the lengths around it.
    pub fn damage_message(&mut self, message: &Bytes) -> Bytes {
        let fields = wire::fields(message).unwrap_or_default();
        if fields.is_empty() {
            return self.damage(message);
        }
        let (place, other) = (self.below(fields.len()), self.pick(&fields));
        let (field, mut changed) = (&fields[place], Vec::new());
        match (self.below(12), &field.payload) {
            (0, _) => {}
            (1, _) => changed = field.encoded.repeat(2),
            (2, Some(_)) => append_submessage(
                &mut changed,
                field.number,
                other.payload.as_deref().unwrap_or_default(),
            ),
            (_, Some(payload)) => {
                append_submessage(&mut changed, field.number, &self.damage_message(payload))
            }
            (choice, None) => {
                let number = if choice < 8 { self.edge() } else { self.below(40) as i64 };
                encode_varint(u64::from(field.number) << 3, &mut changed);
                encode_varint(number as u64, &mut changed);
            }
        }
        let parts = fields
            .iter()
            .enumerate()
            .map(|(at, it)| if at == place { &changed[..] } else { &it.encoded });
        parts.flatten().copied().collect()
    }
}
