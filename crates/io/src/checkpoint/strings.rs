//! How a shard stores a string tensor: the lengths, a checksum of those, then all the bytes.

use crc32c::crc32c_append;
use weir_core::{Bytes, Result};
use weir_proto::wire::{decode_varint, encode_varint};

use super::masked;

/// Hands the stored form to `write` piece by piece, and returns its checksum.
pub fn encode(strings: &[Bytes], mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<u32> {
    let mut lengths = Vec::new();
    strings.iter().for_each(|string| encode_varint(string.len() as u64, &mut lengths));
    write(&lengths)?;
    let crc = strings.iter().fold(0, |crc, string| append_length(crc, string.len() as u64));
    let checksum = masked(crc).to_le_bytes();
    let mut pieces = [&checksum[..]].into_iter().chain(strings.iter().map(|string| &string[..]));
    pieces.try_fold(crc, |crc, piece| write(piece).map(|()| crc32c_append(crc, piece)))
}

/// Fills `strings` and returns the checksum of `stored`, unless its lengths are wrong.
pub fn decode(stored: &Bytes, strings: &mut [Bytes]) -> Option<u32> {
    let (mut rest, mut crc) = (&stored[..], 0);
    for _ in 0..strings.len() {
        crc = append_length(crc, decode_varint(&mut rest).ok()?);
    }
    let mut text = rest.strip_prefix(&masked(crc).to_le_bytes())?;
    let mut lengths = &stored[..];
    for string in strings {
        let length = usize::try_from(decode_varint(&mut lengths).ok()?).ok()?;
        *string = stored.slice_ref(text.split_off(..length)?);
    }
    text.is_empty().then(|| crc32c_append(crc, rest))
}

/// Checksums cover a length as a fixed-width number, not as the varint that is stored.
fn append_length(crc: u32, length: u64) -> u32 {
    let width = if u32::try_from(length).is_ok() { 4 } else { 8 };
    crc32c_append(crc, &length.to_le_bytes()[..width])
}
