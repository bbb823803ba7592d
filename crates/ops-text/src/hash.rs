//! Hashes strings into buckets. Trained embeddings depend on every bit of these hashes.

use siphasher::sip::SipHasher24;
use weir_core::{Bytes, Result, bail};
use weir_graph::Node;
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::each::each;

pub const OPS: &[Op] = &[
    Op::new("StringToHashBucket", like_first_input, |node| bucket(node, murmur))
        .stopping_gradients(),
    Op::new("StringToHashBucketFast", like_first_input, |n| bucket(n, farmhash2::fingerprint64))
        .stopping_gradients(),
    Op::new("StringToHashBucketStrong", like_first_input, strong).stopping_gradients(),
];

fn bucket(node: &Node, hash: impl Fn(&[u8]) -> u64 + Send + Sync + 'static) -> Result<Kernel> {
    let buckets = node.attr::<usize>("num_buckets")? as u64;
    each(move |string: &Bytes| Ok((hash(string) % buckets) as i64))
}

fn strong(node: &Node) -> Result<Kernel> {
    let [first, second] = node.attr::<Vec<i64>>("key")?[..] else {
        bail!(InvalidArgument, "the key must have two numbers");
    };
    let hasher = SipHasher24::new_with_keys(first as u64, second as u64);
    bucket(node, move |string| hasher.hash(string))
}

/// MurmurHash64A, with TensorFlow's seed.
fn murmur(string: &[u8]) -> u64 {
    const SEED: u64 = 0xde_cafc_affe;
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |bits: u64| bits ^ (bits >> 47);
    let (words, tail) = string.as_chunks();
    let mut hash = SEED ^ (string.len() as u64).wrapping_mul(FACTOR);
    for &word in words {
        let mixed = fold(u64::from_le_bytes(word).wrapping_mul(FACTOR)).wrapping_mul(FACTOR);
        hash = (hash ^ mixed).wrapping_mul(FACTOR);
    }
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        hash = (hash ^ word).wrapping_mul(FACTOR);
    }
    fold(fold(hash).wrapping_mul(FACTOR))
}
