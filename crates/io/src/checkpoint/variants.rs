//! How a shard stores a variant tensor: for each element its length, its message and a checksum of
//! all so far.

use std::sync::Arc;

use crc32c::crc32c_append;
use weir_core::{Bytes, Object, Result, error};
use weir_proto::wire::{decode_varint, encode_varint};
use weir_proto::{Message, VariantTensorDataProto};

use super::masked;

/// Hands the stored form to `write` piece by piece, and returns its checksum.
pub fn encode(variants: &[Object], mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<u32> {
    variants.iter().try_fold(0, |crc, variant| {
        let unsupported =
            |_| error!(Unimplemented, "of variants, only an iterator's state can be saved");
        let message = variant.get::<VariantTensorDataProto>().map_err(unsupported)?.encode_to_vec();
        let (mut length, crc) = (Vec::new(), append_element(crc, &message));
        encode_varint(message.len() as u64, &mut length);
        let checksum = masked(crc).to_le_bytes();
        [&length[..], &message, &checksum].into_iter().try_for_each(&mut write)?;
        Ok(crc32c_append(crc, &checksum))
    })
}

/// Fills `variants` and returns the checksum of `stored`, unless an element is damaged.
pub fn decode(stored: &Bytes, variants: &mut [Object]) -> Option<u32> {
    let (mut rest, mut crc) = (&stored[..], 0);
    for variant in variants {
        let length = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
        let message = rest.split_off(..length)?;
        crc = append_element(crc, message);
        let checksum = masked(crc).to_le_bytes();
        (rest, crc) = (rest.strip_prefix(&checksum)?, crc32c_append(crc, &checksum));
        *variant =
            Object::new(Arc::new(VariantTensorDataProto::decode(stored.slice_ref(message)).ok()?));
    }
    rest.is_empty().then_some(crc)
}

fn append_element(crc: u32, message: &[u8]) -> u32 {
    crc32c_append(crc32c_append(crc, &(message.len() as u64).to_le_bytes()), message)
}
